"""`mcp-cron run`: a consumer that starts a program for each event."""

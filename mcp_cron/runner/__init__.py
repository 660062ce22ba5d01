"""`mcp-cron run`: starts an agent or a command for each event, and sends notices."""

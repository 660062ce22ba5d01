"""The checks of `mcp-cron doctor`. Each says what it saw and how to fix it."""

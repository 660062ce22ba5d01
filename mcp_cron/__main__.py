from mcp_cron.cli import main

main()

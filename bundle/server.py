"""The bundle's entry point: mcp-cron on stdio."""

from mcp_cron.cli import main

main()

"""The consumer that `mcp-cron run` and `mcp_cron.client` share: it claims events, keeps their
leases and reports, and leaves the turn itself to a `Handler`."""

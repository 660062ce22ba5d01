"""The `mcp-cron` command."""

import gc


def main() -> None:
    # Imports make no garbage, and looking for it costs a tenth of the start-up. The collector
    # comes back on once the command's module is loaded.
    gc.disable()
    from mcp_cron.cli.root import cli

    cli(prog_name="mcp-cron")

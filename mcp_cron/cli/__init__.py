"""The `mcp-cron` command."""

from mcp_cron.cli.imports import quick_imports


def main() -> None:
    with quick_imports():
        from mcp_cron.cli.root import cli

    cli(prog_name="mcp-cron")

"""The `mcp-cron` command."""

from mcp_cron.cli.imports import quick_imports


def main() -> None:
    with quick_imports():
        from mcp_cron.cli.root import cli

    # On Windows, click would expand globs and variables in every argument, even in a prompt.
    cli(prog_name="mcp-cron", windows_expand_args=False)

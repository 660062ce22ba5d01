"""`mcp-cron costs`."""

import click

from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.run_query import RunQuery
from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.options import Sectioned, timezone_option
from mcp_cron.cli.output import Column, Table, machine_zone_name, say, show, warn
from mcp_cron.service.history import ranked
from mcp_cron.service.replies import TotalsView
from mcp_cron.text import SHORT_CHARACTERS, counted, title
from mcp_cron.timing.times import format_utc, parse_range

COLUMNS = (
    Column("ID", optional=True),
    Column("JOB", least=12),
    *map(Column, ("RUNS", "TOKENS IN", "TOKENS OUT", "COST")),
)


@click.command("costs", cls=Sectioned)
@click.option(
    "--since", metavar="TIME|DURATION", help="Only runs that ended since a time, or so long ago."
)
@click.option(
    "--until", metavar="TIME|DURATION", help="Only runs that ended by a time, or so long ago."
)
@timezone_option
@at_context
def costs_command(
    context: Context, since: str | None, until: str | None, timezone: str | None
) -> None:
    """Show runs, tokens and cost by job, as the agents reported them.

    \b
    Examples:
      mcp-cron costs
      mcp-cron costs --since 14d --until 7d
    """
    history, now = context.service.history(context.caller), context.service.now()
    start, end = parse_range(since, until, timezone or machine_zone_name(), now, looks_back=True)
    query = RunQuery(identity=history.identity, since=start, until=end)
    jobs, totals = ranked(history, history.totals_by_job(query))
    warnings = context.service.diagnoser.log_warnings(context.caller, history)

    def print_text() -> None:
        for warning in warnings:
            warn(warning)
        if not jobs:
            say("No runs in that time." if since or until else "No runs yet.")
            return
        rows = [
            [it["job_id"][:SHORT_ID], title(it, SHORT_CHARACTERS), *_figures(it)] for it in jobs
        ]
        Table(COLUMNS, [*rows, ["", "Total", *_figures(totals)]]).print()
        if unknown := totals["runs_without_cost"]:
            say(f"The cost of {counted(unknown, 'run')} is unknown, and the total leaves it out.")

    show(
        {
            "since_utc": start and format_utc(start),
            "until_utc": end and format_utc(end),
            "jobs": jobs,
            "totals": totals,
            "warnings": warnings,
        },
        print_text,
    )


def _figures(totals: TotalsView) -> list[str]:
    cost = totals["cost_usd"]
    counts = (totals["runs"], totals["input_tokens"], totals["output_tokens"])
    return [
        *(f"{count:,}" for count in counts),
        f"${cost:,.{2 if cost >= 1 else 4}f}" if cost is not None else "-",
    ]

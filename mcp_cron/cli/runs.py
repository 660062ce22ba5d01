"""`mcp-cron runs`."""

from contextlib import suppress
from typing import Any, get_args

import click

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.records import Status
from mcp_cron.cli.context import JOB_OR_RUN, Context, at_context, complete_job
from mcp_cron.cli.options import Option, Sectioned, timezone_option
from mcp_cron.cli.output import machine_zone_name, show, wants_json
from mcp_cron.cli.run_details import print_log, show_steps, show_thread
from mcp_cron.cli.run_following import follow_runs
from mcp_cron.cli.run_list import listed_runs, print_page


@click.command("runs", cls=Sectioned, epilog=JOB_OR_RUN)
@click.argument("target", metavar="[JOB|RUN]", required=False, shell_complete=complete_job)
@click.option(
    "--status",
    type=click.Choice([*get_args(Status), "problems"], case_sensitive=False),
    help="Only runs with this status. problems: failed, blocked and dead.",
)
@click.option("--unread", is_flag=True, help="Only results that were neither sent nor opened.")
@click.option(
    "--since", metavar="TIME|DURATION", help="Only those that ended since a time, or so long ago."
)
@click.option("--until", metavar="TIME|DURATION", help="Only those that ended by then.")
@timezone_option
@click.option(
    "--search", metavar="TEXT", help="Only those with these words in name, prompt, reply or result."
)
@click.option(
    "-n",
    "--limit",
    cls=Option,
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of the latest to show.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing runs as they start and end.")
@click.option("--steps", is_flag=True, help="With a RUN: its messages, tool calls and results.")
@click.option("--log", is_flag=True, help="With a RUN: all that its program printed.")
@at_context
def runs_command(
    context: Context,
    target: str | None,
    search: str | None,
    follow: bool,
    steps: bool,
    log: bool,
    **wanted: Any,
) -> None:
    """Show the latest runs, those of one job, or one run in full with the replies to it.

    Showing a run marks it read. With --follow --json, each line is one run.

    \b
    Examples:
      mcp-cron runs
      mcp-cron runs standup --status failed
      mcp-cron runs --since 7d --search invoice
      mcp-cron runs 3f2a9c1e
      mcp-cron runs --follow
    """
    found = None if target is None else context.job_or_run(target)
    if found is None or isinstance(found, str):
        wanted["job_id"] = found
    else:
        wanted["event_id"] = found.event_id
    if wanted["since"] or wanted["until"]:
        wanted["timezone"] = wanted["timezone"] or machine_zone_name()
    request = ListRuns.parse(wanted)
    if (steps or log) and (follow or not request.event_id):
        flag = "--steps" if steps else "--log"
        raise click.UsageError(f"{flag} needs the id of one run, and does not go with --follow.")
    if log and (steps or wants_json()):
        raise click.UsageError("--log does not go with --steps or --json.")
    if follow:
        with suppress(KeyboardInterrupt):
            follow_runs(context, request, search)
        return
    page = listed_runs(context, request, search)
    if steps and page["runs"]:
        show_steps(context, page)
    elif log and page["runs"]:
        print_log(page["runs"][0]["log"], context.service.store.location)
    elif request.event_id and page["runs"]:
        show_thread(context, page)
    else:
        show(page, lambda: print_page(context, page, request, search))

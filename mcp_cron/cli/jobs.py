"""`mcp-cron list`, `cancel`, `pause`, `resume`, `skip`, `fire` and `dismiss`."""

from collections.abc import Mapping
from typing import Any

import click

from mcp_cron.agenda.arguments import CancelCron, FireCron, ListCron, UpdateCron
from mcp_cron.agenda.limits import EVERYTHING
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import Run
from mcp_cron.cli.context import JOB, JOB_OR_RUN, Context, at_context, complete_job
from mcp_cron.cli.job_text import label_and_id, print_due, print_job, print_jobs, print_scheduled
from mcp_cron.cli.options import Sectioned, limit_options, timezone_option
from mcp_cron.cli.output import for_terminal, hint, say, show, warn, zone_or_machine
from mcp_cron.cli.through_server import call_tool, named_server
from mcp_cron.errors import CronError
from mcp_cron.jobs.updating import EVERY_JOB
from mcp_cron.runs.open_events import last_runs
from mcp_cron.service.notes import REPLAY_RULE, REPLAY_WITHOUT_JOB, unread_for_a_person
from mcp_cron.service.replies import Fired, ProblemView, Scheduled
from mcp_cron.text import counted, one_line, quoted

MOST_POINTED_OUT = 10
NO_JOBS = """\
No jobs yet. Ask your agent to schedule one, or try:
  mcp-cron add "Review my open pull requests" --cron "0 9 * * 1-5" --workspace .
  crontab -l | mcp-cron import - --dry-run"""

job_argument = click.argument("job", shell_complete=complete_job)
optional_job_argument = click.argument("job", required=False, shell_complete=complete_job)
all_option = click.option("--all", "every_job", is_flag=True, help="Every job, in place of JOB.")


@click.command("list", cls=Sectioned, epilog=JOB)
@optional_job_argument
@click.option("--since", metavar="TIME|DURATION", help="Only what is due from then on.")
@click.option("--until", metavar="TIME|DURATION", help="Only what is due by then.")
@timezone_option
@at_context
def list_command(
    context: Context, job: str | None, since: str | None, until: str | None, timezone: str | None
) -> None:
    """Show every job, soonest first, or one job in full. Times are on this machine's clock.

    \b
    Examples:
      mcp-cron list
      mcp-cron list standup
      mcp-cron list --until friday
      mcp-cron list --json | jq -r '.jobs[].name'
    """
    wanted = {"job_id": None if job is None else context.job(job), "limit": EVERYTHING}
    if since or until:
        wanted |= {"since": since, "until": until, "timezone": zone_or_machine(timezone)}
    request = ListCron.parse(wanted)
    page = context.service.list_jobs(context.caller, request)

    def print_text() -> None:
        left = [] if job else last_runs(context.agenda())
        if since or until:
            print_due(page["jobs"], page["now_utc"])
        elif job:
            print_job(page["jobs"][0], page["now_utc"])
        elif page["jobs"]:
            print_jobs(page["jobs"], page["now_utc"])
        elif not left:
            say(NO_JOBS)
        if left:
            say(f"Still open: {counted(len(left), 'run')} of ended jobs. See `mcp-cron runs`.")
        _point_out_problems(context, page["problems"])
        if not job:
            for line in unread_for_a_person(context.agenda(), context.service.now()):
                hint(line)

    show(page, print_text)


def _point_out_problems(context: Context, problems: list[ProblemView]) -> None:
    for problem in problems[:MOST_POINTED_OUT]:
        hint(one_line(f"{problem['text']} {problem['remedy'] or ''}"))
    if len(problems) > MOST_POINTED_OUT:
        doctor = context.service.reader_for(context.caller).command("doctor")
        hint(f"{doctor} shows {len(problems) - MOST_POINTED_OUT:,} more.")


@click.command("dismiss", cls=Sectioned)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@at_context
def dismiss_command(context: Context, runs: tuple[str, ...]) -> None:
    """Take a question, failure or missed run off what needs attention. It stays on record.

    \b
    Example:
      mcp-cron dismiss 3f2a9c1e
    """
    event_ids = []
    for reference in runs:
        found = context.job_or_run(reference)
        if not isinstance(found, Run):
            message = f"{quoted(reference)} is not a run that has ended. Try `list_runs`."
            raise CronError("not_found", message)
        event_ids.append(found.event_id)
    context.service.history(context.caller).dismiss(event_ids)
    show({"event_ids": event_ids}, f"Dismissed {counted(len(event_ids), 'run')}.")


@click.command("cancel", cls=Sectioned, epilog=JOB)
@job_argument
@at_context
@limit_options
def cancel_command(context: Context, job: str) -> None:
    """Remove a job, and drop its runs that have not started. Ended runs stay on record.

    \b
    Example:
      mcp-cron cancel standup
    """
    reply: Mapping[str, Any]
    if url := named_server():
        reply = call_tool(url, "cancel_cron", job_id=job)
    else:
        request = CancelCron.parse({"job_id": context.job(job)})
        reply = context.service.cancel(context.caller, request)
    text = f"Cancelled job {reply['job_id']}"
    if reply["dropped_events"]:
        text += f", and dropped {counted(reply['dropped_events'], 'waiting run')}"
    show(reply, one_line(" ".join([f"{text}.", *reply["warnings"]])))


@click.command("pause", cls=Sectioned, epilog=JOB)
@optional_job_argument
@all_option
@at_context
@limit_options
def pause_command(context: Context, job: str | None, every_job: bool) -> None:
    """Pause a job, and its runs that have not started, until it is resumed.

    \b
    Examples:
      mcp-cron pause standup
      mcp-cron pause --all
    """
    if reply := _update(context, job, every_job, "Paused", paused=True):
        show(reply, f"Paused {label_and_id(reply['job'])}.")


@click.command("resume", cls=Sectioned, epilog=JOB)
@optional_job_argument
@all_option
@at_context
@limit_options
def resume_command(context: Context, job: str | None, every_job: bool) -> None:
    """Resume a paused job. Missed runs are not made up, except that of a one-time job.

    With --all, it resumes the jobs that `pause --all` paused.

    \b
    Examples:
      mcp-cron resume standup
      mcp-cron resume --all
    """
    if reply := _update(context, job, every_job, "Resumed", paused=False):
        show(reply, lambda: print_scheduled("Resumed", reply))


@click.command("skip", cls=Sectioned, epilog=JOB)
@click.argument("words", nargs=-1, metavar="JOB WHAT...", shell_complete=complete_job)
@all_option
@click.option("--remove", is_flag=True, help="Take WHAT back, and keep the other skips.")
@at_context
@limit_options
def skip_command(context: Context, words: tuple[str, ...], every_job: bool, remove: bool) -> None:
    """Leave out a job's next run, or its runs on some days. This adds to what it skips already.

    A trigger's events wait until the days are over.

    \b
    Examples:
      mcp-cron skip standup next
      mcp-cron skip standup tomorrow holidays:US 2030-01-11
      mcp-cron skip --all 2030-08-05..2030-08-16
      mcp-cron skip --all 2030-08-12..2030-08-16 --remove
    """
    if not (what := words if every_job else words[1:]):
        raise click.UsageError("Give a job, or --all, and then what to skip.")
    job = None if every_job else words[0]
    change = {"unskip" if remove else "skip": ",".join(what)}
    if reply := _update(context, job, every_job, "Updated", **change):
        show(reply, lambda: print_scheduled("Updated", reply))


def _update(
    context: Context, job: str | None, every_job: bool, verb: str, **change: object
) -> Scheduled | None:
    """Change one job and give the reply, or change all jobs and show what was done."""
    if every_job == (job is not None):
        raise click.UsageError("Give a job or --all, and not both.")
    request = UpdateCron.parse({"job_id": EVERY_JOB if job is None else context.job(job)} | change)
    if job is not None:
        return context.service.update(context.caller, request)
    outcome = context.service.update_all(context.caller, request)

    def print_text() -> None:
        say(f"{verb} {counted(len(outcome['job_ids']), 'job')}.")
        for job in outcome["outcomes"]:
            line = f"{job['title']} ({job['job_id'][:SHORT_ID]}): {job['outcome']}"
            say(f"  {one_line(for_terminal(line))}")
        for warning in outcome["warnings"]:
            warn(for_terminal(warning))

    show(outcome, print_text)
    return None


@click.command("fire", cls=Sectioned, epilog=JOB_OR_RUN)
@click.argument("target", metavar="JOB|RUN", shell_complete=complete_job)
@at_context
@limit_options
def fire_command(context: Context, target: str) -> None:
    """Run a job now, even a paused one, or replay a failed, blocked, dead or delivered run.

    The runner or an open conversation takes it. The job's schedule does not move.

    \b
    Examples:
      mcp-cron fire standup
      mcp-cron fire 3f2a9c1e
    """
    found = context.job_or_run(target)
    wanted = {"job_id": found} if isinstance(found, str) else {"event_id": found.event_id}
    print_fired(context, context.service.fire(context.caller, FireCron.parse(wanted)))


def print_fired(context: Context, reply: Fired) -> None:
    """Show the run that `fire` or `reply` has queued."""
    show(reply, lambda: _print_queued(context, reply))


def _print_queued(context: Context, reply: Fired) -> None:
    event = reply["event"]
    replay = "a replay of " if event["replay_of"] else "a reply to " if "reply" in event else ""
    say(f"Queued {replay}{quoted(event['name'] or event['prompt'])} as run {event['event_id']}.")
    if event["replay_of"] and "reply" not in event:
        say(REPLAY_RULE if event["job_id"] in context.agenda().jobs else REPLAY_WITHOUT_JOB)
    say(f"`mcp-cron runs {event['event_id'][:SHORT_ID]}` shows what comes of it.")
    queued = context.agenda().events.get(event["event_id"])
    for problem in context.service.diagnoser.holding_up(
        context.caller, [queued] if queued else []
    ).values():
        warn(str(problem))

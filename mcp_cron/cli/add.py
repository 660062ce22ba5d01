"""`mcp-cron add`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mcp_cron.agenda.arguments import ScheduleCron, ScheduleTimer
from mcp_cron.agenda.caller import DEFAULT_PROFILE, REMINDER, Caller
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.agenda.kinds import JobKind
from mcp_cron.agenda.kinds.webhook import secret_of
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.records import Job
from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.job_flags import as_arguments, flags_given, job_flags, kind_named
from mcp_cron.cli.job_text import print_scheduled
from mcp_cron.cli.options import Sectioned, limit_options
from mcp_cron.cli.output import machine_zone_name, say, show, warn, zone_or_machine
from mcp_cron.cli.serving import local_caller
from mcp_cron.install.files import repository_of
from mcp_cron.install.launch import NAME, StoreAddress, shell_line, store_flags
from mcp_cron.jobs.requests import ScheduleRequest, TriggerWithOptions
from mcp_cron.service.notes import is_worth_trying
from mcp_cron.service.replies import Scheduled
from mcp_cron.text import UNPRINTABLE


@click.command("add", cls=Sectioned)
@click.argument("prompt")
@job_flags
@at_context
@limit_options
def add_command(context: Context, prompt: str, **flags: Any) -> None:
    """Schedule a prompt. With - as PROMPT, it is read from standard input.

    When the job is due, the runner or an open conversation runs it. `mcp-cron setup` starts a
    runner. The job's workspace is the git repository that this is typed in, unless --workspace
    gives another folder, or '' for none.

    \b
    Examples:
      mcp-cron add "Review my open pull requests" --cron "0 9 * * 1-5" --name reviews
      mcp-cron add "Check the deploy" --after 20m
      mcp-cron add "Renew the domain" --at "2030-03-01 09:00" --timezone Europe/Berlin
      mcp-cron add "Plan the sprint" --rrule "FREQ=WEEKLY;INTERVAL=2" --at "monday 9am"
      mcp-cron add "Is the import done?" --every 10m --max-runs 12 --remember
      mcp-cron add "Sum up the new file" --watch inbox --workspace .
    """
    given = flags_given(flags)
    request = _request(_kind(given), as_arguments(context, given | {"prompt": prompt}))
    reply = context.service.schedule(_with_workspace(context.caller, request), request)
    show(reply, lambda: _print_added(context, reply))


def _print_added(context: Context, reply: Scheduled) -> None:
    print_scheduled("Scheduled" if reply["created"] else "Already scheduled:", reply)
    job = context.agenda().jobs.get(reply["job"]["id"])
    store = StoreAddress.of(context.store)
    if job and secret_of(job):
        words = [NAME, "serve", "--transport", "http", *store_flags(store, DEFAULT_IDENTITY)]
        say(f"Its calls are received only while this is running: {shell_line(words)}")
    if job and _lacks_a_repository(context, job):
        warn("Its profile works in a git worktree, so give the job a repository with --workspace.")
    if job and is_worth_trying(job) and context.caller.shows_the_user:
        reference = job.name if job.name and not job.name.startswith("-") else job.id[:SHORT_ID]
        words = [NAME, "try", reference, *store_flags(store, job.identity)]
        say(f"To run it now and settle what it may do: {shell_line(words)}")


def _lacks_a_repository(context: Context, job: Job) -> bool:
    """Whether the job's profile needs a repository, and its workspace is not in one."""
    profiles = context.service.diagnoser.own_config()[0].profiles
    profile, workspace = profiles.get(job.turn.profile or DEFAULT_PROFILE), job.turn.workspace
    if profile is None or not profile.worktree:
        return False
    return workspace is None or repository_of(Path(workspace)) is None


def _with_workspace(caller: Caller, request: ScheduleRequest) -> Caller:
    """The caller with the repository that it is in, unless it chose a workspace or needs none."""
    source = click.get_current_context().get_parameter_source("workspace")
    if source is not ParameterSource.DEFAULT or request.profile == REMINDER.name:
        return caller
    try:
        repository = repository_of(Path.cwd().resolve())
    except FileNotFoundError:  # the current folder has been deleted
        return caller
    if repository is None or Path.home().resolve().is_relative_to(repository):
        return caller
    if UNPRINTABLE.search(repository):
        raise click.UsageError(
            "This repository's path holds a control character, or is not UTF-8. Give another "
            "--workspace, or '' for none."
        )
    return replace(caller, workspace=local_caller(caller.identity, Path(repository)).workspace)


def _kind(given: dict[str, Any]) -> JobKind:
    kind = kind_named(given)
    if not kind or (kind == "cron" and "cron" not in given):
        raise click.UsageError(
            "Say when: --cron, --at, --after, --every, --rrule, --watch, --webhook or --follows."
        )
    if "repeated_time" in given and not given.keys() & {"cron", "rrule"}:
        raise click.UsageError("--repeated-time goes with --cron or --rrule.")
    return kind


def _request(kind: JobKind, given: dict[str, Any]) -> ScheduleRequest:
    given = given | {"durable": True}
    if kind == "cron":
        given["timezone"] = zone_or_machine(given.get("timezone"))
        return ScheduleCron.parse({"recurring": True} | given)
    if zone := machine_zone_name():  # the other kinds can do without one
        given["timezone"] = given.get("timezone") or zone
    if kind == "timer":
        return ScheduleTimer.parse(given)
    return TriggerWithOptions.parse(given | {"source": kind})

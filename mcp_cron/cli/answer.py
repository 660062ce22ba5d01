"""`mcp-cron reply`, `open` and `allow`."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from mcp_cron.cli.context import SHORT_ID, SHORTEST_ID, Context, at_context
from mcp_cron.cli.help import Sectioned
from mcp_cron.cli.jobs import print_fired
from mcp_cron.cli.output import Column, Table, print_json, say, warn
from mcp_cron.cli.serving import flag, limit_options
from mcp_cron.core.arguments import FireCron
from mcp_cron.core.lookup import same_name
from mcp_cron.core.turn_records import describe_call
from mcp_cron.errors import CronError
from mcp_cron.hosts.launch import TOKEN_VARIABLE, endpoint
from mcp_cron.hosts.local_records import Grant, LocalRecords
from mcp_cron.hosts.registry import AGENTS
from mcp_cron.runner import grants
from mcp_cron.runner.conversations import origin_of
from mcp_cron.runner.worktrees.git import GitError
from mcp_cron.runner.worktrees.lifecycle import make_again
from mcp_cron.service.replies import EventView
from mcp_cron.service.views import job_view
from mcp_cron.stores.opening import folder_for
from mcp_cron.text import quoted

RUN = "RUN is a run's id, or its start."
GRANT_COLUMNS = (Column("ID"), Column("JOB", least=12), Column("ALWAYS ALLOWED"))


def _store() -> str:
    return str(click.get_current_context().params["store"])


def _records() -> LocalRecords:
    return LocalRecords(folder_for(_store()))


def _run_id(context: Context, reference: str) -> str:
    """A run of the store, or one that this machine ran for a server."""
    start = reference.strip().lower()
    turns = _records().turns.all(start) if len(start) >= SHORTEST_ID else []
    if len(turns) == 1 and turns[0].url:
        return turns[0].event_id
    found = context.job_or_run(reference)
    if isinstance(found, str):
        message = f"{quoted(reference)} is not a run's id. `mcp-cron runs` lists them."
        raise CronError("not_found", message)
    return found.event_id


@click.command("reply", cls=Sectioned, epilog=RUN)
@click.argument("run")
@click.argument("text")
@flag("--url", metavar="URL", help=f"The run's server, with the token in {TOKEN_VARIABLE}.")
@at_context
@limit_options
def reply_command(context: Context, run: str, text: str, url: str | None) -> None:
    """Answer a run. A runner continues its conversation with this text.

    \b
    Example:
      mcp-cron reply 3f2a9c1e "Yes, merge it"
    """
    if not text.strip():
        raise CronError("invalid_argument", "The reply is empty.")
    turns = _records().turns.all(run.strip().lower()) if url else []
    run_id = (turns[0].event_id if len(turns) == 1 else run) if url else _run_id(context, run)
    request = FireCron.parse({"event_id": run_id, "reply": text})
    turn = _records().turns.get(run_id)
    if url := url or (turn.url if turn else None):
        event = _reply_at(url, run_id, text)
        if context.as_json:
            print_json({"event": event})
        else:
            say(f"Queued the reply as run {event['event_id']}.")
    else:
        print_fired(context, context.service.fire(context.caller, request))


def _reply_at(url: str, run_id: str, text: str) -> EventView:
    import anyio

    from mcp_cron.cli.run import token
    from mcp_cron.runner.backends.remote import remote_backend

    async def send() -> EventView:
        async with remote_backend(endpoint(url), token(), folder_for(_store()), None) as backend:
            return await backend.source.reply(run_id, text)

    return anyio.run(send)


@click.command("open", cls=Sectioned, epilog=RUN)
@click.argument("run")
@click.option("--print", "only_print", is_flag=True, help="Print the command instead.")
@at_context
def open_command(context: Context, run: str, only_print: bool) -> None:
    """Open a run's conversation in the agent that ran it, in the same folder.

    \b
    Example:
      mcp-cron open 3f2a9c1e
    """
    turn = _records().turns.get(_run_id(context, run))
    if not (turn and turn.conversation):
        raise CronError(
            "not_found",
            "No conversation of that run is on record on this machine. Only the turn of an agent "
            "that a runner started here has one.",
        )
    agent = AGENTS.get(turn.agent)
    if not (words := agent and agent.open_command(turn.conversation)):
        raise CronError("not_allowed", "That agent has no command that opens a conversation.")
    if turn.folder != turn.workspace and not Path(turn.folder).is_dir():
        with suppress(GitError):
            make_again(Path(turn.workspace), origin_of(turn))
    if not Path(turn.folder).is_dir():
        raise CronError("not_found", f"The run's folder, {turn.folder}, is gone.")
    if context.as_json:
        print_json({"command": words, "folder": turn.folder, "env": turn.env})
    elif only_print:
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in turn.env.items())
        say(f"cd {shlex.quote(turn.folder)} && {variables}{shlex.join(words)}")
    else:
        _hand_over(words, turn.folder, turn.env)


def _hand_over(words: list[str], folder: str, env: dict[str, str]) -> None:
    if (found := shutil.which(words[0], path=env.get("PATH"))) is None:
        raise CronError("not_found", f"{words[0]} was not found. --print shows the command.")
    program, environment = Path(found).absolute(), os.environ | env | {"PWD": folder}
    if sys.platform == "win32":
        sys.exit(subprocess.call([program, *words[1:]], cwd=folder, env=environment))
    os.chdir(folder)
    os.execve(program, words, environment)


@click.command("allow", cls=Sectioned, epilog=RUN)
@click.argument("run", required=False)
@click.option(
    "--always", is_flag=True, help="Allow it in this job's later runs too, until the job changes."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--list", "listing", is_flag=True, help="Show what is always allowed.")
@click.option("--revoke", metavar="JOB", help="Take back what a job is always allowed.")
@at_context
def allow_command(
    context: Context, run: str | None, always: bool, yes: bool, listing: bool, revoke: str | None
) -> None:
    """Show what a blocked run was denied, and continue it here with exactly that allowed.

    \b
    Examples:
      mcp-cron allow 3f2a9c1e
      mcp-cron allow 3f2a9c1e --always
      mcp-cron allow --revoke standup
    """
    if [run is not None, listing, revoke is not None].count(True) != 1 or (always and not run):
        raise click.UsageError("Give one of RUN, --list and --revoke JOB. --always needs a RUN.")
    if run is not None:
        _allow(context, _run_id(context, run), always=always, yes=yes)
    elif revoke is not None:
        _revoke(context, revoke.strip())
    else:
        _list(context)


def _allow(context: Context, run_id: str, *, always: bool, yes: bool) -> None:
    identity = context.caller.identity
    turn = grants.blocked_turn(_store(), identity, run_id)
    if context.as_json and not yes:
        raise click.UsageError("With --json nothing can be asked, so add --yes.")
    if not context.as_json:
        say(f"In {turn.folder}, {quoted(turn.title)} was denied:")
        for call in turn.denied:
            say(f"  {describe_call(call)}")
    if not yes:
        when = "now, and in this job's later runs" if always else "once"
        click.confirm(f"Allow exactly this {when}?", abort=True)
        if grants.blocked_turn(_store(), identity, run_id) != turn:
            raise CronError("conflict", "The run has had another attempt meanwhile. Look again.")
    output = sys.stderr if context.as_json else None
    if status := grants.approve(_store(), identity, run_id, always=always, stdout=output).wait():
        sys.exit(status)
    is_granted = always and any(it.job_id == turn.job_id for it in _grants(context))
    if context.as_json:
        print_json({"allowed": turn.denied, "always": is_granted})
    elif always and not is_granted:
        warn("The job has changed or ended since that run, so this was allowed only once.")


def _grants(context: Context) -> list[Grant]:
    """Those that still hold, as far as the store can say."""
    jobs, found = context.agenda().jobs, []
    for grant in _records().grants.all():
        job = jobs.get(grant.job_id)
        if grant.url or (job and grant.terms == grants.terms_of(job_view(job))):
            found.append(replace(grant, title=job.name or grant.title) if job else grant)
        elif job:
            _records().grants.delete(grant.job_id)
    return found


def _list(context: Context) -> None:
    found = _grants(context)
    if context.as_json:
        shown = [{"job_id": it.job_id, "job": it.title, "calls": it.calls} for it in found]
        print_json({"grants": shown})
    elif found:
        rows = [
            (it.job_id[:SHORT_ID], it.title, describe_call(call))
            for it in found
            for call in it.calls
        ]
        Table(GRANT_COLUMNS, rows).print()
    else:
        say("Nothing is always allowed.")


def _revoke(context: Context, reference: str) -> None:
    def is_meant(grant: Grant) -> bool:
        by_id = len(reference) >= SHORTEST_ID and grant.job_id.startswith(reference.lower())
        return by_id or same_name(grant.title, reference)

    if not (meant := list(filter(is_meant, _grants(context)))):
        message = f"{quoted(reference)} has no grant. `mcp-cron allow --list` shows those that do."
        raise CronError("not_found", message)
    for grant in meant:
        _records().grants.delete(grant.job_id)
    if context.as_json:
        print_json({"revoked": [grant.job_id for grant in meant]})
    else:
        say(f"Revoked what {quoted(meant[0].title)} was always allowed.")

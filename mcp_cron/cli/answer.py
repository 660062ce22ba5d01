"""`mcp-cron reply` and `open`."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

from mcp_cron.agenda.arguments import FireCron
from mcp_cron.agents.registry import AGENTS
from mcp_cron.cli.context import SHORTEST_ID, Context, at_context
from mcp_cron.cli.jobs import print_fired
from mcp_cron.cli.options import Sectioned, flag, limit_options
from mcp_cron.cli.output import show, wants_json
from mcp_cron.errors import CronError
from mcp_cron.install.launch import TOKEN_VARIABLE, endpoint, server_token
from mcp_cron.permissions.records import LocalRecords, TurnRecord
from mcp_cron.runner.conversations import origin_of
from mcp_cron.runner.worktrees.git import GitError
from mcp_cron.runner.worktrees.lifecycle import make_again
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import folder_for
from mcp_cron.text import quoted

RUN = "RUN is a run's id, or its start."


def _records(context: Context) -> LocalRecords:
    return LocalRecords(folder_for(context.store))


def _only_turn(context: Context, reference: str) -> TurnRecord | None:
    """This machine's record of the turn whose run's id starts so, if there is just one."""
    start = reference.strip().lower()
    turns = _records(context).turns.all(start) if len(start) >= SHORTEST_ID else []
    return turns[0] if len(turns) == 1 else None


def run_id_of(context: Context, reference: str) -> str:
    """The whole id of a run of the store, or of one that this machine ran for a server."""
    turn = _only_turn(context, reference)
    if turn and turn.url:
        return turn.event_id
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
    turn = _only_turn(context, run)
    url = url or (turn.url if turn else None)
    # A server's run is not in this machine's store.
    run_id = (turn.event_id if turn else run) if url else run_id_of(context, run)
    request = FireCron.parse({"event_id": run_id, "reply": text})
    if url:
        event = _reply_at(url, folder_for(context.store), run_id, text)
        show({"event": event}, f"Queued the reply as run {event['event_id']}.")
    else:
        print_fired(context, context.service.fire(context.caller, request))


def _reply_at(url: str, folder: Path, run_id: str, text: str) -> EventView:
    import anyio

    from mcp_cron.runner.backends.remote import remote_backend

    async def send() -> EventView:
        async with remote_backend(endpoint(url), server_token(), folder, None) as backend:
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
    turn = _records(context).turns.get(run_id_of(context, run))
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
            make_again(Path(turn.workspace), turn.event_id, origin_of(turn))
    if not Path(turn.folder).is_dir():
        raise CronError("not_found", f"The run's folder, {turn.folder}, is gone.")
    if only_print or wants_json():
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in turn.env.items())
        line = f"cd {shlex.quote(turn.folder)} && {variables}{shlex.join(words)}"
        show({"command": words, "folder": turn.folder, "env": turn.env}, line)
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

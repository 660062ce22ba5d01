"""`mcp-cron try`."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio.to_thread
import click

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.lookup import SHORT_ID, find_job
from mcp_cron.agenda.turn_records import Step
from mcp_cron.agents.registry import AGENTS
from mcp_cron.cli.context import JOB, Context, at_context, complete_job
from mcp_cron.cli.denials import PersonAtTerminal
from mcp_cron.cli.options import Sectioned, was_typed
from mcp_cron.cli.output import print_details, say, show, styled, wants_json
from mcp_cron.cli.run import Errand, run_command, run_errand
from mcp_cron.cli.run_details import turn_details
from mcp_cron.cli.run_list import listed_runs
from mcp_cron.install.launch import StoreAddress
from mcp_cron.install.manager import ServiceLaunch
from mcp_cron.install.service import service_of
from mcp_cron.protocol import SERVICE_FOLDER_VARIABLE
from mcp_cron.runner.approving import refuse_inside_a_turn
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.console import EventPrinter, gist
from mcp_cron.runner.profiles import ALL, Profiles
from mcp_cron.runs.answer_text import take_apart
from mcp_cron.service.replies import EventView, RunView
from mcp_cron.text import printable, title

STEP_CHARACTERS = 160
MARKS = {"message": "", "call": "> ", "result": "  ", "error": "  ! ", "omitted": "  "}


@dataclass(frozen=True)
class LivePrinter(EventPrinter):
    """One line for each step. With `as_json` it goes to standard error."""

    shows_ending: bool = True

    def show(
        self, status: str, event: EventView, detail: str = "", seconds: float | None = None
    ) -> None:
        if status == "running":
            self._print(f"Running {title(event)}...")
        elif self.shows_ending:
            self._print(f"\nRun {event['event_id'][:SHORT_ID]}: {status}\n{detail}".rstrip())

    def show_step(self, step: Step) -> None:
        text = f"{step['tool']}: {_command_in(step)}" if step["kind"] == "call" else step["text"]
        if step["kind"] == "message":
            text = take_apart(text).text
        if text.strip():
            self._print(f"  {MARKS[step['kind']]}{gist(text, STEP_CHARACTERS)}")

    def _print(self, text: str) -> None:
        with suppress(OSError):  # a closed pipe must not break off the turn
            click.echo(printable(text), err=self.as_json)


def _command_in(call: Step) -> str:
    """Give a call's command if it has one, and otherwise all of its input."""
    with suppress(ValueError, TypeError, KeyError):
        return str(json.loads(call["text"])["command"])
    return call["text"]


@click.command("try", cls=Sectioned, epilog=JOB)
@click.argument("reference", metavar="JOB", shell_complete=complete_job)
@click.option(
    "--agent",
    type=click.Choice(list(AGENTS), case_sensitive=False),
    help="Use this agent in place of the default profile, as `run --agent` does.",
)
@at_context
def try_command(context: Context, reference: str, agent: str | None) -> None:
    """Run a job now, here, as the runner would, and settle what it may do.

    At each denied call it proposes a rule, and reads an answer from standard input: y grants the
    rule to this job, o allows the call once, e edits the rule and n refuses. It needs no runner,
    and exits 0 only if the run is done.

    \b
    Example:
      mcp-cron try reviews
    """
    refuse_inside_a_turn("try")
    job = find_job(context.agenda(), context.job(reference))
    begun: list[EventView] = []

    async def begin(_backend: Backend, profiles: Profiles) -> EventView:
        runner = replace(context.caller, runner=True, capabilities=profiles.capabilities())
        begun.append(await anyio.to_thread.run_sync(context.service.begin_try, runner, job.id))
        return begun[0]

    errand = Errand(
        claim=begin,
        progress=LivePrinter(wants_json(), shows_ending=False),
        person=PersonAtTerminal(err=wants_json()),
    )
    options: dict[str, object] = {
        "store": context.store,
        "identity": context.caller.identity,
        "url": None,
    }
    service = _installed_service(context.store, context.caller.identity)
    if not service or was_typed("config"):
        options["config"] = click.get_current_context().params["config"]
    if agent:
        options |= {"agent": agent, "words": ()}
    if service:
        _take_surroundings_of(service)
        run_errand(service.arguments[1:], options, errand)
    else:
        run_errand(["--profiles", ALL], options | {"workspace": None}, errand)
    if not begun:
        raise click.Abort
    sys.exit(0 if _print_ending(context, begun[0]["event_id"]) == "done" else 1)


def _installed_service(store: str, identity: str) -> ServiceLaunch | None:
    """Give the service that would run this identity's jobs of this store."""
    launch = service_of(identity).launch
    return launch if launch and launch.store == StoreAddress.of(store).text else None


def _take_surroundings_of(service: ServiceLaunch) -> None:
    """Take on the service's variables and folder, against which its flags are read."""
    for option in run_command.params:
        os.environ.pop(str(option.envvar), None)
    os.environ.update(service.environment)
    folder = Path(os.environ.pop(SERVICE_FOLDER_VARIABLE, service.folder))
    with suppress(OSError):  # the service goes on without it too
        os.chdir(folder)


def _print_ending(context: Context, run_id: str) -> str:
    """Show how the run ended, which marks its result as read, and give its status."""
    page = listed_runs(context, ListRuns(event_id=run_id), None)
    [run] = page["runs"]
    show(page, lambda: _print_run(run))
    return run["status"]


def _print_run(run: RunView) -> None:
    say()
    status = ": ".join(filter(None, (run["status"], run["reason"])))
    print_details({"Run": run["event_id"][:SHORT_ID], "Status": status, **turn_details(run)})
    if run["result"]:
        click.echo(f"\n{styled('Result', bold=True)}")
        say(run["result"])

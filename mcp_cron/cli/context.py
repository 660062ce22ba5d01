"""What the commands for people share: the service, who is asking, and finding what they name."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.argument_values import UNSTORABLE
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.records import Event, Job, Run
from mcp_cron.agenda.run_query import RunQuery
from mcp_cron.agents.wake.delivered import with_delivered_turn
from mcp_cron.cli.options import (
    config_option,
    identity_option,
    json_option,
    store_option,
    workspace_option,
)
from mcp_cron.cli.serving import local_caller, open_service
from mcp_cron.cli.through_server import refuse_the_wrong_store
from mcp_cron.errors import CronError
from mcp_cron.service.history import History
from mcp_cron.service.service import Service
from mcp_cron.stores.opening import default_store
from mcp_cron.text import Titled, quoted, title

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

SHORTEST_ID = 4  # so that a mistyped name does not pick a job by chance
ID_START = re.compile(r"[0-9a-f-]{4,35}", re.IGNORECASE)
MOST_NAMED = 10
MOST_COUNTED = 500
JOB = "JOB is a name, an id or the start of an id."
JOB_OR_RUN = f"{JOB} RUN is a run's id, or its start."
LIMITS = {"watch_root", "config", *(field.name for field in fields(Limits))}


@dataclass(frozen=True)
class Context:
    """The service that a command uses, who is calling it, and where its jobs are kept."""

    service: Service
    caller: Caller
    store: str  # as `--store` gives it

    def agenda(self) -> Agenda:
        return self.service.agenda(self.caller)

    def job(self, reference: str) -> str:
        """What the tools take for a job's name, its id or the start of its id."""
        return _completed(self.service.history(self.caller), reference, of_runs=False)

    def job_or_run(self, reference: str) -> str | Event | Run:
        """Like `job`, but it may also give the run whose id starts so."""
        history = self.service.history(self.caller)
        found = _completed(history, reference, of_runs=True)
        if not UNSTORABLE.search(found) and (entry := history.find(found.lower())):
            return entry
        if not ID_START.fullmatch(found) or history.job_ids(found):
            return found
        history.raise_fault()
        message = f"No job or run on record has the name or id {quoted(found)}. Try `list_runs`."
        raise CronError("not_found", message)

    def warning_if_untaken(self, jobs: Iterable[Job]) -> str | None:
        """Say so if no runner or waiting host would take some of these jobs."""
        return " ".join(self.service.diagnoser.untaken_warnings(self.caller, list(jobs))) or None


def label(work: Titled | Mapping[str, Any]) -> str:
    """The title in quotes, to stand in a sentence."""
    return quoted(title(work))


def _job_label(history: History, job_id: str) -> str:
    if job := history.agenda.jobs.get(job_id):
        return label(job)
    query = RunQuery(identity=history.identity, job_ids=frozenset([job_id]))
    return "".join(map(label, history.entries(query, 1)))


def _completed(history: History, reference: str, *, of_runs: bool) -> str:
    if not (reference := reference.strip()):
        raise CronError("invalid_argument", "Give a job's name or id, not an empty argument.")
    if UNSTORABLE.search(reference) or history.job_ids(reference):
        return reference
    start = reference.lower()
    query = RunQuery(identity=history.identity, id_start=start)
    runs = {it.event_id: it for it in history.entries(query, MOST_COUNTED)} if of_runs else {}
    if start in runs:
        return start
    matches = sorted({*runs, *history.job_ids_starting(start)})
    labels = {
        key: f"a run of {label(runs[key])}" if key in runs else _job_label(history, key)
        for key in matches[:MOST_NAMED]
    }
    if len(matches) > 1:
        named = "".join(f"\n  {key}  {labels[key]}" for key in matches[:MOST_NAMED])
        message = (
            f"{quoted(reference)} is ambiguous: {len(matches)} ids start so. Give more of one."
        )
        raise CronError("invalid_argument", message + named)
    if matches and len(reference) < SHORTEST_ID:
        raise CronError(
            "not_found",
            f"No job has the name {quoted(reference)}. For {labels[matches[0]]}, give at least "
            f"{SHORTEST_ID} characters of its id, {matches[0]}.",
        )
    return matches[0] if matches else reference


def at_context(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options. The command gets a `Context` for them and for any `limit_options`."""

    @wraps(command)
    def run(store: str, identity: str, workspace: Path | None, **rest: Any) -> None:
        refuse_the_wrong_store()
        limits = {name: rest.pop(name) for name in list(rest) if name in LIMITS}
        service = open_service(store, **limits)
        click.get_current_context().call_on_close(service.store.close)
        caller = with_delivered_turn(local_caller(identity, workspace))
        command(Context(service, caller, store), **rest)

    return json_option(store_option(identity_option(workspace_option(config_option(run)))))


def complete_job(ctx: click.Context, _: click.Parameter, start: str) -> list["CompletionItem"]:
    """The names or ids of jobs that a shell may complete this text to."""
    from click.shell_completion import CompletionItem

    try:
        service = open_service(ctx.params.get("store") or default_store())
        jobs = service.agenda(Caller(ctx.params.get("identity") or DEFAULT_IDENTITY)).jobs.values()
    except CronError:
        return []
    words = {job.name or job.id: job for job in jobs}
    return [
        CompletionItem(word, help=quoted(job.prompt))
        for word, job in sorted(words.items())
        if word.startswith(start)
    ]

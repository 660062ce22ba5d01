"""What `doctor` does: the diagnoses that look at this machine, and then all the others."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import Caller
from mcp_cron.config import Config, ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.install.launch import NAME, shell_line
from mcp_cron.install.manager import Manager
from mcp_cron.jobfiles.applying import EXPORTS
from mcp_cron.notices.calls import RESULTS_WANTED
from mcp_cron.problems.finding import diagnoses_in, problems
from mcp_cron.problems.problem import Problem, Severity
from mcp_cron.problems.situation import RemedyReader, Situation
from mcp_cron.runner.budgets.outages import COMMON_ERRORS, HOLDS
from mcp_cron.runner.budgets.tally import DOLLARS, TURNS, TURNS_OF_JOBS
from mcp_cron.runner.profiles import read_config
from mcp_cron.service.base import ENDINGS
from mcp_cron.service.retention import RETENTION
from mcp_cron.service.service import Service
from mcp_cron.service.webhooks import ENDED_HOOKS
from mcp_cron.stores.base import Store
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import hashed_key

KEPT_BY_IDENTITY: list[Kind[Any]] = [
    TURNS,
    TURNS_OF_JOBS,
    DOLLARS,
    ENDINGS,
    EXPORTS,
    RESULTS_WANTED,
]
KEPT_FOR_ALL: list[Kind[Any]] = [HOLDS, COMMON_ERRORS, ENDED_HOOKS, RETENTION]


@dataclass(frozen=True, kw_only=True)
class Target:
    """What is to be examined."""

    service: Service
    store: Store
    address: str  # of the store, as `--store` takes it
    identity: str
    flags: list[str]  # lead a command to that store and identity
    config_file: ConfigFile
    services: list[Manager]  # all that are installed
    project: Path | None


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What a diagnosis of `machine/` starts from."""

    target: Target
    situation: Situation  # with an empty agenda, if the store cannot be read
    store_fault: CronError | None
    config: Config | None  # None if the file has a mistake


def examine(target: Target) -> list[Problem]:
    """All that is wrong, and what was found to be sound, by topic."""
    machine = machine_of(target)
    diagnoses = diagnoses_in("mcp_cron.doctor.machine")
    found = [problem for diagnose in diagnoses for problem in diagnose(machine)]
    found += problems(machine.situation)
    topics = list(dict.fromkeys(["store", *(problem.topic for problem in found)]))
    return sorted(found, key=lambda problem: topics.index(problem.topic))


def finding(topic: str, severity: Severity, text: str, remedy: str | None = None) -> Problem:
    """What a diagnosis of `machine/` reports. Only `doctor` shows it, so its topic is its code."""
    return Problem(topic, "", severity, text, remedy, topic=topic)


def command(flags: list[str], *words: str) -> str:
    """A remedy that is one command. `flags` lead it to the store and identity."""
    return shell_line([NAME, *words, *flags])


def machine_of(target: Target) -> Machine:
    """Gather what the diagnoses start from. A fault is a finding, and stops nothing."""
    reader, store_fault = RemedyReader(flags=shell_line(target.flags)), None
    try:
        _read_every_table(target)
        situation = target.service.diagnoser.situation(Caller(target.identity, local=True), reader)
    except CronError as error:
        situation = Situation(agenda=Agenda(), now=target.store.now(), reader=reader)
        store_fault = error
    try:
        config, mistake = read_config(target.config_file), None
    except CronError as error:
        config, mistake = None, error.message
    log_fault = _log_fault(target.store) or situation.log_fault
    situation = replace(situation, config_mistake=mistake, log_fault=log_fault)
    return Machine(target=target, situation=situation, store_fault=store_fault, config=config)


def _read_every_table(target: Target) -> None:
    """Read the small records, since a damaged one is known only once it has been read."""
    with suppress(CronError):  # reading the agenda meets the same fault
        for kind in KEPT_BY_IDENTITY:
            Table(target.store.key_values, kind).items(hashed_key(target.identity))
        for kind in KEPT_FOR_ALL:
            Table(target.store.key_values, kind).items()
        target.service.tokens.all()
        target.service.grants.items()


def _log_fault(store: Store) -> CronError | None:
    """Read all of each run log, which takes too long for any other command."""
    try:
        for log in store.run_logs() if isinstance(store, FolderStore) else ():
            log.check()
    except CronError as error:
        return error
    return None

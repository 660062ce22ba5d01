"""Whether the installed services run, and could work on this store."""

import shutil
import sys
from collections.abc import Iterator

from mcp_cron.doctor.examination import Machine, finding
from mcp_cron.errors import CronError
from mcp_cron.install.launch import NAME, is_same_store, shell_line
from mcp_cron.install.manager import ServiceLaunch
from mcp_cron.problems.problem import Problem
from mcp_cron.stores.opening import windows_stores


def diagnose(machine: Machine) -> Iterator[Problem]:
    """Ask the manager about each service, and read its definition."""
    store, identity = machine.target.address, machine.target.identity
    yield from check_other_stores(store)
    for service in machine.target.services:
        faults = [*_faults(service.launch, store, identity)] if service.launch else []
        yield from faults
        try:
            is_running = service.is_running()
        except CronError as error:
            yield finding("service", "warning", error.message)
            continue
        if not is_running:
            remedy = f"Read its log ({service.logs}), then: {service.command('restart')}"
            yield finding("service", "problem", f"{service.path} is not running.", remedy)
        elif not any(fault.severity == "problem" for fault in faults):
            message = f"Running under {service.name}, as {service.service_name}."
            yield finding("service", "ok", message)
        for cause, remedy in service.cautions():
            yield finding("service", "warning", cause, remedy)


def check_other_stores(store: str) -> Iterator[Problem]:
    """On Windows, Claude Desktop and the runner may each have made a default store."""
    defaults = [str(folder) for folder in windows_stores()] if sys.platform == "win32" else []
    others = [folder for folder in defaults if not is_same_store(folder, store)]
    for other in others if others != defaults else ():
        export = shell_line([NAME, "export", "--store", other])
        remedy = f"Copy its jobs with `{export} | {NAME} import -`, then rename that folder."
        yield finding("store", "warning", f"There is a second store, {other}.", remedy)


def _faults(launch: ServiceLaunch, store: str, identity: str) -> Iterator[Problem]:
    program = launch.program[0]
    again = f"{NAME} service install {launch.shown_flags}"
    if not shutil.which(program):
        yield finding("service", "problem", f"It starts {program}, which is gone.", again)
    elif launch.identity == identity and launch.store and not is_same_store(launch.store, store):
        message = f"It uses another store, {launch.store}."
        yield finding("service", "warning", message, "Give both the same --store.")

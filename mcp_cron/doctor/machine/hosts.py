"""Whether each host's configuration would start a server on this store."""

import os
import shlex
import shutil
from collections.abc import Iterator

from mcp_cron.agents.host import Host, Settings
from mcp_cron.agents.install import entries
from mcp_cron.agents.install.changes import server_file
from mcp_cron.agents.install.entries import installed_commands
from mcp_cron.agents.install.settings_file import SettingsFile
from mcp_cron.agents.registry import HOSTS
from mcp_cron.doctor.examination import Machine, command, finding
from mcp_cron.errors import CronError
from mcp_cron.install.launch import NAME, TOKEN_VARIABLE, StoreAddress, flag_value
from mcp_cron.problems.problem import Problem


def diagnose(machine: Machine) -> list[Problem]:
    """Read the entry of each host that has one."""
    target = machine.target
    store, identity, project, flags = target.address, target.identity, target.project, target.flags
    findings = []
    for host in HOSTS.values():
        remedy = command(flags, "install", host.name)
        try:
            file = server_file(host, project)
            if found := file.table(host.section, NAME):
                faults = list(_faults(host, found, store, identity, remedy))
                findings += faults or [finding(host.name, "ok", f"Set up in {file.path}.")]
        except CronError as error:
            findings.append(finding(host.name, "problem", error.message))
    remedy = command(flags, "install", "AGENT")
    return findings or [finding("hosts", "warning", "It is installed in no host.", remedy)]


def _faults(
    host: Host, found: Settings, store: str, identity: str, remedy: str
) -> Iterator[Problem]:
    if found.get("enabled") is False or found.get("disabled") is True:
        yield finding(host.name, "warning", "The server is turned off.", "Turn it on in the host.")
    words = entries.command_of(found)
    if not words:
        if TOKEN_VARIABLE in str(found) and not os.environ.get(TOKEN_VARIABLE):
            message = f"It uses a remote server, and {TOKEN_VARIABLE} is not set in this shell."
            yield finding(host.name, "warning", message, f"Set it wherever {host.title} starts.")
        return
    if entries.is_npm_package(found):
        message = f'Its "{NAME}" is the npm package of another project.'
        yield finding(host.name, "warning", message, f"Rename that entry, then: {remedy}")
        return
    for program in dict.fromkeys([words[0], *_hook_programs(host)]):
        if not shutil.which(program):
            yield finding(host.name, "problem", f"It starts {program}, which is gone.", remedy)
    yield from _outdated(host, found, remedy)
    its_store = flag_value(words, "--store")
    if its_store and (address := StoreAddress.of(its_store).text) != store:
        yield finding(host.name, "warning", f"It uses another store, {address}.", remedy)
    if (its_identity := flag_value(words, "--identity")) not in (None, identity):
        yield finding(host.name, "warning", f"It uses another identity, {its_identity}.", remedy)


def _outdated(host: Host, found: Settings, remedy: str) -> Iterator[Problem]:
    if entries.fails_without_us(host, found):
        message = f"As it is set up, {host.title} would stop working if {NAME} were removed."
        yield finding(host.name, "warning", message, remedy)
    if missing := entries.missing_variables(host, found):
        message = f"env_vars lacks {', '.join(missing)}, so a scheduled turn is not known as one."
        yield finding(host.name, "problem", message, remedy)


def _hook_programs(host: Host) -> Iterator[str]:
    if host.hooks:
        for line in installed_commands(SettingsFile.read(host.hooks.file())):
            words = shlex.shlex(line.removeprefix("& "), posix=True)
            words.whitespace_split = True
            try:
                yield next(words)
            except ValueError:  # an unclosed quote
                yield line

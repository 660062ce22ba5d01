"""Which of this user's servers, runners and hooks on a store are left over from an upgrade."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from mcp_cron.daemon.manager import Manager
from mcp_cron.doctor.finding import Finding
from mcp_cron.hosts.launch import NAME, flag_value, is_same_store, shell_line
from mcp_cron.installation import (
    RESTARTED_VARIABLE,
    command_of,
    installed_at,
    is_another_installation,
)
from mcp_cron.protocol import STORE_VARIABLE
from mcp_cron.stores.opening import default_store

ANSWER_SECONDS = 30
START_ERROR_SECONDS = 1.0  # Linux gives the time of boot in whole seconds
ROLES = {"run": "runner", "serve": "server", "hook": "waiting hook", "ui": "dashboard"}


class Running(NamedTuple):
    process: psutil.Process
    program: str
    arguments: list[str]
    started_at: float

    @property
    def command(self) -> str:
        bare = not self.arguments or self.arguments[0].startswith("-")
        return "serve" if bare else self.arguments[0]


def check_processes(store: str, services: list[Manager]) -> Iterator[Finding]:
    for found in _running_on(store):
        service = next(
            (it for it in services if it.launch and it.launch.arguments == found.arguments), None
        )
        who = f"The {ROLES[found.command]} with process id {found.process.pid}"
        remedy = service.command("restart") if service else _how_to_restart(found)
        if refuses_as_too_new(found.program, store):
            if not service:  # the service's own check has that
                message = f"{who} is from {found.program}, which is too old for this store."
                yield Finding(
                    "upgrade", "problem", message, f"Upgrade that installation, then: {remedy}"
                )
        elif found.started_at + START_ERROR_SECONDS < (installed_at(found.program) or 0):
            message = f"{who} started before mcp-cron was upgraded, and needs a restart."
            yield Finding("upgrade", "problem", message, remedy)


@cache
def refuses_as_too_new(program: str, store: str) -> bool:
    """Another installation is asked, since its version number need not tell."""
    if not (is_another_installation(program) and (command := command_of(program))):
        return False
    with suppress(OSError, subprocess.TimeoutExpired, ValueError, LookupError):
        answer = subprocess.run(
            [command, "list", "--json"],
            env=os.environ | {STORE_VARIABLE: store},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ANSWER_SECONDS,
        )
        return bool(json.loads(answer.stdout)["error"]["code"] == "store_too_new")
    return False


def _how_to_restart(found: Running) -> str:
    if found.command == "hook":
        return "send a message in its conversation, which starts a new hook."
    transport = flag_value(found.arguments, "--transport") or "stdio"
    if found.command == "serve" and transport.lower() == "stdio":
        with suppress(psutil.Error):
            if host := found.process.parent():
                return f"restart its host, {host.name()} (process id {host.pid})."
    pid = str(found.process.pid)
    end = ["taskkill", "/F", "/PID", pid] if psutil.WINDOWS else ["kill", pid]
    return f"{shell_line(end)}, and start `{NAME} {found.command}` again as before."


def _running_on(store: str) -> Iterator[Running]:
    user = psutil.Process().username()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, ValueError):
            program, arguments = _split(process.cmdline())
            if not program or process.username() != user:
                continue
            env, folder = process.environ(), Path(process.cwd())
            started_at = float(env.get(RESTARTED_VARIABLE) or process.create_time())
            found = Running(process, str(folder / program), arguments, started_at)
            its_store = _store_of(arguments, env)
            if found.command in ROLES and its_store and is_same_store(its_store, store, folder):
                yield found


def _split(words: list[str]) -> tuple[str, list[str]]:
    """The program and arguments of a command line that runs mcp-cron. No program otherwise."""
    if words and Path(words[0]).name.lower().startswith("python"):
        for index, word in enumerate(words[1:4], start=1):
            if Path(word).stem == NAME:
                return word, words[index + 1 :]
            if (words[index - 1], word) == ("-m", "mcp_cron"):
                return shutil.which(words[0]) or words[0], words[index + 1 :]
    return "", []


def _store_of(arguments: list[str], env: dict[str, str]) -> str | None:
    if flag_value(arguments, "--url") or env.get("MCP_CRON_URL"):
        return None
    if given := flag_value(arguments, "--store") or env.get(STORE_VARIABLE):
        return given
    same_default = all(env.get(name) == os.environ.get(name) for name in ("HOME", "XDG_DATA_HOME"))
    return default_store() if same_default else None

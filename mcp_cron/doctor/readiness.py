"""Whether a profile's program can start and log in where its turns really run.

A service has its own PATH and variables, so what works in the user's shell proves nothing.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agents.registry import AGENTS
from mcp_cron.config import Config, Profile
from mcp_cron.doctor.examination import finding
from mcp_cron.install.launch import flag_value
from mcp_cron.install.manager import Manager, ServiceLaunch, is_per_shell
from mcp_cron.problems.problem import Problem
from mcp_cron.runner.turns.programs import CannotStartError, agent_of, find_program, program_name

# The variables that can stand for a login, or that go with one that does.
LOGIN_VARIABLES = {
    "claude-code": r"ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)",
    "codex": r"(CODEX|OPENAI)_API_KEY",
    "gemini": r"GEMINI_API_KEY|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|CLOUD_\w+|GENAI_\w+)",
    "opencode": r"(ANTHROPIC|GEMINI|GOOGLE_GENERATIVE_AI|OPENAI|OPENCODE|OPENROUTER)_API_KEY",
}


def profiles_of(config: Config, launch: ServiceLaunch | None) -> dict[str, Profile]:
    """The file's profiles, with the one that a service's own flags define."""
    words = launch.arguments if launch else []
    command = words[words.index("--") + 1 :] if "--" in words else []
    agent = (flag_value(words, "--agent") or "").lower()
    if agent in AGENTS:
        return {**config.profiles, DEFAULT_PROFILE: Profile.model_construct(agent=agent)}
    if launch and command:
        program = str(launch.project / command[0]) if os.sep in command[0] else command[0]
        return {**config.profiles, DEFAULT_PROFILE: Profile.model_construct(command=[program])}
    return dict(config.profiles)


def check_readiness(name: str, profile: Profile, service: Manager | None) -> Iterator[Problem]:
    """What would keep this profile's turns from starting. With no service, in this shell."""
    env = {**(service.environment() if service else os.environ), **profile.env}
    refresh = service.command("refresh") if service else None
    fault = _program_fault(profile, env)
    if fault:
        if refresh and not _program_fault(profile, {**os.environ, **profile.env}):
            message = f"The profile {name} cannot run with the service's PATH: {fault}."
            yield finding("profiles", "problem", message, refresh)
        else:
            remedy = f"Install it, or correct profiles.{name}."
            yield finding("profiles", "problem", f"The profile {name} cannot run: {fault}.", remedy)
        return

    program = program_name(profile)
    found = shutil.which(program, path=env.get("PATH")) or program
    if refresh and "PATH" not in profile.env and is_per_shell(found):
        message = f"The service finds {program} in a folder that lasts only as long as one shell."
        yield finding("profiles", "warning", message, refresh)

    advice = _login_advice(profile, env)
    if not advice:
        return
    if refresh and (names := _login_in_shell(profile, env)):
        message = (
            f"The profile {name} uses {program}, which has {', '.join(names)} in this shell, but "
            "not in the service."
        )
        flags = " ".join(f"--env {variable}" for variable in names)
        yield finding("profiles", "problem", message, f"{refresh} {flags}")
    else:
        # Only a warning: the agent may have a provider that its own check overlooks.
        message = f"The profile {name} uses {program}, which says that it is not logged in."
        yield finding("profiles", "warning", message, advice)


def check_other_programs(config: Config, service: Manager) -> Iterator[Problem]:
    """The programs of checks and of rules that this shell finds, and the service does not."""
    programs = {check.command[0] for check in config.checks.values()}
    for profile in config.profiles.values():
        if profile.allow and "PATH" not in profile.env:
            programs.update(command.split()[0] for command in profile.allow.commands)
    path = service.environment().get("PATH", os.defpath)
    for program in sorted(programs):
        if shutil.which(program) and not shutil.which(program, path=path):
            message = f"{program} is on this shell's PATH, but not on the service's."
            yield finding("profiles", "problem", message, service.command("refresh"))


def missing_login(profile: Profile, env: Mapping[str, str]) -> list[str]:
    """The variables of this shell without which the agent has no login in `env`."""
    env = {**env, **profile.env}
    if _only_in_shell(profile, env) and _login_advice(profile, env):
        return _login_in_shell(profile, env)
    return []


def _program_fault(profile: Profile, env: Mapping[str, str]) -> str | None:
    path = env.get("PATH", os.defpath)
    try:
        program = find_program(profile.model_copy(update={"env": {"PATH": path}}))
    except CannotStartError as error:
        return str(error)
    interpreter = _interpreter_of(Path(program))
    if interpreter and not shutil.which(interpreter, path=path):
        return f"{program_name(profile)} needs {interpreter}, which was not found"
    return None


def _interpreter_of(program: Path) -> str | None:
    """What a script looks up on PATH, as npm's do with `#!/usr/bin/env node`."""
    try:
        with program.open("rb") as file:
            found = re.match(rb"#! ?/usr/bin/env +(?:-S +)?([\w.]+)\s", file.readline(200))
    except OSError:
        return None
    return found[1].decode() if found else None


def _login_advice(profile: Profile, env: Mapping[str, str]) -> str | None:
    """What to do, if the agent has no login with these variables."""
    if profile.agent in ("codex", "opencode") and _login_variables(profile, env):
        return None  # neither can be asked about a key in its environment
    if profile.agent == "opencode":
        # Its free models need no login, so only a key that the user relies on is missed.
        data = Path(env.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        is_missed = _only_in_shell(profile, env) and not (data / "opencode/auth.json").exists()
        return "Log in with: opencode auth login" if is_missed else None
    agent = agent_of(profile)
    return agent.login_problem(env) if agent else None


def _login_in_shell(profile: Profile, env: Mapping[str, str]) -> list[str]:
    """The login variables that only this shell has, provided that they make a login."""
    names = _only_in_shell(profile, env)
    with_them = {**env, **{name: os.environ[name] for name in names}}
    return names if names and not _login_advice(profile, with_them) else []


def _login_variables(profile: Profile, env: Mapping[str, str]) -> set[str]:
    pattern = LOGIN_VARIABLES.get(profile.agent or "")
    return {name for name in env if pattern and env[name] and re.fullmatch(pattern, name)}


def _only_in_shell(profile: Profile, env: Mapping[str, str]) -> list[str]:
    return sorted(_login_variables(profile, os.environ) - _login_variables(profile, env))

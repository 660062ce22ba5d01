"""The hooks that `install --wake` adds, through which a host calls `mcp-cron hook`."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_cron.hosts.files import claude_folder, codex_folder, gemini_folder
from mcp_cron.hosts.install.config_file import ConfigFile, Settings, with_table

WEEK_SECONDS = 7 * 24 * 3600
# What Claude Code shows the user and the model in place of "Stop hook blocking error".
_LABELS: Settings = {
    "rewakeSummary": "Scheduled prompt",
    "rewakeMessage": "A prompt that the user scheduled with mcp-cron is due:",
}


def _for_platform_shell(words: list[str]) -> str:
    if sys.platform == "win32":  # PowerShell
        return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    return shlex.join(words)


@dataclass(frozen=True)
class Hooks:
    file: Callable[[], Path]
    events: Mapping[str, Settings]  # each with its hook's options
    quote: Callable[[list[str]], str] = _for_platform_shell
    # What the user should know or do once they are installed.
    advice: str = ""


HOOKS = {
    "claude-code": Hooks(
        file=lambda: claude_folder() / "settings.json",
        # A turn may end with Stop, with StopFailure or, when interrupted, with no hook at all.
        events=dict.fromkeys(
            ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure"),
            {"asyncRewake": True, "timeout": WEEK_SECONDS} | _LABELS,
        ),
        quote=shlex.join,  # Git Bash on Windows
    ),
    "codex": Hooks(
        file=lambda: codex_folder() / "hooks.json",
        events={"UserPromptSubmit": {"async": True, "timeout": WEEK_SECONDS}, "Stop": {}},
        advice="Codex will ask you once to trust the new hooks. It can be woken once a "
        "conversation has had its first prompt.",
    ),
    "gemini": Hooks(
        file=lambda: gemini_folder() / "settings.json",
        events={"AfterAgent": {}},
        advice="Gemini CLI cannot be woken while idle: it takes a due prompt when a turn ends.",
    ),
}

_OUR_COMMAND = re.compile(rf"mcp[-_]cron(\.exe)?['\"]? '?hook'? '?({'|'.join(HOOKS)})\b", re.I)


def wanted_hooks(hooks: Hooks, words: list[str]) -> Settings:
    """Our group of hooks for each event."""
    hook = {"type": "command", "command": hooks.quote(words)}
    return {event: [{"hooks": [hook | options]}] for event, options in hooks.events.items()}


def installed_commands(file: ConfigFile) -> list[str]:
    return [
        hook["command"]
        for groups in _events(file).values()
        for group in groups
        for hook in _hooks_in(group)
        if _is_ours(hook)
    ]


def with_hooks(file: ConfigFile, wanted: Settings) -> Settings:
    """The file's settings with `wanted` as our only hooks, and the user's own as they were."""
    events = file.table("hooks").copy()
    existing = _events(file)
    for event in {**existing, **wanted}:
        if event in events and event not in existing:
            raise file.refusal(f'"hooks.{event}" is not a list')
        groups = _with_groups(existing.get(event, []), wanted.get(event, []))
        if groups:
            events[event] = groups
        elif events[event]:
            del events[event]
    return with_table(file.settings, "hooks", events)


def _with_groups(groups: list[Any], wanted: list[Settings]) -> list[Any]:
    """Ours keep their place, as Codex remembers trust in a hook by its position."""
    result, unplaced = [], wanted
    for group in groups:
        theirs = [hook for hook in _hooks_in(group) if not _is_ours(hook)]
        if theirs == _hooks_in(group):
            result.append(group)
        elif theirs:
            result.append({**group, "hooks": theirs})
        else:
            result += unplaced
            unplaced = []
    return result + unplaced


def _events(file: ConfigFile) -> dict[str, list[Any]]:
    return {name: value for name, value in file.table("hooks").items() if isinstance(value, list)}


def _hooks_in(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OUR_COMMAND.search(str(hook.get("command"))))

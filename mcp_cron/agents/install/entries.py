"""Our server and our hooks among the user's own, in an agent's settings."""

import re
from pathlib import PureWindowsPath
from typing import Any

from mcp_cron.agents.host import Hooks, Host, Settings
from mcp_cron.agents.install.settings_file import SettingsFile, with_table
from mcp_cron.agents.wake.call import UNREAD_FLAG
from mcp_cron.agents.wake.hook import START_EVENT
from mcp_cron.install.launch import NAME, without_flags

_OUR_FLAGS = ("--store", "--identity", "--workspace")
_NODE_LAUNCHERS = {"npx", "pnpx", "bunx", "node"}
# A host refuses an entry that mixes the keys of its two transports.
_LOCAL_KEYS = {"command", "args", "cwd", "env", "env_vars", "envFile", "environment", "required"}
_REMOTE_KEYS = {
    *("url", "httpUrl", "oauth", "bearer_token_env_var"),
    *("headers", "http_headers", "env_http_headers"),
}
_OUR_COMMAND = re.compile(r"mcp[-_]cron(\.exe)?['\"]? '?hook'? ", re.IGNORECASE)


def command_of(entry: Settings) -> list[str]:
    """The words that start the server: none for a remote one."""
    parts = [entry.get("command") or [], entry.get("args") or []]
    return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]


def is_npm_package(entry: Settings) -> bool:
    """Whether the entry starts another project's server of the same name, from npm."""
    return any(PureWindowsPath(word).stem in _NODE_LAUNCHERS for word in command_of(entry)[:3])


def users_flags(entry: Settings) -> list[str]:
    """The flags of `serve` that the user added by hand, such as `--watch-root`."""
    words = command_of(entry)
    flags = words[words.index("serve") + 1 :] if "serve" in words else []
    return without_flags(flags, _OUR_FLAGS)


def missing_variables(host: Host, entry: Settings) -> list[str]:
    """The variables that the host must be told to pass on, and is not."""
    needed = host.local([NAME]).get("env_vars", [])
    return [name for name in needed if name not in str(entry.get("env_vars"))]


def fails_without_us(host: Host, entry: Settings) -> bool:
    """Whether the host would stop working if mcp-cron were removed, as version 0.2 left it."""
    if host.hooks and host.hooks.ending:
        lines = installed_commands(SettingsFile.read(host.hooks.file()))
        return not all(line.endswith(host.hooks.ending) for line in lines)
    return entry.get("required") is True


def local_entry(host: Host, words: list[str], old: Settings) -> Settings:
    """The entry that starts these words, with what the user added to the old one."""
    dropping = {*_REMOTE_KEYS, "required"} if old.get("required") else _REMOTE_KEYS
    entry = _merged(old, host.local([*words, *users_flags(old)]), dropping)
    return entry | {key: value for key, value in host.defaults.items() if key not in entry}


def remote_entry(new: Settings, old: Settings) -> Settings:
    """The entry for an HTTP server, with what the user added to the old one."""
    return _merged(old, new, dropping=_LOCAL_KEYS)


def _merged(old: Settings, new: Settings, dropping: set[str]) -> Settings:
    entry = {key: value for key, value in old.items() if key not in {"type", *dropping}} | new
    if "headers" in new and isinstance(old.get("headers"), dict):
        entry["headers"] = old["headers"] | new["headers"]
    if "env_vars" in new and isinstance(listed := old.get("env_vars"), list):
        entry["env_vars"] = listed + [name for name in new["env_vars"] if name not in listed]
    return entry


def wanted_hooks(hooks: Hooks, words: list[str]) -> Settings:
    """Our group of hooks for each event."""
    hook = _hook(hooks, words)
    wanted = {event: [hook | options] for event, options in hooks.events.items()}
    # One of its own, since a host ignores what a hook says that it leaves in the background.
    at_start = _hook(hooks, [*words, UNREAD_FLAG])
    wanted.setdefault(START_EVENT, []).append(at_start)
    return {event: [{"hooks": group}] for event, group in wanted.items()}


def _hook(hooks: Hooks, words: list[str]) -> Settings:
    hook = {"type": "command", **hooks.command(words)}
    return hook | {"command": hook["command"] + hooks.ending}


def installed_commands(file: SettingsFile) -> list[str]:
    """The commands of our hooks in this file."""
    return [
        hook["command"]
        for groups in _events(file).values()
        for group in groups
        for hook in _hooks_in(group)
        if _is_ours(hook)
    ]


def with_hooks(file: SettingsFile, wanted: Settings) -> Settings:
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
    """One event's groups of hooks, with `wanted` in place of ours.

    Ours keep their place, as Codex remembers trust in a hook by its position.
    """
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


def _events(file: SettingsFile) -> dict[str, list[Any]]:
    return {name: value for name, value in file.table("hooks").items() if isinstance(value, list)}


def _hooks_in(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OUR_COMMAND.search(str(hook.get("command"))))

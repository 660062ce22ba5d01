"""What `install` and `uninstall` change. All of it is worked out before anything is written.

Taking our settings out of a file cannot tell whether the file was there before them, or an empty
`"mcpServers": {}`. So `install` notes that difference, for as long as the rest of the file stays
the same. A lost receipt costs only that nicety, so receipts live in the cache.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from mcp_cron.agents.host import Host, Settings
from mcp_cron.agents.install import entries
from mcp_cron.agents.install.entries import installed_commands, wanted_hooks, with_hooks
from mcp_cron.agents.install.settings_file import SettingsFile, with_table
from mcp_cron.agents.registry import HOOKS
from mcp_cron.agents.wake.call import FOREGROUND_ONLY
from mcp_cron.errors import CronError
from mcp_cron.install.files import delete_file, read_file, write_file
from mcp_cron.install.launch import NAME, endpoint, own_command

# Which jobs the hooks take. None adds no hooks, and "foreground" does not narrow existing ones.
Wake = Literal["any", "foreground"] | None


def keep(path: Path, original: bytes | None, stripped: bytes) -> None:
    """Note how to get from `stripped`, the file with our settings added and removed, to before."""
    with suppress(CronError):
        if original == stripped:
            discard(path)
            return
        patch = None
        if original is not None:
            head = _shared_length(original, stripped)
            tail = _shared_length(original[head:][::-1], stripped[head:][::-1])
            patch = [head, len(stripped) - tail, original[head : len(original) - tail].hex()]
        write_file(_receipt(path), json.dumps({_digest(stripped): patch}).encode())


def original_of(path: Path, stripped: bytes) -> bytes | None:
    """The file as it was before `install`: None if there was none."""
    try:
        patch = json.loads(read_file(_receipt(path)) or b"{}")[_digest(stripped)]
    except (CronError, KeyError, ValueError):
        return stripped
    if patch is None:
        return None
    start, end, text = patch
    return stripped[:start] + bytes.fromhex(text) + stripped[end:]


def discard(path: Path) -> None:
    """Delete the file's receipt, if it has one."""
    with suppress(CronError):
        delete_file(_receipt(path))


def _shared_length(one: bytes, other: bytes) -> int:
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


def _receipt(path: Path) -> Path:
    return user_cache_path(NAME, appauthor=False) / "receipts" / _digest(bytes(path))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass
class SettingsChange:
    """One file of a host, before and after an edit."""

    host: Host
    before: SettingsFile
    after: SettingsFile
    # Our part of the file, without anything that the user wrote, which may be secret.
    ours: Settings = field(default_factory=dict)

    @property
    def changed(self) -> bool:
        return self.after.content != self.before.content

    def apply(self) -> None:
        """Write the file and its receipt. Refuse if the file has changed since it was read."""
        path = self.before.path
        if not self.changed:
            return
        if read_file(path) != self.before.content:
            raise CronError("conflict", f"{path} changed just now. Repeat this command.")
        stripped = _stripped(self.host, self.after)
        original = _original(self.host, self.before)
        if self.after.content is None:
            delete_file(path.resolve())
        else:
            write_file(path, self.after.content)
        if stripped is self.after:
            discard(path)
        else:
            keep(path, original.content, stripped.content or b"")


def install_local(
    host: Host, store: str, identity: str, workspace: Path | None, *, wake: Wake
) -> list[SettingsChange]:
    """The changes that have a host start this server, and its hooks if they are wanted."""
    if wake and not host.hooks:
        raise CronError(
            "invalid_argument",
            f"{host.title} has no hooks that could wake it: --wake is for {', '.join(HOOKS)}. "
            "Install without it, and let a runner do the jobs (`mcp-cron service install`).",
        )
    command = own_command()
    flags = ["--store", store, "--identity", identity]
    if workspace:
        flags += ["--workspace", str(workspace)]
    _refuse_variables(host, [*command, *flags])
    serve = [*command, "serve", *flags]
    if host.workspace and not workspace:
        serve += ["--workspace", host.workspace]

    file = server_file(host, workspace)
    server = _set_entry(host, file, entries.local_entry(host, serve, _our_entry(host, file)))
    shared = {key: it for key, it in host.shared_defaults.items() if key not in file.settings}
    server.after = server.after.holding(server.after.settings | shared)
    server.ours = {
        **host.shared_defaults,
        host.section: {NAME: entries.local_entry(host, serve, {})},
    }
    return _with_hooks(server, [*command, "hook", host.name, *flags], add=wake)


def install_remote(host: Host, url: str, project: Path | None) -> list[SettingsChange]:
    """The changes that point a host at an HTTP server, and take out our hooks."""
    if host.remote is None:
        raise CronError(
            "invalid_argument",
            f"{host.title} reads no remote server from its configuration file. Add the address "
            "in the app, under Settings > Connectors.",
        )
    new = host.remote(endpoint(url))
    file = server_file(host, project)
    server = _set_entry(host, file, entries.remote_entry(new, _our_entry(host, file)))
    server.ours[host.section] = {NAME: new}
    return _with_hooks(server, None, add=None)


def uninstall(host: Host, project: Path | None) -> list[SettingsChange]:
    """The changes that take everything of ours out of a host's files."""
    changes = []
    for path in dict.fromkeys([*_server_paths(host, project), *_hook_paths(host)]):
        before = SettingsFile.read(path)
        after = _original(host, before)
        if after is not before:
            changes.append(SettingsChange(host, before, after))
    return changes


def server_file(host: Host, project: Path | None) -> SettingsFile:
    """The file that has our entry, else the one that the user has, else a new one."""
    files = [SettingsFile.read(path) for path in _server_paths(host, project)]
    existing = [file for file in files if file.content is not None]
    with_entry = [file for file in existing if NAME in file.table(host.section)]
    return (with_entry or existing or files[-1:])[0]


def _server_paths(host: Host, project: Path | None) -> list[Path]:
    return host.files(project or Path.cwd())


def _hook_paths(host: Host) -> list[Path]:
    return [host.hooks.file()] if host.hooks else []


def _our_entry(host: Host, file: SettingsFile) -> Settings:
    found = file.table(host.section, NAME)
    if entries.is_npm_package(found):
        raise CronError(
            "conflict",
            f'{file.path} already has a server named "{NAME}", from the npm package of another '
            "project. Rename or remove that entry, then repeat this command.",
        )
    return found


def _set_entry(host: Host, file: SettingsFile, new: Settings) -> SettingsChange:
    servers = {**file.table(host.section), NAME: new}
    return SettingsChange(
        host, file, file.holding(with_table(file.settings, host.section, servers))
    )


def _with_hooks(
    server: SettingsChange, words: list[str] | None, *, add: Wake
) -> list[SettingsChange]:
    """The server's change, together with the one to the hooks.

    Hooks that are there already follow the server, so that both always use one store.
    """
    hooks = server.host.hooks
    if hooks is None:
        return [server]
    change = server
    if hooks.file() != server.before.path:
        try:
            file = SettingsFile.read(hooks.file())
        except CronError:
            if add:
                raise
            return [server]
        change = SettingsChange(server.host, file, file)
    installed = installed_commands(change.after)
    if not add and not installed:
        return [server]
    if words and add != "any" and all(FOREGROUND_ONLY in command for command in installed):
        words = [*words, FOREGROUND_ONLY]
    wanted = wanted_hooks(hooks, words) if words else {}
    change.after = change.after.holding(with_hooks(change.after, wanted))
    change.ours = with_table(change.ours, "hooks", wanted)
    return [server] if change is server else [server, change]


def _original(host: Host, file: SettingsFile) -> SettingsFile:
    """The file as it would be had we never been installed."""
    stripped = _stripped(host, file)
    if stripped is file:
        return file
    return SettingsFile(file.path, original_of(file.path, stripped.content or b""))


def _stripped(host: Host, file: SettingsFile) -> SettingsFile:
    """The file without anything of ours: the same object if it has nothing."""
    if file.path in _hook_paths(host) and installed_commands(file):
        file = file.holding(with_hooks(file, {}))
    servers = file.table(host.section).copy()
    if NAME in servers and not entries.is_npm_package(file.table(host.section, NAME)):
        del servers[NAME]
        ours = host.shared_defaults.items()
        settings = {key: it for key, it in file.settings.items() if (key, it) not in ours}
        file = file.holding(with_table(settings, host.section, servers))
    return file


def _refuse_variables(host: Host, words: list[str]) -> None:
    for word in words:
        if found := re.search(host.variable, word):
            raise CronError(
                "invalid_argument",
                f"{host.title} would read {found[0]} in {word} as a variable. Use a name or "
                "folder without it.",
            )

"""One call of a hook: what the agent said, and what earlier calls have noted.

Nothing here imports the engine or an agent's package, so a call with nothing to do ends quickly.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from mcp_cron.clock import system_clock
from mcp_cron.install.files import delete_file, read_file, write_file
from mcp_cron.stores.files import delete_old_files
from mcp_cron.stores.folder.glance import Glance, glance
from mcp_cron.stores.opening import folder_for, is_database

STALE_SECONDS = 8 * 24 * 3600  # a host ends a waiting hook after a week
FOREGROUND_ONLY = "--foreground-only"
UNREAD_FLAG = "--unread"
# Every agent with hooks, and those of its events at which the hook adds a turn and does not wait.
TURN_ENDS = {"claude-code": (), "codex": ("Stop",), "gemini": ("AfterAgent", "Stop")}


def notes_folder(name: str) -> Path:
    """The folder in the cache that holds one kind of note."""
    return user_cache_path("mcp-cron", appauthor=False) / name


class Note:
    """A short text in a cache file, named by what it is about."""

    def __init__(self, *about: object, folder: str = "hooks") -> None:
        self._path = notes_folder(folder) / sha256(repr(about).encode()).hexdigest()[:32]

    def read(self) -> str:
        return (read_file(self._path) or b"").decode(errors="replace")

    def write(self, text: str) -> None:
        if not self._path.exists():
            delete_old_files(self._path.parent, STALE_SECONDS)
        write_file(self._path, text.encode())

    def delete(self) -> None:
        delete_file(self._path)


def json_object(content: bytes) -> Mapping[str, object]:
    """The JSON object in these bytes, or an empty one if they hold anything else."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {}


@dataclass
class Call:
    """One call of a hook. `said` is the JSON that the host wrote to its standard input."""

    agent: str
    store_address: str
    identity: str
    said: Mapping[str, object]

    def text(self, field: str) -> str:
        """One text field of what the host said. It is empty if there is none."""
        value = self.said.get(field)
        return value if isinstance(value, str) else ""

    @property
    def event_name(self) -> str:
        return self.text("hook_event_name") or "Stop"

    @property
    def ends_a_turn(self) -> bool:
        return self.event_name in TURN_ENDS[self.agent]

    def note(self, *about: object) -> Note:
        """The note with this key, for this store and identity."""
        return Note(self.store_address, self.identity, *about)

    def note_on_turn(self, about: str) -> Note:
        """A note on this turn or, if the host has no id for it, on the conversation's latest."""
        return self.note(about, self.text("session_id"), self.text("prompt_id"))

    @property
    def its_run(self) -> Note:
        """The note of the event that this turn was given, until the turn is over."""
        return self.note_on_turn("its run")

    def has_nothing_to_do(self) -> bool:
        """Whether it is sure to have no run to settle, none to hand over and none to wait for."""
        return self.ends_a_turn and not self.its_run.read() and self.glance().is_nothing_due

    def glance(self) -> Glance:
        """What a glance at the store rules out. For a database, that is nothing."""
        if is_database(self.store_address):
            return Glance()
        return glance(folder_for(self.store_address), system_clock())

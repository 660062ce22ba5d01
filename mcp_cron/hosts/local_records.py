"""What this machine itself recorded of turns and grants.

Whoever holds a token can write a run's `conversation` and `denied`, so nothing is continued or
allowed on a stored run's word. These files are written only here, and no tool or route reads them.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass
from heapq import nlargest
from pathlib import Path
from typing import Generic, TypeVar, cast
from urllib.parse import unquote

from pydantic import ValidationError

from mcp_cron.core.turn_records import Denied, Usage
from mcp_cron.stores.codec import adapter
from mcp_cron.stores.files import delete_old_files
from mcp_cron.stores.folder.key_values import FolderKeyValues

KEPT_SECONDS = 365 * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class TurnRecord:
    """A turn that a runner started here, and that left a conversation, a denial or a worktree."""

    event_id: str
    job_id: str
    identity: str
    title: str
    terms: str  # a digest of what a grant for its job would depend on
    url: str | None  # the server that the runner worked for
    config: str
    profile: str | None  # none for the agent of the runner's command line
    agent: str  # empty for a plain command
    command: list[str] | None
    args: list[str]
    env: dict[str, str]  # what its profile says of where the agent and its files are
    workspace: str
    folder: str  # the same, or its place in a worktree
    first_run: str  # of those that reply to one another. A worktree is named after it
    name: str | None
    conversation: str | None
    denied: list[Denied]


@dataclass(frozen=True, kw_only=True)
class Grant:
    """The calls that a person has allowed in every run of one job."""

    job_id: str
    identity: str
    title: str
    terms: str
    url: str | None
    agent: str
    calls: list[Denied]


@dataclass(frozen=True, kw_only=True)
class KnownConversation:
    """A conversation here that asked for deliver=conversation."""

    folder: str


Record = TypeVar("Record", TurnRecord, Grant, KnownConversation, Usage)


class Records(Generic[Record]):
    """One kind of record, each in a private file. One that cannot be read counts as absent."""

    def __init__(self, folder: Path, kind: str, shape: type[Record]) -> None:
        self._folder, self._kind = folder, kind
        self._shape: type = shape
        self._files = FolderKeyValues(folder)

    def get(self, key: str) -> Record | None:
        with suppress(ValidationError):
            document = self._files.get(self._kind, key)
            return cast(Record, adapter(self._shape).validate_python(document, strict=False))
        return None

    def all(self, start: str = "") -> list[Record]:
        return [it for key in sorted(self._files.items(self._kind, start)) if (it := self.get(key))]

    def latest_keys(self, most: int) -> list[str]:
        with suppress(OSError):
            files = list((self._folder / self._kind).glob("*.json"))
            if len(files) > most:
                files = nlargest(most, files, key=lambda file: file.stat().st_mtime)
            return [unquote(file.stem) for file in files]
        return []

    def put(self, key: str, record: Record) -> None:
        self._files.put(
            self._kind, key, asdict(record), synced=self._shape in (Grant, KnownConversation)
        )

    def delete(self, key: str) -> None:
        self._files.delete(self._kind, key)

    def delete_old(self) -> None:
        delete_old_files(self._folder / self._kind, KEPT_SECONDS)


class LocalRecords:
    """`folder` is where this machine keeps a store's files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.turns = Records(folder, "turns", TurnRecord)  # by run
        self.grants = Records(folder, "grants", Grant)  # by job
        # By a reply that has yet to have its turn: the blocked turn whose calls it is allowed.
        self.approvals = Records(folder, "approvals", TurnRecord)
        # By conversation, as its agent last reported it. Some count from its beginning.
        self.usage = Records(folder, "usage", Usage)

    def origins(self, agent: str) -> Records[KnownConversation]:
        """By conversation."""
        return Records(self._folder, f"conversations-{agent}", KnownConversation)

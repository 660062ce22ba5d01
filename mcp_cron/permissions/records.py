"""What this machine itself recorded of turns and grants.

Whoever holds a token can write a run's `conversation` and `denied`, so nothing is continued or
allowed on a stored run's word. These files are written only here, and no tool or route reads them.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agenda.turn_records import Denied, Usage
from mcp_cron.permissions.grants import Grant
from mcp_cron.permissions.rules import Rules
from mcp_cron.stores.files import delete_old_files
from mcp_cron.stores.folder.key_values import FolderKeyValues
from mcp_cron.stores.tables import Kind, Table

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
    rules: Rules = field(default_factory=Rules)  # those that it ran under
    base: str | None = None  # the commit that its worktree began at
    base_branch: str | None = None  # the user's branch that its work is for
    branch: str | None = None  # that holds the commits made there
    has_typed_reply: bool = True  # in its conversation, which then is not only the job's own

    def is_continued_by(self, event: Mapping[str, object]) -> bool:
        """Tell whether a reply is for the same job, identity and profile."""
        ours = self.job_id, self.identity, self.profile or DEFAULT_PROFILE
        return ours == (event["job_id"], event["identity"], event.get("profile") or DEFAULT_PROFILE)


@dataclass(frozen=True, kw_only=True)
class Approval:
    """What a person has allowed in the turn of one reply."""

    agent: str
    denied: list[Denied]  # the calls that are allowed exactly
    rules: Rules = field(default_factory=Rules)
    grant_terms: str | None = None  # the job's grant applies too, if it is for these terms


@dataclass(frozen=True, kw_only=True)
class KnownConversation:
    """A conversation here that asked for deliver=conversation."""

    folder: str


Record = TypeVar("Record")


class Records(Table[Record]):
    """A table whose records are private files on this machine, and so have an age."""

    def __init__(self, folder: Path, kind: Kind[Record]) -> None:
        super().__init__(FolderKeyValues(folder), kind)
        self._folder = folder / kind.name

    def all(self, start: str = "") -> list[Record]:
        """The records whose keys begin so, in the order of their keys."""
        records = self.items(start)
        return [records[key] for key in sorted(records)]

    def latest_keys(self, most: int) -> list[str]:
        """The keys of the records that were written last."""
        with suppress(OSError):
            files = list(self._folder.glob("*.json"))
            if len(files) > most:
                files = nlargest(most, files, key=lambda file: file.stat().st_mtime)
            return [unquote(file.stem) for file in files]
        return []

    def delete_old(self) -> None:
        """Remove the records that have not been written for a year."""
        delete_old_files(self._folder, KEPT_SECONDS)


class LocalRecords:
    """This machine's tables for one store. `folder` is where it keeps that store's files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.turns = Records(folder, Kind("turns", TurnRecord, synced=False))  # by run
        self.grants = Records(folder, Kind("grants", Grant))  # by job
        # By a reply that has yet to have its turn.
        self.approvals = Records(folder, Kind("approvals", Approval, synced=False))
        # By conversation, as its agent last reported it. Some count from its beginning.
        self.usage = Records(folder, Kind("usage", Usage, synced=False))

    def origins(self, agent: str) -> Records[KnownConversation]:
        """The table of an agent's conversations that jobs may come back to, by id."""
        return Records(self._folder, Kind(f"conversations-{agent}", KnownConversation))

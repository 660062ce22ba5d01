"""What this machine keeps of each pairing, in a private folder that belongs to no store."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from mcp_cron.pairings import PAIRING, pairings_folder
from mcp_cron.permissions.records import Records
from mcp_cron.stores.files import delete_old_files
from mcp_cron.stores.folder.key_values import FolderKeyValues
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.telegram.rules import ChatMessage, Owner, Sent, Wish
from mcp_cron.text import hashed_key

SEEN_SECONDS = 3 * 24 * 3600  # Telegram offers an update for one day at most


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """A bot, and the person whose channel it is."""

    api_url: str
    token: str = field(repr=False)
    bot: str  # its user name
    owner: Owner
    salt: str = field(repr=False)  # so that nobody can foretell the id of an approved turn
    resting_until: float = 0  # while `pair` takes this bot's updates


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What the person is to be told of their press or message."""

    text: str
    press_id: str | None = None
    about: int | None = None  # the message that it is a reply to. None outside the paired chat
    is_done: bool = False  # and not refused
    removes_buttons: bool = False


@dataclass(frozen=True, kw_only=True)
class PendingWish:
    """A wish that waits for a runner."""

    wish: Wish
    press_id: str | None
    about: int  # the message to which its answer is a reply
    received_at: float


@dataclass(frozen=True)
class Seen:
    """An update that has been taken in, and must not be taken in again."""


def key_of_text(text: str | None) -> str:
    """The key of a message's record until Telegram has said which id the message has."""
    return f"text-{hashed_key(text)}"


class ChatRecords:
    """One pairing's files. Every runner on the machine shares them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = pairings_folder() / name
        self._pairing = Table(FolderKeyValues(pairings_folder()), Kind(name, Pairing))
        self.sent = Records(self.folder, Kind("sent", Sent))  # by message, or by `key_of_text`
        # An update becomes a wish and then an answer, under one key.
        self.seen = Records(self.folder, Kind("seen", Seen))
        self.wishes = Records(self.folder, Kind("wishes", PendingWish))
        self.answers = Records(self.folder, Kind("answers", Answer))

    def find_sent(self, message: ChatMessage) -> Sent | None:
        """The record of a message, also if its sender never learned the message's id."""
        return self.sent.get(str(message.message_id)) or self.sent.get(key_of_text(message.text))

    def pairing(self) -> Pairing | None:
        """The pairing, unless it has been removed."""
        return self._pairing.get(PAIRING)

    def save(self, pairing: Pairing) -> None:
        """Keep the pairing, in place of any other."""
        self._pairing.put(PAIRING, pairing)

    def remove(self) -> None:
        """Forget the token and the chat, and so every button that was sent."""
        self._pairing.delete(PAIRING)
        shutil.rmtree(self.folder, ignore_errors=True)  # on Windows, a runner may hold a lock

    def delete_old(self) -> None:
        """Remove what nothing can refer to any more."""
        delete_old_files(self.folder / "seen", SEEN_SECONDS)
        for records in (self.sent, self.wishes, self.answers):
            records.delete_old()

    @contextmanager
    def alone(self, task: str, seconds: float = 0) -> Iterator[bool]:
        """Give whether this process is, for the block, the only one on the machine at this task."""
        lock = FileLock(self.folder / f"{task}.lock")
        try:
            lock.acquire(timeout=seconds)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

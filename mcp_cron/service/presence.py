"""Which consumers are there to take an event, as their heartbeats say."""

import json
import os
import platform
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar, cast
from uuid import uuid4

from pydantic import ValidationError

from mcp_cron.agenda.caller import Caller, Capabilities, LiveConsumer, is_reminder
from mcp_cron.agenda.records import Event, Job
from mcp_cron.errors import CronError
from mcp_cron.installation import OWN_CODE
from mcp_cron.stores.base import Store
from mcp_cron.stores.codec import adapter
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import hashed_key

LIFE_SECONDS = 90
RENEWAL_SECONDS = 30
LONGEST_DECLARATION = 100_000

Work = TypeVar("Work", bound=Job | Event)


def untaken(work: Iterable[Work], consumers: Sequence[LiveConsumer]) -> list[Work]:
    """The work that none of these consumers would take."""
    return [item for item in work if not any(consumer.takes(item) for consumer in consumers)]


def unsent_reminders(events: Iterable[Event], presence: "Presence") -> list[Event]:
    """The reminders among these events that no runner is there to send."""
    reminders = [event for event in events if is_reminder(event.turn)]
    consumers = presence.consumers(reminders[0].identity) if reminders else []
    return untaken(reminders, [consumer for consumer in consumers if consumer.caller.runner])


def read_capabilities(declared: object) -> Capabilities | None:
    """Read what a consumer declares that it can do.

    From the JSON of `asdict`. What cannot be read, or is too long, declares nothing.
    """
    if declared and len(text := json.dumps(declared)) <= LONGEST_DECLARATION:
        with suppress(ValidationError):
            return cast(Capabilities, adapter(Capabilities).validate_json(text))
    return None


def _role_of(consumer: "Caller | Heartbeat") -> dict[str, Any]:
    """The fields that decide which work a consumer takes."""
    return {
        "workspace": None if consumer.runner else consumer.workspace,
        "runner": consumer.runner,
        "conversation": consumer.conversation,
        "only_its_own": consumer.only_its_own,
        "foreground_only": consumer.foreground_only,
        "capabilities": consumer.capabilities,
    }


def _role(caller: Caller) -> Caller:
    return Caller(caller.identity, **_role_of(caller))


@dataclass(frozen=True, kw_only=True)
class Heartbeat:
    """Says that a consumer is there. It is in a table, so that it never rewrites an agenda."""

    workspace: str | None
    runner: bool
    capabilities: Capabilities | None = None
    conversation: str | None = None
    only_its_own: bool = False
    foreground_only: bool = False
    until: float
    machine: str
    pid: int

    def has_stopped(self, now: float) -> bool:
        """Whether it is too old, from the future, or of a process here that has ended."""
        if abs(self.until - LIFE_SECONDS - now) > LIFE_SECONDS:
            return True
        if sys.platform != "win32" and self.machine == platform.node():
            try:
                os.kill(self.pid, 0)
            except (ProcessLookupError, OverflowError):
                return True
            except PermissionError:
                pass
        return False


HEARTBEATS = Kind("consumers", Heartbeat, synced=False, has_expired=Heartbeat.has_stopped)


class Presence:
    """This process's consumers, and those that other processes have published."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._heartbeats = Table(store.key_values, HEARTBEATS, lambda: store.now().timestamp())
        self._process = uuid4().hex
        self._mutex = Lock()
        self._attending: Counter[Caller] = Counter()
        self._lingering: dict[Caller, float] = {}  # until when
        self._published: dict[Caller, float] = {}  # when

    def arrive(self, caller: Caller) -> None:
        """Count the caller as there, until it leaves."""
        with self._mutex:
            self._attending[_role(caller)] += 1

    def leave(self, caller: Caller) -> None:
        with self._mutex:
            self._attending -= Counter([_role(caller)])

    @contextmanager
    def attending(self, caller: Caller) -> Iterator[None]:
        """Count as there throughout, also while busy with a turn."""
        self.arrive(caller)
        try:
            yield
        finally:
            self.leave(caller)

    def heard_from(self, caller: Caller) -> None:
        """Count the caller as there for `LIFE_SECONDS`.

        A remote runner, or a host that claims when idle, counts as there between its calls.
        """
        with self._mutex:
            self._lingering[_role(caller)] = self._store.now().timestamp() + LIFE_SECONDS

    def _here(self, now: float) -> set[Caller]:
        with self._mutex:
            self._lingering = {role: end for role, end in self._lingering.items() if end > now}
            return {*self._attending, *self._lingering}

    def publish(self) -> None:
        """Bring this process's heartbeats up to date. The scheduler calls it on every round."""
        if not (self._attending or self._lingering or self._published):
            return
        now = self._store.now().timestamp()
        here = self._here(now)
        self._withdraw(self._published.keys() - here)
        for role in here:
            if abs(now - self._published.get(role, 0)) >= RENEWAL_SECONDS:
                heartbeat = Heartbeat(
                    **_role_of(role),
                    until=now + LIFE_SECONDS,
                    machine=platform.node(),
                    pid=os.getpid(),
                )
                self._heartbeats.put(self._key(role), heartbeat)
                self._published[role] = now

    def withdraw(self) -> None:
        """Remove this process's heartbeats, as far as the store allows.

        After an upgrade, a runner starts anew in the same process. Its heartbeat stays, to bridge
        that gap.
        """
        restarting = OWN_CODE.has_changed()
        with suppress(CronError):
            self._withdraw({role for role in self._published if not (restarting and role.runner)})

    def _withdraw(self, roles: set[Caller]) -> None:
        for role in roles:
            self._heartbeats.delete(self._key(role))
            del self._published[role]

    def _key(self, role: Caller) -> str:
        return f"{hashed_key(role.identity)}-{self._process}-{hashed_key(role)}"

    def has_runner(self, identity: str) -> bool:
        """Whether one of the identity's consumers is a runner."""
        return any(consumer.caller.runner for consumer in self.consumers(identity))

    def consumers(self, identity: str) -> list[LiveConsumer]:
        """The identity's consumers, in this process and in others."""
        now = self._store.now().timestamp()
        found = [LiveConsumer(role, True) for role in self._here(now) if role.identity == identity]
        # This only informs a note, so it must not fail a call that has already taken effect.
        with suppress(CronError):
            others = dict.fromkeys(  # a process that has started anew has two heartbeats
                (heartbeat.machine, heartbeat.pid, Caller(identity, **_role_of(heartbeat)))
                for key, heartbeat in self._heartbeats.items(hashed_key(identity)).items()
                if self._process not in key
            )
            found += [LiveConsumer(role, False) for _, _, role in others]
        return found

"""Which consumers are there to take an event. Their heartbeats go in the key-value store, so that
writing one never rewrites an agenda."""

import json
import os
import platform
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from threading import Lock
from typing import NamedTuple, TypeVar, cast
from uuid import uuid4

from pydantic import ValidationError

from mcp_cron.core.caller import Caller
from mcp_cron.core.capabilities import Capabilities, is_reminder
from mcp_cron.core.records import Event, Job
from mcp_cron.errors import CronError
from mcp_cron.stores.base import Document, Store, hashed_key
from mcp_cron.stores.codec import adapter

KIND = "consumers"
LIFE_SECONDS = 90
RENEWAL_SECONDS = 30
LONGEST_DECLARATION = 100_000

Work = TypeVar("Work", bound=Job | Event)


class Consumer(NamedTuple):
    caller: Caller
    in_this_process: bool

    def takes(self, work: Job | Event) -> bool:
        able = self.caller.takes(work) or self.caller.sends(work.turn)
        return able and (work.durable or self.in_this_process)


def untaken(work: Iterable[Work], consumers: Sequence[Consumer]) -> list[Work]:
    """The work that none of these consumers would take."""
    return [item for item in work if not any(consumer.takes(item) for consumer in consumers)]


def unsent_reminders(events: Iterable[Event], presence: "Presence") -> list[Event]:
    """Those that no runner is there to send."""
    reminders = [event for event in events if is_reminder(event.turn)]
    consumers = presence.consumers(reminders[0].identity) if reminders else []
    return untaken(reminders, [consumer for consumer in consumers if consumer.caller.runner])


def read_capabilities(declared: object) -> Capabilities | None:
    """From the JSON of `asdict`. What cannot be read, or is too long, declares nothing."""
    if declared and len(text := json.dumps(declared)) <= LONGEST_DECLARATION:
        with suppress(ValidationError):
            return cast(Capabilities, adapter(Capabilities).validate_json(text))
    return None


def _role(caller: Caller) -> Caller:
    workspace = None if caller.runner else caller.workspace
    return Caller(
        caller.identity,
        workspace,
        caller.runner,
        conversation=caller.conversation,
        only_its_own=caller.only_its_own,
        foreground_only=caller.foreground_only,
        capabilities=caller.capabilities,
    )


class Presence:
    """This process's consumers, and those that other processes have published."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._process = uuid4().hex
        self._mutex = Lock()
        self._attending: Counter[Caller] = Counter()
        self._lingering: dict[Caller, float] = {}  # until when
        self._published: dict[Caller, float] = {}  # when

    def arrive(self, caller: Caller) -> None:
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
        """A remote runner, or a host that claims when idle, counts as there between its calls."""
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
                heartbeat = {
                    "workspace": role.workspace,
                    "runner": role.runner,
                    "capabilities": role.capabilities and asdict(role.capabilities),
                    "conversation": role.conversation,
                    "only_its_own": role.only_its_own,
                    "foreground_only": role.foreground_only,
                    "until": now + LIFE_SECONDS,
                    "machine": platform.node(),
                    "pid": os.getpid(),
                }
                self._store.key_values.put(KIND, self._key(role), heartbeat, synced=False)
                self._published[role] = now

    def withdraw(self) -> None:
        with suppress(CronError):
            self._withdraw(set(self._published))

    def _withdraw(self, roles: set[Caller]) -> None:
        for role in roles:
            self._store.key_values.delete(KIND, self._key(role))
            del self._published[role]

    def _key(self, role: Caller) -> str:
        return f"{hashed_key(role.identity)}-{self._process}-{hashed_key(role)}"

    def consumers(self, identity: str) -> list[Consumer]:
        now = self._store.now().timestamp()
        found = [Consumer(role, True) for role in self._here(now) if role.identity == identity]
        # This only informs a note, so it must not fail a call that has already taken effect.
        with suppress(CronError):
            for key, heartbeat in self._store.key_values.items(KIND, hashed_key(identity)).items():
                if not _is_alive(heartbeat, now):
                    self._store.key_values.delete(KIND, key)
                elif self._process not in key:
                    declared = read_capabilities(heartbeat.get("capabilities"))
                    workspace, runner = heartbeat["workspace"], heartbeat["runner"]
                    caller = Caller(
                        identity,
                        workspace,
                        runner,
                        conversation=heartbeat.get("conversation"),
                        only_its_own=heartbeat.get("only_its_own", False),
                        foreground_only=heartbeat.get("foreground_only", False),
                        capabilities=declared,
                    )
                    found.append(Consumer(caller, False))
        return found


def _is_alive(heartbeat: Document, now: float) -> bool:
    if abs(heartbeat.get("until", 0) - LIFE_SECONDS - now) > LIFE_SECONDS:
        return False
    if sys.platform != "win32" and heartbeat["machine"] == platform.node():
        try:
            os.kill(heartbeat["pid"], 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return True

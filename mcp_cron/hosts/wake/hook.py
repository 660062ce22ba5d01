"""One call of a hook: what the host said, and the events that its conversation may take."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from mcp_cron.core.arguments import AckEvent, ClaimEvents
from mcp_cron.core.limits import Caller
from mcp_cron.errors import CronError
from mcp_cron.hosts.wake.notes import Note
from mcp_cron.service.replies import EventView
from mcp_cron.service.service import Service

# Arriving takes a moment. What has not arrived within this lease goes to another consumer.
ONE_EVENT = ClaimEvents(lease_seconds=60)


def json_object(content: bytes) -> Mapping[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {}


@dataclass
class Hook:
    service: Service
    store_address: str
    identity: str
    workspace: Path | None
    said: Mapping[str, object]

    def text(self, field: str) -> str:
        value = self.said.get(field)
        return value if isinstance(value, str) else ""

    @property
    def occasion(self) -> str:
        return self.text("hook_event_name") or "Stop"

    @cached_property
    def caller(self) -> Caller:
        return Caller(self.identity, os.path.realpath(self.workspace or self.text("cwd")))

    def note(self, *about: object) -> Note:
        return Note(self.store_address, self.identity, *about)

    def take(self) -> EventView | None:
        """Claim an event that is due now."""
        return next(iter(self.service.claim(self.caller, ONE_EVENT)["events"]), None)

    def hand_over(self, event: EventView, stream: BinaryIO, text: str) -> bool:
        """Write to the host. If it has gone, the event goes back."""
        try:
            stream.write(text.encode())
            stream.flush()
        except OSError:
            self.release(event)
            return False
        return True

    def delivered(self, event_id: str) -> None:
        self._report(AckEvent(event_id=event_id, outcome="delivered"))

    def release(self, event: EventView) -> None:
        self._report(
            AckEvent(event_id=event["event_id"], outcome="release", attempt=event["attempt"])
        )

    def _report(self, report: AckEvent) -> None:
        with suppress(CronError):  # unreported, it comes back when its lease ends
            self.service.ack(self.caller, report)

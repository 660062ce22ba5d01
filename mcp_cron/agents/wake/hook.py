"""The events and news that a call of a hook may be given."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from mcp_cron.agenda.arguments import AckEvent, ClaimEvents
from mcp_cron.agenda.caller import Caller, Capabilities, Named
from mcp_cron.agenda.limits import CHECK_SECONDS, RESULT_BYTES
from mcp_cron.agenda.turn_records import CheckResult, TurnDetails
from mcp_cron.agents.wake.call import Call
from mcp_cron.agents.wake.delivered import delivered_event
from mcp_cron.config import Check
from mcp_cron.errors import CronError
from mcp_cron.service import notes
from mcp_cron.service.message import with_check_output
from mcp_cron.service.replies import EventView
from mcp_cron.service.service import Service
from mcp_cron.service.views import check_of
from mcp_cron.text import cut

# Arriving takes a moment. What has not arrived within this lease goes to another consumer.
LEASE_SECONDS = 60
CHECKING_SECONDS = 3  # after this no further check starts, since a user may be waiting
CheckRunner = Callable[[Check, EventView, Path], CheckResult]
# A job that is due again by the end of each turn would never let the host stop, and Gemini CLI
# drops the prompt that would make its hundredth turn in a row.
LONGEST_CHAIN = 50
START_EVENT = "SessionStart"
TURN_FAILED = "A conversation took the prompt, but its turn failed:"


@dataclass
class Hook(Call):
    """A call of a hook, with the service that answers it."""

    service: Service
    workspace: Path | None
    run_check: CheckRunner
    foreground_only: bool

    @cached_property
    def caller(self) -> Caller:
        declared = Capabilities(checks=tuple(map(Named, self._checks))) if self._checks else None
        return Caller(
            self.identity,
            self._folder,
            conversation=self.text("session_id") or None,
            foreground_only=self.foreground_only,
            capabilities=declared,
        )

    @cached_property
    def _folder(self) -> str:
        return os.path.realpath(self.workspace or self.text("cwd"))

    @cached_property
    def _checks(self) -> Mapping[str, Check]:
        with suppress(CronError):  # the runner and `doctor` report a mistake in the file
            return self.service.config.read().checks if self.service.config else {}
        return {}

    def take(self) -> EventView | None:
        """Claim an event that is due now, and whose check passes if it has one."""
        request = ClaimEvents(lease_seconds=LEASE_SECONDS + CHECK_SECONDS * bool(self._checks))
        deadline = time.monotonic() + CHECKING_SECONDS
        while events := self.service.claim(self.caller, request)["events"]:
            if (event := self._checked(events[0])) or time.monotonic() > deadline:
                return event
        return None

    def _checked(self, event: EventView) -> EventView | None:
        if not (name := check_of(event)):
            return event
        result = self.run_check(self._checks[name], event, Path(self._folder))
        report = AckEvent(event_id=event["event_id"], outcome="working", attempt=event["attempt"])
        if self.service.ack(self.caller, report, TurnDetails(check=result))["status"] != "running":
            self.release(event)  # ends one that was cancelled meanwhile
            return None
        return {**event, "message": with_check_output(event["message"] or "", result.text)}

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
        """Report that the event has reached the conversation."""
        self._report(AckEvent(event_id=event_id, outcome="delivered"))
        self.its_run.write(event_id)
        delivered_event(self.text("session_id")).write(event_id)

    def end_turn(self, error: str | None = None) -> None:
        """Note that the conversation's turn is over. With an error, the run that it had fails."""
        if event_id := self.its_run.read():
            self.its_run.delete()
            in_hand = delivered_event(self.text("session_id"))
            if in_hand.read() == event_id:  # the next turn may have begun already
                in_hand.delete()
            if error is not None:
                result = cut(f"{TURN_FAILED} {error}", RESULT_BYTES)
                self._report(AckEvent(event_id=event_id, outcome="failed", result=result))

    def release(self, event: EventView) -> None:
        """Give the event back, for another consumer or a later turn."""
        self._report(
            AckEvent(event_id=event["event_id"], outcome="release", attempt=event["attempt"])
        )

    def _report(self, report: AckEvent) -> None:
        with suppress(CronError):  # unreported, it comes back when its lease ends
            self.service.ack(self.caller, report)


def add_turn(hook: Hook) -> None:
    """Give the host a due event in place of stopping, unless it has had too many in a row."""
    hook.end_turn()
    chain = hook.note("chain", hook.text("transcript_path") or hook.text("session_id"))
    counted = chain.read() if hook.said.get("stop_hook_active") else ""
    length = int(counted) if counted.isdecimal() else 0
    if length >= LONGEST_CHAIN:
        return
    if event := hook.take():
        decision = json.dumps({"decision": "block", "reason": event["message"]})
        if hook.hand_over(event, sys.stdout.buffer, f"{decision}\n"):
            hook.delivered(event["event_id"])
            chain.write(str(length + 1))


def mention_unread(hook: Hook) -> None:
    """Print the hook's answer that tells of unread results, if there are any.

    Every host with hooks shows `systemMessage` to the user, and the context to the model.
    """
    if hook.text("source") == "compact":
        return
    agenda, now = hook.service.agenda(hook.caller), hook.service.now()
    if unseen := notes.unseen(agenda, now):
        context = {"hookEventName": START_EVENT, "additionalContext": f"mcp-cron: {unseen}"}
        shown = "\n".join(notes.unseen_for_a_person(agenda, now))
        print(json.dumps({"systemMessage": shown, "hookSpecificOutput": context}))

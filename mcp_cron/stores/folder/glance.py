"""Telling from a folder's snapshot that nothing is going on, without the engine.

Loading the records takes several times as long as all else that a hook does. A glance reads the
same file as plain JSON. It decides nothing: what it cannot rule out, it leaves to the engine.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from mcp_cron.agenda.limits import CLOCK_SLIP, MENTIONED_FOR
from mcp_cron.stores.files import read_if_there
from mcp_cron.stores.folder.layout import PREVIOUS, ROUTINE, SNAPSHOT, VERSION

TRIGGERS = ("file", "job", "webhook")  # only these kinds of schedule may lack a next run


class Glance(NamedTuple):
    """What the snapshot rules out, for every identity."""

    is_nothing_due: bool = False
    """No event is open, and no job needs attention yet."""

    is_nothing_unseen: bool = False
    """No recent run is unread or blocked."""


def glance(folder: Path, now: datetime) -> Glance:
    """Glance at a store. One that cannot be read rules out nothing."""
    try:
        content = read_if_there(folder / SNAPSHOT)
        if content is not None:
            return glance_at(content, now, read_if_there(folder / ROUTINE))
        is_new = not (folder / PREVIOUS).exists()
    except OSError:
        return Glance()
    return Glance(is_new, is_new)


def glance_at(content: bytes, now: datetime, routine: bytes | None = None) -> Glance:
    """Glance at a snapshot. One that is damaged, or has another format, rules out nothing."""
    try:
        state = json.loads(content)
        if state["version"] != VERSION:
            return Glance()
        head, _renewals, *polls = json.loads(routine) if routine else ("", {})
        if polls and content.startswith(bytes.fromhex(head)):
            for of_an_identity in polls[0].values():
                _add_polls(state, of_an_identity)
        return Glance(
            state["outbox"] == [] and all(_can_wait(job, now) for job in state["jobs"]),
            not any(_may_be_unseen(run, now) for run in state["runs"]),
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Glance()


def _add_polls(state: dict[str, Any], polls: Mapping[str, Any]) -> None:
    """Bring a snapshot up to date with what checks have done since it was written."""
    state["outbox"] += polls.get("events", [])
    for job in state["jobs"]:
        if move := polls.get("moves", {}).get(job["id"]):
            progress, (was_next, *position) = job["progress"], move
            if progress.get("next_run_at_utc") == was_next:
                progress["next_run_at_utc"], progress["last_slot_at_utc"] = position


def _can_wait(job: Mapping[str, Any], now: datetime) -> bool:
    """Whether a job's next run and its end are still to come."""
    progress = job.get("progress", {})
    ahead = [job.get("policy", {}).get("expires_at_utc"), progress.get("max_age_at_utc")]
    behind = [job.get("updated_at_utc"), progress.get("last_slot_at_utc")]
    if progress.get("state") != "paused":
        next_run = progress.get("next_run_at_utc")
        if not (next_run or job["schedule"]["kind"] in TRIGGERS):
            return False
        ahead.append(next_run)
    was_clock_wrong = any(datetime.fromisoformat(it) > now + CLOCK_SLIP for it in behind if it)
    return not was_clock_wrong and all(datetime.fromisoformat(it) > now for it in ahead if it)


def _may_be_unseen(run: Mapping[str, Any], now: datetime) -> bool:
    is_recent = datetime.fromisoformat(run["ended_at_utc"]) >= now - MENTIONED_FOR
    return is_recent and bool(run.get("unread") or run["status"] == "blocked")

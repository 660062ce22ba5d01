"""A person's approval of the calls that a turn was refused."""

import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from typing import Any

from mcp_cron.config import Profile
from mcp_cron.core.turn_records import Denied
from mcp_cron.errors import CronError
from mcp_cron.hosts.agents import TurnOptions
from mcp_cron.hosts.local_records import Grant, LocalRecords, TurnRecord
from mcp_cron.hosts.registry import is_open
from mcp_cron.protocol import EVENT_ID_VARIABLE, STORE_VARIABLE
from mcp_cron.runner.turns.programs import agent_of
from mcp_cron.service.replies import EventView, JobView
from mcp_cron.stores.opening import folder_for

TERMS = ("prompt", "profile", "model", "check", "workspace")


def terms_of(work: EventView | JobView) -> str:
    """A grant holds for as long as this stays the same."""
    return sha256(repr([work.get(name) for name in TERMS]).encode()).hexdigest()


def granted(records: LocalRecords, event: EventView, agent: str | None) -> list[Denied]:
    """What this event's turn is allowed by its job's grant. A changed job loses its grant."""
    grant = None if event.get("reply_to") else records.grants.get(event["job_id"])
    if not grant or grant.identity != event["identity"]:
        return []
    if grant.terms == terms_of(event):
        return grant.calls if grant.agent == agent else []
    if not event["replay_of"]:  # a replay has the job as it once was
        records.grants.delete(grant.job_id)
    return []


def blocked_turn(store: str, identity: str, run_id: str) -> TurnRecord:
    """The turn whose `denied` to show a person. Refuses unless exactly those can be allowed."""
    if os.environ.get(EVENT_ID_VARIABLE):
        raise CronError("not_allowed", "Only a person can allow a call, never a scheduled turn.")
    turn = LocalRecords(folder_for(store)).turns.get(run_id)
    if not turn or not (turn.url or turn.identity == identity):
        raise CronError(
            "not_found",
            "No agent's turn for that run is on record on this machine. Allow it where its "
            "runner ran it.",
        )
    if not turn.denied:
        raise CronError("conflict", "Nothing was denied in that run, so there is nothing to allow.")
    if turn.conversation and is_open(turn.agent, turn.conversation, turn.env):
        raise CronError("conflict", "Its conversation is open. Go on there, or close it first.")
    if agent := agent_of(Profile.model_construct(agent=turn.agent, command=turn.command)):
        agent.launch(TurnOptions(turn.args, allowed=turn.denied, env=os.environ | turn.env))
    return turn


def approve(
    store: str, identity: str, run_id: str, *, always: bool = False, **streams: Any
) -> "subprocess.Popen[bytes]":
    """Continue a blocked run on this machine, with exactly its denied calls allowed.

    Call it only for a person who has seen `blocked_turn(...).denied`. It gives the process that
    runs the turn, to be waited for. `streams` are that process's `stdout` and `stderr`.
    """
    turn = blocked_turn(store, identity, run_id)
    if always:
        _grant(LocalRecords(folder_for(store)), turn)
    words = [sys.executable, "-P", "-m", "mcp_cron", "run", "--once", f"--allow={run_id}"]
    words += [f"--url={turn.url}" if turn.url else f"--identity={identity}"]
    words += [f"--config={turn.config}"] if Path(turn.config).exists() else []
    if turn.profile:
        words += [f"--profiles={turn.profile}"]
    else:
        words += [f"--agent={turn.agent}", "--", *turn.args]
    environment = os.environ | {STORE_VARIABLE: store}  # it may hold a password
    return subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, **streams)


def _grant(records: LocalRecords, turn: TurnRecord) -> None:
    earlier = records.grants.get(turn.job_id)
    holds = earlier and (earlier.terms, earlier.agent) == (turn.terms, turn.agent)
    calls = earlier.calls if earlier and holds else []
    grant = Grant(
        job_id=turn.job_id,
        identity=turn.identity,
        title=turn.title,
        terms=turn.terms,
        url=turn.url,
        agent=turn.agent,
        calls=calls + [call for call in turn.denied if call not in calls],
    )
    records.grants.put(turn.job_id, grant)

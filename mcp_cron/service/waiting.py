"""Saying what an event waits for, when no consumer that is there can take it just now."""

from collections.abc import Iterable, Sequence

from mcp_cron.core.capabilities import DEFAULT_PROFILE, is_particular, is_reminder, needed_for
from mcp_cron.core.reasons import Reason, because
from mcp_cron.core.records import Event, Turn
from mcp_cron.service.presence import Consumer, untaken
from mcp_cron.service.replies import RunView
from mcp_cron.service.troubles import Trouble


def waiting_reason(
    event: Event, consumers: Sequence[Consumer], troubles: Iterable[Trouble]
) -> Reason | None:
    """It is not stored, since consumers come and go."""
    turn, is_left = event.turn, bool(untaken([event], consumers))
    is_for_a_runner = event.durable and turn.deliver in ("any", "background")
    if is_for_a_runner and not is_reminder(turn):
        for trouble in troubles:
            if _holds_back(trouble, turn):
                return because("outage" if trouble.code == "outage" else "ceiling", trouble.message)
    if is_left and is_particular(turn):
        return because("no_consumer", needed_for(turn))
    if is_left and is_for_a_runner and any(consumer.caller.runner for consumer in consumers):
        return because("no_consumer", "a runner with a default profile")
    return None


def _holds_back(trouble: Trouble, turn: Turn) -> bool:
    is_its_profile = trouble.subject == (turn.profile or DEFAULT_PROFILE)
    return trouble.code == "turn_limit" or (
        trouble.code in ("outage", "cost_limit") and is_its_profile
    )


def explain_waiting(runs: Iterable[RunView], reasons: dict[str, Reason]) -> None:
    for run in runs:
        if not run["reason"] and (reason := reasons.get(run["event_id"])):
            run["reason"], run["reason_code"] = str(reason), reason.code

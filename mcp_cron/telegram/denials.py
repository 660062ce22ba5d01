"""A turn's denied calls in words, for its notice and again when a button is pressed."""

from mcp_cron.permissions.grants import Allowance, show_call, visible
from mcp_cron.permissions.records import TurnRecord
from mcp_cron.runner.approving import proposal_for, why_not
from mcp_cron.telegram.layout import Denial


def denial_of(turn: TurnRecord) -> Denial:
    """Word what the turn was denied, and the rule that is proposed for it."""
    proposed = proposal_for(turn)
    return Denial(
        folder=visible(turn.folder),
        calls=tuple(map(show_call, turn.denied)),
        obstacle=why_not(turn, Allowance(calls=tuple(turn.denied))),
        rule=tuple(proposed.in_words()),
        warning=(Allowance(turn.rules) | proposed).warning(),
    )

"""Notices that did not arrive."""

from collections.abc import Iterator

from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.problems.problem import Problem
from mcp_cron.problems.situation import Situation
from mcp_cron.text import counted

CHECK_THE_ADDRESS = (
    "Check that channel or --notify URL. For an Apprise URL, `apprise -vv -b test URL` says more."
)


def diagnose(situation: Situation) -> Iterator[Problem]:
    """A warning for each cause. It has no notice of its own, which could not arrive either."""
    runs_by_error: dict[str, list[str | None]] = {}
    for notice in sorted(situation.agenda.notices.values(), key=lambda notice: notice.created_tick):
        for error in notice.errors:
            runs_by_error.setdefault(error, []).append(notice.run_id)
    reader = situation.reader
    for error, run_ids in runs_by_error.items():
        remedy = CHECK_THE_ADDRESS
        if latest := run_ids[-1]:
            remedy += f" The latest: {reader.command('runs', latest[:SHORT_ID])}"
        yield Problem(
            "undelivered",
            error,
            "warning",
            f"{counted(len(run_ids), 'notice')} did not arrive. {error}",
            reader.remedy(remedy, "Check that channel. The unread results can be read in a chat."),
            topic="notices",
        )

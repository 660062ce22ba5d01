"""A cron schedule in English, and the warnings that go with one."""

import re
from functools import lru_cache

from mcp_cron.timing.clock_changes import to_datetime
from mcp_cron.timing.cron.days import LAST
from mcp_cron.timing.cron.syntax import Fields
from mcp_cron.timing.times import format_date
from mcp_cron.timing.words import WEEKDAYS

_ORDINALS = ("first", "second", "third", "fourth", "fifth")


@lru_cache(maxsize=4096)
def describe(fields: Fields, timezone: str) -> str:
    from cronsim.explain import explain

    minute, hour, day, month, weekday = fields.plain
    # cronsim joins the two day fields with "and", and takes an L in a list for a number.
    numbered = ",".join(term for term in day.split(",") if term not in ("*", "L"))
    choices = [f"{numbered} {month} *"] if numbered else []
    choices += [f"L {month} *"] if "L" in day else []
    choices += [f"* {month} {weekday}"] if weekday != "*" or not choices else []
    phrases = [explain(f"{minute} {hour} {choices[0]}")]
    phrases += [explain(f"* * {days}").removeprefix("Every minute ") for days in choices[1:]]
    return f"{' or '.join(phrases)} ({timezone})"


def day_fields_warning(fields: Fields) -> str | None:
    minute, hour, day, month, weekday = fields.plain
    if "*" in (day, weekday):
        return None
    warning = (
        "Both day fields are set, so it runs on every day that matches either one, "
        "not only on days that match both."
    )
    nth = _week_of_month(fields)
    if nth is None or not re.fullmatch("[0-7]", weekday):
        return f"{warning} To use only one, set the other to *; 1#1 is a month's first Monday."
    ordinal, suffix = ("last", "L") if nth == LAST else (_ORDINALS[nth - 1], f"#{nth}")
    return (
        f"{warning} For only the {ordinal} {WEEKDAYS[int(weekday) % 7]} of the month, "
        f"use '{minute} {hour} * {month} {weekday}{suffix}'."
    )


def gap_warning(timezone: str, skipped: int, resumes: int) -> str:
    """`skipped` is the first matching wall time in a gap, and `resumes` the one that ends it."""
    return (
        f"On {format_date(to_datetime(skipped))} the clocks in {timezone} go forward and skip "
        f"{to_datetime(skipped):%H:%M}; it runs once, at {to_datetime(resumes):%H:%M}, instead."
    )


def repeat_warning(timezone: str, repeated: int, *, both_passes: bool) -> str:
    """`repeated` is the first matching wall time that the clocks show twice."""
    outcome = (
        "it runs both times. Set `repeated_time` to first to run only once"
        if both_passes
        else "it runs only the first time"
    )
    return (
        f"On {format_date(to_datetime(repeated))} the clocks in {timezone} go back and repeat "
        f"{to_datetime(repeated):%H:%M}; {outcome}."
    )


def _week_of_month(fields: Fields) -> int | None:
    """Which week the days of the month spell out, as `8-14` does the second."""
    days = sorted(rule.day for rule in fields.day_rules if rule.day)
    for nth in range(1, 6):
        if days == list(range(7 * nth - 6, min(7 * nth, 31) + 1)):
            return nth
    return LAST if days == list(range(25, 32)) else None

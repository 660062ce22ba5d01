"""Times in a call's arguments, and refusals that tell the caller what time it is."""

from datetime import datetime

from mcp_cron.errors import CronError
from mcp_cron.timing.times import format_local, format_utc, parse_time

LAST_YEAR = 8000


def time_argument(text: str, zone: str | None, argument: str, now: datetime) -> datetime:
    try:
        if (moment := parse_time(text, zone, argument)).year > LAST_YEAR:
            raise CronError(
                "invalid_argument", f"`{argument}` must be before the year {LAST_YEAR}."
            )
    except CronError as error:
        # A model may not know today's date.
        message = f"{error.message} {_the_time(now, zone)}"
        raise CronError(error.code, message, mend=error.mend) from None
    return moment


def in_the_past(
    what: str, moment: datetime, zone: str | None, now: datetime, **mend: object
) -> CronError:
    return CronError(
        "in_the_past",
        f"{what}, {format_local(moment, zone or 'UTC')}, has passed. "
        f"{_the_time(now, zone)} Choose a later time.",
        mend=mend,
    )


def describe_once(slot: datetime, zone: str | None) -> str:
    return f"Once, on {format_local(slot, zone or 'UTC')}"


def _the_time(now: datetime, zone: str | None) -> str:
    return f"It is now {format_local(now, zone or 'UTC')} ({format_utc(now)})."

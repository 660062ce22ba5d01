"""What recurrence rules cost, from a tool call to its answer, in milliseconds."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from statistics import median

from benchmarks.gauges import median_ms, new_folder
from benchmarks.ours import PROMPT, serve

THIS_YEAR = datetime.now(UTC).year
EVERY_DAY = "BYDAY=MO,TU,WE,TH,FR,SA,SU"
# Rules that match never, seldom or very often.
HARD_RULES = (
    "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30",
    "FREQ=WEEKLY;BYDAY=MO,TU;BYSETPOS=3",
    "FREQ=DAILY;INTERVAL=7;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO",
    "FREQ=YEARLY;BYWEEKNO=53;BYDAY=SU;COUNT=30",
    f"FREQ=YEARLY;{EVERY_DAY};BYSETPOS=366",
    "FREQ=SECONDLY;INTERVAL=7;BYHOUR=3;BYMINUTE=5",
    "FREQ=MINUTELY;COUNT=1000000",
)


def _schedule(server, rule, start):
    """In memory, so that the disk has no part in it."""
    given = {"rrule": rule, "at": start, "timezone": "Europe/Berlin"}
    server.tool("schedule_timer", prompt=PROMPT, durable=False, **given)


def slowest_rule():
    """A rule's first use, since its days are then cached. A refusal is an answer too."""

    def answer(server, rule):
        with suppress(RuntimeError):
            _schedule(server, rule, f"{THIS_YEAR + 1}-01-05 09:00")

    taken = {rule: [] for rule in HARD_RULES}
    for _ in range(3):
        with serve(new_folder()) as server:
            for rule, times in taken.items():
                times.append(median_ms(lambda rule=rule, server=server: answer(server, rule), 1))
    return max(map(median, taken.values()))


def old_against_new():
    """A rule that began ten years ago against this year's, in turns. No two starts are the same."""
    minutes = count()

    def began_in(year):
        start = f"{year}-01-01 00:{next(minutes):02}"
        return median_ms(lambda: _schedule(server, "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH", start), 1)

    with serve(new_folder()) as server:
        return median(began_in(THIS_YEAR - 10) / began_in(THIS_YEAR) for _ in range(30))

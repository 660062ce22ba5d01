"""Whatever the text, a reader of times gives a value or a short refusal."""

from datetime import UTC, datetime
from random import Random

import pytest

from mcp_cron import CronError
from mcp_cron.timing.cron.schedule import cron_schedule
from mcp_cron.timing.durations import parse_duration
from mcp_cron.timing.times import format_local, parse_time
from mcp_cron.timing.zones import zone_named

PIECES = [*"0123456789*?,-/#:.+ LlTZPMhms@\0\n\ud800\u00b2\u0665\u0130", "9" * 150, "9999", "0001"]


def use_cron(text):
    schedule = cron_schedule(text, "America/New_York")
    now = datetime(2027, 1, 1, tzinfo=UTC)
    return schedule.after(now), schedule.describe(), schedule.warnings(now), schedule.shortest_gap()


def use_time(text):
    return format_local(parse_time(text, "Pacific/Kiritimati"), "Pacific/Pago_Pago")


READERS = {
    use_cron: ["*/5 9-17 1,L jan-jun 5#2", "0 0 29 2 *", "1 2 3 4 L5", "@daily"],
    use_time: ["9998-12-31T23:59:59.5-12:00", "Mon 1 March 2027 9pm", "01/02/2027 09:00"],
    parse_duration: ["1h30m", "P1DT2.5H", "2 months", "45"],
    zone_named: ["Europe/Berlin", "UTC+05:30", "EST"],
}


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 2) :]
    return text


def refusal_of(read, text):
    try:
        read(text)
    except CronError as refusal:
        return refusal.message
    return None


@pytest.mark.parametrize("read", READERS)
def test_damaged_text_gives_a_value_or_a_printable_refusal(read):
    rng = Random(0)
    refusals = [refusal_of(read, mutated(rng.choice(READERS[read]), rng)) for _ in range(500)]
    assert None in refusals
    assert all(text.isprintable() and len(text) < 600 for text in filter(None, refusals))


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("piece", ["9", " ", "1h", "*,"])
def test_a_megabyte_gets_a_short_refusal(read, piece):
    assert len(refusal_of(read, piece * 2**20)) < 600

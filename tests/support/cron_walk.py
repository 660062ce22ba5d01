"""Cron by brute force: look at the clock every minute. It shares no code with the product."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import timedelta

MINUTE = timedelta(minutes=1)


@dataclass
class Expression:
    """An expression's text, and the sets that it was written from. An unset day field is None."""

    text: str
    minutes: set
    hours: set
    days: set | None
    months: set
    weekdays: set | None

    def matches(self, wall):
        return wall.minute in self.minutes and wall.hour in self.hours and self.matches_day(wall)

    def matches_day(self, day):
        length, weekday = monthrange(day.year, day.month)[1], day.isoweekday() % 7
        as_date = {day.day, "L"} if day.day == length else {day.day}
        as_weekday = {weekday, weekday or 7, f"{weekday}#{(day.day + 6) // 7}"}
        if day.day + 7 > length:
            as_weekday |= {f"{weekday}L", f"L{weekday}"}
        unset = self.days is None and self.weekdays is None
        either = as_date & (self.days or set()) or as_weekday & (self.weekdays or set())
        return day.month in self.months and bool(unset or either)


def random_expression(rng, near_hour=0, every_day=False):
    """An expression that does fire, more often than not in or next to `near_hour`."""
    near = [(near_hour + step) % 24 for step in (-1, 0, 1)]
    fields = [
        _field(rng, 0, 59, star=0.15),
        _field(rng, 0, 23, star=0.2, extra=near, extra_chance=0.6),
        _field(rng, 1, 31, star=1 if every_day else 0.5, extra=["L"]),
        _field(rng, 1, 12, star=1 if every_day else 0.6),
        _field(rng, 0, 7, star=1 if every_day else 0.5, extra=_single_weekdays(rng)),
    ]
    (_, minutes), (_, hours), (day_text, days), (_, months), (weekday_text, weekdays) = fields
    if days <= {30, 31}:
        return random_expression(rng, near_hour, every_day)
    return Expression(
        " ".join(text for text, _ in fields),
        minutes,
        hours,
        None if day_text == "*" else days,
        months,
        None if weekday_text == "*" else weekdays,
    )


def walk(expression, zone, after, until, repeated_time):
    """The slots in (after, until], where the zone's offsets are whole minutes."""
    hourly = len(expression.hours) == 24
    moment = after.replace(second=0, microsecond=0)
    previous = moment.astimezone(zone).replace(tzinfo=None)
    slots = []
    while (moment := moment + MINUTE) <= until:
        wall = moment.astimezone(zone).replace(tzinfo=None)
        due = expression.matches(wall) and (hourly or repeated_time == "both" or not wall.fold)
        skipped = (previous + MINUTE * n for n in range(1, (wall - previous) // MINUTE))
        if due or (not hourly and any(map(expression.matches, skipped))):
            slots.append(moment)
        previous = wall
    return slots


def _single_weekdays(rng):
    weekday = rng.randrange(7)
    return [f"{weekday}#{rng.randint(1, 5)}", f"{weekday}L", f"L{weekday}"]


def _field(rng, low, high, star, extra=(), extra_chance=0.3):
    if rng.random() < star:
        return "*", set(range(low, high + 1))
    texts, values = [], set()
    for _ in range(rng.randint(1, 3)):
        first = rng.randint(low, high)
        last, step = rng.randint(first, high), rng.randint(1, high // 2)
        text, covered = rng.choice(
            [
                (first, [first]),
                (f"{first}-{last}", range(first, last + 1)),
                (f"{first}-{last}/{step}", range(first, last + 1, step)),
                (f"*/{step}", range(low, high + 1, step)),
            ]
        )
        if extra and rng.random() < extra_chance:
            text = rng.choice(extra)
            covered = [text]
        texts.append(str(text))
        values.update(covered)
    return ",".join(texts), values

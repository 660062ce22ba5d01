"""Calendars of public holidays, from the `holidays` package.

That takes a while to import, so it is imported on use.
"""

import warnings
from collections import Counter
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mcp_cron.errors import CronError
from mcp_cron.text import quoted
from mcp_cron.timing.times import format_date

if TYPE_CHECKING:
    from holidays import HolidayBase


class Holidays(NamedTuple):
    """The holidays of some calendars, less those that are working days after all."""

    calendars: tuple[str, ...]
    worked: tuple[date, ...] = ()

    def in_year(self, year: int) -> set[date]:
        days = {day for code in self.calendars for day in holidays_in(code, year)}
        return days.difference(self.worked)


@lru_cache(maxsize=256)
def calendar_named(code: str) -> str:
    """The code of a country, a part of one (`DE-BY`) or a market, in the package's spelling."""
    place, dash, part = code.partition("-")
    place = place.upper()
    if (whole := _calendar(place)) is None:
        raise CronError(
            "invalid_argument",
            f"`skip` knows no holidays of {quoted(code)}. Give a country's ISO code, alone or with "
            "that of a region, or a market: holidays:US, holidays:DE-BY, holidays:NYSE.",
        )
    if not dash:
        return place
    for known in (*whole.subdivisions, *whole.subdivisions_aliases):
        if known.casefold() == part.casefold():
            return f"{place}-{whole.subdivisions_aliases.get(known, known)}"
    regions = ", ".join(whole.subdivisions) or "none"
    raise CronError(
        "invalid_argument", f"`skip` knows no region {quoted(part)}. {place} has: {regions}."
    )


@lru_cache(maxsize=4096)
def holidays_in(code: str, year: int) -> frozenset[date]:
    """A calendar's holidays in a year, with days off in lieu. `code` is from `calendar_named`."""
    place, _, part = code.partition("-")
    return frozenset(_calendar(place, part or None, year) or ())


@lru_cache(maxsize=256)
def why_region_is_needed(code: str, year: int) -> str | None:
    """Say so if most of a country's regions keep a holiday that its own calendar lacks."""
    country = None if "-" in code else _calendar(code)
    if country is None or not country.subdivisions:
        return None
    regions, national = country.subdivisions, holidays_in(code, year)
    regional = Counter(
        day for region in regions for day in holidays_in(f"{code}-{region}", year) - national
    )
    usual = sorted(day for day, count in regional.items() if count > len(regions) * 2 / 3)
    if not usual:
        return None
    return (
        f"holidays:{code} has only the days that the whole country keeps, so it lacks "
        f"{format_date(usual[0])}, which most regions keep. Name your region, as in "
        f"holidays:{code}-{regions[0]}. {code} has: {', '.join(regions)}."
    )


def _calendar(place: str, part: str | None = None, year: int | None = None) -> "HolidayBase | None":
    import holidays
    from holidays.registry import COUNTRIES, FINANCIAL

    # It warns of years that it has no data for, and a search ahead may ask about those.
    warnings.filterwarnings("ignore", category=UserWarning, module="holidays")
    # Each entry is a class's name, then its codes.
    if any(place in entry[1:] for entry in COUNTRIES.values()):
        return holidays.country_holidays(place, subdiv=part, years=year)
    if any(place in entry[1:] for entry in FINANCIAL.values()):
        return holidays.financial_holidays(place, subdiv=part, years=year)
    return None

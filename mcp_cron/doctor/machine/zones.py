"""Whether the time zone data can be read, and is recent."""

from collections.abc import Iterator

from mcp_cron.doctor.examination import Machine, finding
from mcp_cron.problems.problem import Problem
from mcp_cron.timing.zones import ZONE_DATA, zone_named

REMEDY = "Install the latest `tzdata` package: `uv tool upgrade mcp-cron` or the like."


def diagnose(machine: Machine) -> Iterator[Problem]:
    """One finding, on the data that this installation uses."""
    try:
        zone_named("Europe/Berlin")
    except (OSError, ValueError) as error:
        yield finding("zones", "problem", f"The time zone data cannot be read: {error}.", REMEDY)
        return
    if int(ZONE_DATA[:4]) < machine.situation.now.year - 1:
        message = f"The time zone data, {ZONE_DATA}, is over a year old, and clock rules change."
        yield finding("zones", "warning", message, REMEDY)
    else:
        yield finding("zones", "ok", f"Time zone data {ZONE_DATA}.")

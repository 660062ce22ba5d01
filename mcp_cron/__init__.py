"""A durable alarm clock for agents."""

from typing import TYPE_CHECKING

from mcp_cron.errors import CronError

__all__ = ["CronError", "next_runs"]

if TYPE_CHECKING:
    from mcp_cron.timing.cron.schedule import next_runs
else:

    def __getattr__(name: str) -> object:
        # Every command imports this package, and few of them need the calendar.
        if name == "next_runs":
            from mcp_cron.timing.cron.schedule import next_runs

            return next_runs
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

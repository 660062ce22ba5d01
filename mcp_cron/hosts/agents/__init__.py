"""Running a turn headless: `Agent` starts it, and a `Reader` tells what it did."""

from typing import Any

from mcp_cron.hosts.agents.agent import Agent, Launch, Login, TurnOptions
from mcp_cron.hosts.agents.reader import Reader
from mcp_cron.hosts.agents.report import Outage, Report, Verdict

__all__ = ["Agent", "Launch", "Login", "Outage", "Reader", "Report", "TurnOptions", "Verdict"]


def __getattr__(name: str) -> Any:
    """`AGENTS` has moved to `registry`, which imports this package."""
    if name != "AGENTS":
        raise AttributeError(name)
    from mcp_cron.hosts.registry import AGENTS

    return AGENTS

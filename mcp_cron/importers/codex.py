"""A Codex automation: `automations/NAME/automation.toml`."""

import re
import tomllib
from pathlib import PurePath
from typing import Any

from mcp_cron.errors import CronError
from mcp_cron.importers import turn
from mcp_cron.importers.foreign import (
    Extras,
    Milliseconds,
    SnakeCaseModel,
    folder,
    moment,
    take_timer,
    unique_name,
)
from mcp_cron.importers.reading import Reading
from mcp_cron.text import quoted
from mcp_cron.timing.times import format_utc

SIGN = re.compile(r"""^[ \t]*(rrule\s*=\s*["']|cwds\s*=\s*\[)""", re.MULTILINE)
START = re.compile(r"DTSTART(?:;TZID=([^:]+))?:(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(Z?)\s+")
MINUTELY = re.compile(r"(?:RRULE:)?FREQ=MINUTELY(?:;INTERVAL=(\d{1,9}))?;?", re.IGNORECASE)


class Automation(SnakeCaseModel):
    name: str | None = None
    prompt: str
    rrule: str
    status: str = "ACTIVE"
    cwds: list[str] = []  # noqa: RUF012
    created_at: Milliseconds | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    execution_environment: str | None = None
    local_environment_config_path: str | None = None
    target_thread_id: str | None = None
    notification_policy: str | None = None


def read(text: str, reading: Reading) -> None:
    try:
        automation = Automation.parse(tomllib.loads(re.sub(r"\r\n?", "\n", text)))
    except (ValueError, RecursionError) as error:
        raise CronError("invalid_argument", f"The file is not valid TOML: {error}.") from None
    status = automation.status.strip().upper()
    if status == "DELETED":
        reading.leave_out(automation.name or automation.prompt, "was deleted")
        return
    extras = Extras(enabled=status == "ACTIVE", options=_options(automation, reading))
    given = {"prompt": automation.prompt} | _schedule(automation, reading)
    # Codex runs it once in each folder. `~` stands for no project.
    folders = list(dict.fromkeys(automation.cwds)) or ["~"]
    if len(folders) > 1:
        reading.warn(f"It runs in {len(folders):,} folders, and becomes a job for each.")
    for cwd in folders:
        name = automation.name
        if name and len(folders) > 1:
            name = f"{name} ({PurePath(cwd).name})"
        workspace = None if cwd.strip() == "~" else folder(cwd)
        here = {"name": unique_name(name, reading.names), "workspace": workspace}
        take_timer(reading, given | here, extras)


def _schedule(automation: Automation, reading: Reading) -> dict[str, Any]:
    """A rule is in local time, and counts from when the automation was made."""
    rule, created = automation.rrule.strip(), automation.created_at
    at = None if created is None else format_utc(moment(created).replace(second=0, microsecond=0))
    zone = None
    if start := START.match(rule):
        rule, zone = rule[start.end() :], "UTC" if start[8] else start[1]
        at = "{}-{}-{} {}:{}:{}".format(*start.groups()[1:7])
    if minutely := MINUTELY.fullmatch(rule):
        return {"every": f"{minutely[1] or 1}m"}
    return {"rrule": rule, "at": at, "timezone": zone or reading.default_zone()}


def _options(automation: Automation, reading: Reading) -> turn.TurnOptions:
    options = turn.model(reading, automation.model)
    if automation.execution_environment == "worktree":
        reading.warn(
            "It ran in a git worktree. Here it runs in the folder itself, unless you give it a "
            "profile that has worktree = true."
        )
    if automation.target_thread_id:
        reading.warn("It continued one Codex thread. Here each run starts afresh.")
    if automation.notification_policy == "failed_runs_only":
        options["notify_on"] = "failures"
    elif policy := automation.notification_policy:
        reading.warn(f"The notification_policy {quoted(policy)} is not carried over.")
    turn.warn_of_lost(
        reading,
        reasoning_effort=automation.reasoning_effort,
        local_environment_config_path=automation.local_environment_config_path,
    )
    return options

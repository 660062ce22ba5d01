"""A Codex automation: `automations/NAME/automation.toml`."""

import re
import tomllib
from pathlib import PurePath
from typing import Any

from mcp_cron.agenda.limits import MEMORY_BYTES
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.importers import foreign
from mcp_cron.importers.foreign import (
    Extras,
    Milliseconds,
    SnakeCaseModel,
    folder,
    moment,
    take_timer,
    unique_name,
    why_guarded,
)
from mcp_cron.importers.reading import Reading
from mcp_cron.text import cut, quoted
from mcp_cron.timing.times import format_utc
from mcp_cron.typed_toml import LONG_KEY

SIGN = re.compile(r"""^[ \t]*(rrule\s*=\s*["']|cwds\s*=\s*\[)""", re.MULTILINE)
START = re.compile(r"DTSTART(?:;TZID=([^:]+))?:(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(Z?)\s+")
MINUTELY = re.compile(
    r"(?:RRULE:)?FREQ=MINUTELY(?:;INTERVAL=([1-9]\d{0,8}))?((?:;BY(?:DAY|HOUR)=[\w,]+)*);?",
    re.IGNORECASE,
)
MOST_SECONDS = 10**11  # as milliseconds, 1973; as seconds, the year 5138
BOOKKEEPING = {"version", "id", "kind", "updated_at"}


class Automation(SnakeCaseModel):
    """The settings of the file that are carried over or warned of."""

    name: str | None = None
    prompt: str
    rrule: str
    status: str = "ACTIVE"
    cwds: list[str] = []  # noqa: RUF012
    created_at: Milliseconds | None = None
    model: str | None = None
    execution_environment: str | None = None
    target_thread_id: str | None = None
    notification_policy: str | None = None


def read(text: str, reading: Reading) -> None:
    """Add the automation to the import, as one job for each of its folders."""
    refuse_if(LONG_KEY.search(text), "The file has a key of over 20 parts.")
    try:
        raw = tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        raise CronError("invalid_argument", f"The file is not valid TOML: {error}.") from None
    automation = Automation.parse(raw)
    reading.identify("codex", raw.get("id"), automation.created_at)
    status = automation.status.strip().upper()
    if reason := "was deleted" if status == "DELETED" else why_guarded(reading, raw):
        reading.leave_out(automation.name or automation.prompt, reason)
        return
    unknown = sorted(raw.keys() - Automation.model_fields.keys() - BOOKKEEPING)
    foreign.warn_of_lost(reading, **{key: raw[key] for key in unknown})
    extras = Extras(
        enabled=status == "ACTIVE", options=_options(automation, reading), memory=_memory(reading)
    )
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


def _memory(reading: Reading) -> str | None:
    """The notes that the automation's runs have kept beside it."""
    file = reading.file.with_name("memory.md") if reading.file else None
    if file is None or not file.is_file():
        return None
    try:
        with file.open("rb") as stream:
            content = stream.read(MEMORY_BYTES + 1)
    except OSError as error:
        raise CronError("invalid_argument", f"Cannot read memory.md: {error.strerror}.") from None
    if len(content) > MEMORY_BYTES:
        reading.warn("Only the first 16 KiB of its memory.md are carried over.")
    return cut(content.decode(errors="replace"), MEMORY_BYTES).strip() or None


def _schedule(automation: Automation, reading: Reading) -> dict[str, Any]:
    """The arguments of `schedule_timer` that say when it runs.

    A rule is in local time, and counts from when the automation was made.
    """
    rule, at, zone = automation.rrule.strip(), None, None
    if (created := automation.created_at) is not None:
        milliseconds = created * 1000 if created < MOST_SECONDS else created
        at = format_utc(moment(milliseconds).replace(second=0, microsecond=0))
    if start := START.match(rule):
        rule, zone = rule[start.end() :], "UTC" if start[8] else start[1]
        at = "{}-{}-{} {}:{}:{}".format(*start.groups()[1:7])
    if minutely := MINUTELY.fullmatch(rule):  # which a rule here cannot be
        minutes, days_and_hours = int(minutely[1] or 1), minutely[2]
        if not days_and_hours:
            return {"every": f"{minutes}m"}
        if 60 % minutes == 0:
            each_hour = ",".join(map(str, range(0, 60, minutes)))
            rule = f"FREQ=HOURLY;BYMINUTE={each_hour}{days_and_hours}"
    return {"rrule": rule, "at": at, "timezone": zone or reading.default_zone()}


def _options(automation: Automation, reading: Reading) -> foreign.OptionValues:
    options = foreign.model(reading, automation.model)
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
    return options

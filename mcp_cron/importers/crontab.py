"""A crontab, as crontab(5) gives it. A line holds a prompt, or a command that starts an agent."""

import re
from pathlib import PurePosixPath

from mcp_cron.errors import CronError
from mcp_cron.importers import foreign
from mcp_cron.importers.commands import COMMAND, PROSE, AgentCall, agent_call, is_command
from mcp_cron.importers.foreign import Extras, take_cron
from mcp_cron.importers.reading import Reading
from mcp_cron.text import quoted
from mcp_cron.timing.cron.syntax import parse_cron
from mcp_cron.timing.zones import zone_named

VARIABLE = re.compile(r"""(["']?)(?P<name>[^\s=@*"'0-9][^\s="']*)\1\s*=\s*(?P<value>.*)""")
PERCENTAGE = re.compile(r"\d ?%(?!\w)")
# A backslash hides the next character, even another backslash.
PERCENT = re.compile(rf"\\.|{PERCENTAGE.pattern}|%")
IN_A_PROMPT = {r"\%": "%", "%": "\n"}
UNSET = ("*", "?")
WEEKDAY = r"([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))"
SEVERAL_WEEKDAYS = re.compile(rf"[*?](/\d+)?|{WEEKDAY}([-,/#]{WEEKDAY})+")
IS_A_COMMAND = (
    "is a shell command, and no shell runs here. Leave it with cron or, if it is a prompt, begin "
    "it with a capitalised word"
)
USERS = ("root", "nobody", "www-data")


def read(text: str, reading: Reading, *, user_column: bool = False) -> None:
    """Add a job for each line to the import. A system crontab has a `user_column`."""
    zone = None
    for number, line in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text)), 1):
        if not line or line.startswith("#"):
            continue
        with reading.at("line", number):
            if variable := VARIABLE.fullmatch(line):
                zone = _zone_after(variable, zone, reading)
            else:
                cron, command = _job(line, user_column)
                if user_column:
                    reading.warn("The user is dropped: the job runs as whoever starts the runner.")
                _take({"cron": cron, "timezone": zone}, command, reading)


def _take(schedule: dict[str, str | None], command: str, reading: Reading) -> None:
    if PERCENTAGE.search(command):
        reading.warn("Its % is kept, since it follows a number. cron would cut the line there.")
    text = PERCENT.sub(lambda found: IN_A_PROMPT.get(found[0], found[0]), command)
    first, rest = (*text.split(maxsplit=1), "", "")[:2]
    has_user = first in USERS or (
        first.islower()
        and not COMMAND.match(text)
        and COMMAND.match(rest)
        and not PROSE.match(text)
    )
    about_user = f"If {quoted(first)} is a user column, give --format system-crontab"
    if call := agent_call(text):
        _take_call(schedule, call, reading)
    elif has_user and is_command(rest):
        reading.leave_out(text, f"{IS_A_COMMAND}. {about_user}")
    elif is_command(text):
        reading.leave_out(text, IS_A_COMMAND)
    else:
        if has_user:
            reading.warn(f"{about_user}.")
        take_cron(reading, schedule | {"prompt": text})


def _take_call(schedule: dict[str, str | None], call: AgentCall, reading: Reading) -> None:
    if reason := foreign.why_without_tools(reading, call.tool_lists):
        reading.leave_out(call.prompt, reason)
        return
    foreign.warn_of_lost(reading, **dict.fromkeys(call.other_settings, True))
    options = foreign.profile(reading, call.agent) | foreign.model(reading, call.model)
    folder = call.folder
    if folder and not folder.startswith("~"):  # cron starts in the home folder
        folder = str(PurePosixPath("~", folder))
    given = {"prompt": call.prompt, "workspace": folder and foreign.folder(folder)}
    take_cron(reading, schedule | given, Extras(options=options))


def is_other_settings(text: str) -> bool:
    """Whether a file with no jobs is rather TOML or the like. Cron's variables are in capitals."""
    variables = (VARIABLE.fullmatch(line.strip()) for line in text.splitlines())
    return any(found and not found["name"].isupper() for found in variables)


def _zone_after(variable: re.Match[str], zone: str | None, reading: Reading) -> str | None:
    if variable["name"] == "CRON_TZ":
        name = variable["value"].strip("\"' ")
        return zone_named(name).key if name else None
    if variable["name"].upper() in ("TZ", "CRON_TZ"):
        reading.warn(f"{variable['name']} is ignored. Only CRON_TZ sets the zone of a schedule.")
    elif variable["value"].strip("\"' "):
        reading.warn(f"The variable {quoted(variable['name'])} is ignored.")
    return zone


def _job(line: str, user_column: bool) -> tuple[str, str]:
    count = 1 if line.startswith("@") else 5
    words = line.split(maxsplit=count + user_column)
    cron = " ".join(words[:count])
    if cron.lower() == "@reboot":
        raise CronError("invalid_cron", "@reboot is not a time, so it cannot be scheduled here.")
    parse_cron(cron)
    if count == 5:
        _check_days(day=words[2], weekday=words[4])
    if len(words) <= count + user_column:
        wanted = "a user and a prompt" if user_column else "a prompt"
        raise CronError("invalid_argument", f"The schedule needs {wanted} after it.")
    if count == 5:
        _check_five_fields(line.split(maxsplit=6)[:6])
    return cron, words[-1]


def _check_five_fields(fields: list[str]) -> None:
    """Refuse a schedule that begins with seconds, as some other schedulers' do."""
    # A prompt may begin with a number or a day too, so one alone needs more evidence.
    has_time_of_day = fields[0] == "0" and fields[2].isdigit() and fields[3] in UNSET
    is_one_weekday = has_time_of_day and re.fullmatch(WEEKDAY, fields[5])
    if is_one_weekday or SEVERAL_WEEKDAYS.fullmatch(fields[5]):
        raise CronError(
            "invalid_cron",
            f"{quoted(' '.join(fields))} has six fields, and cron has five. If the first is for "
            "seconds, remove it.",
        )


def _check_days(day: str, weekday: str) -> None:
    if day not in UNSET and weekday not in UNSET and "*" in (day[0], weekday[0]):
        raise CronError(
            "invalid_cron",
            f"Because a day field begins with *, cron runs this only on days that match both "
            f"{quoted(day)} AND {quoted(weekday)}. Here it would run when either one OR the other "
            "matches. Make one of them a bare *.",
        )

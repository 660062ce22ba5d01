"""One of Claude's scheduled tasks: `scheduled-tasks/NAME/SKILL.md`."""

from mcp_cron.errors import CronError, refuse_if
from mcp_cron.importers import foreign
from mcp_cron.importers.foreign import Extras, take_cron, unique_name, why_guarded
from mcp_cron.importers.reading import Reading
from mcp_cron.jobfiles import front_matter

READ = ("name", "description", "schedule", "timezone", "model", "enabled")
NO_SCHEDULE = (
    "has no schedule, since Claude keeps that elsewhere. Add a line such as schedule: 0 9 * * 1-5 "
    "below its name, and import it again"
)


def read(text: str, reading: Reading) -> None:
    """Add the file's task to the import, or note why it is left out."""
    try:
        values, lines, prompt, _ = front_matter.parse(text)
    except front_matter.FormatError as error:
        raise CronError("invalid_argument", str(error)) from None
    refuse_if(
        values.keys() & {"cron", "at", "after", "every", "rrule", "follows", "job_id"}
        and "description" not in values,
        "This is a job's own file. Give it to `mcp-cron apply`.",
    )
    name = unique_name(values.get("name"), reading.names)
    reading.identify("claude-task", reading.file and str(reading.file.resolve()))
    # A nested value is None here, and counts as set.
    if reason := why_guarded(reading, {key: value != "" for key, value in values.items()}):
        reading.leave_out(name or prompt, reason)
        return
    key = "cron" if "cron" in values else "schedule"
    if values.get(key, "") is None:
        message = f"line {lines[key]}: {key} takes one cron expression, such as 0 9 * * 1-5."
        raise CronError("invalid_cron", message)
    if not (schedule := values.get(key)):
        reading.leave_out(name or prompt, NO_SCHEDULE)
        return
    foreign.warn_of_lost(reading, **dict.fromkeys(sorted(values.keys() - {key, *READ}), True))
    model = values.get("model")
    extras = Extras(
        enabled=(values.get("enabled") or "").lower() not in ("false", "no", "off"),
        options={} if model == "inherit" else foreign.model(reading, model),
    )
    given = {"name": name, "prompt": prompt, "cron": schedule, "timezone": values.get("timezone")}
    try:
        take_cron(reading, given, extras)
    except CronError as error:
        where = f"line {lines[key]}: " if error.code == "invalid_cron" else ""
        raise CronError(error.code, where + error.message) from None

"""The flat arguments that ask for a new job, and which kind of job they mean."""

from collections.abc import Mapping
from typing import Any

from mcp_cron.agenda.argument_values import Word
from mcp_cron.agenda.arguments import Options, ScheduleCron, ScheduleTimer, ScheduleTrigger
from mcp_cron.agenda.kinds import JobKind
from mcp_cron.errors import CronError, refuse_if

ScheduleRequest = ScheduleCron | ScheduleTimer | ScheduleTrigger


class TriggerWithOptions(ScheduleTrigger, Options):
    """A trigger with every option. The tool leaves some to `update_cron`, for a short schema."""

    timezone: Word | None = None


REQUESTS: tuple[type[ScheduleRequest], ...] = (ScheduleCron, ScheduleTimer, TriggerWithOptions)
ARGUMENTS = list(dict.fromkeys(name for request in REQUESTS for name in request.model_fields))
# Those that say when, with the zone last.
TIMING = sorted(
    (name for name in ARGUMENTS if name not in (*Options.model_fields, "prompt", "durable")),
    key=lambda name: name == "timezone",
)
KIND_OF: dict[str, JobKind] = {
    "cron": "cron",
    **dict.fromkeys(("at", "after", "every", "rrule"), "timer"),
    "path": "file",
    "follows": "job",
}


def request_for(given: Mapping[str, Any]) -> ScheduleRequest:
    """Check the arguments of a durable job of any kind. With `cron`, it recurs unless they say."""
    first = {KIND_OF[name]: name for name in reversed(KIND_OF) if name in given}
    if len(first) > 1:
        other, one = list(first.values())[:2]
        raise CronError("invalid_argument", f"`{one}` and `{other}` cannot go together.")
    refuse_if(
        not first and "source" not in given,
        f"Say when it is due, with one of {', '.join(KIND_OF)} or source: webhook.",
    )
    kind, name = next(iter(first.items()), ("webhook", "source"))
    implied: dict[JobKind, tuple[type[ScheduleRequest], dict[str, Any]]] = {
        "cron": (ScheduleCron, {"recurring": True}),
        "timer": (ScheduleTimer, {}),
    }
    model, defaults = implied.get(kind, (TriggerWithOptions, {"source": kind}))
    for stray in sorted(given.keys() & ARGUMENTS - model.model_fields.keys()):
        raise CronError("invalid_argument", f"`{stray}` does not go with `{name}`.")
    request = model.parse({"durable": True, **defaults, **given})
    refuse_if(not request.durable, "`durable` must be true: this job is kept in the store.")
    return request


def kind_and_arguments(request: ScheduleRequest) -> tuple[JobKind, dict[str, Any]]:
    """The kind of job that a request asks for, and the other arguments that it gives."""
    given = request.model_dump(exclude_none=True)
    kind: JobKind = given.pop("source", "cron" if isinstance(request, ScheduleCron) else "timer")
    refuse_if("follows" in given and kind != "job", '`follows` goes with source="job".')
    return kind, given

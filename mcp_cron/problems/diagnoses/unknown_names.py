"""Profiles, checks, channels and models that jobs name, and that nothing defines."""

from collections.abc import Iterator

from mcp_cron.agenda.caller import DEFAULT_CHANNEL, DEFAULT_PROFILE, Capabilities, find
from mcp_cron.agenda.records import Turn
from mcp_cron.problems.problem import Problem
from mcp_cron.problems.situation import Situation

REMEDY = "Define it in the runner's config.toml, or change the job."


def diagnose(situation: Situation) -> Iterator[Problem]:
    """A warning for each name, since a runner that is not running just now may have it."""
    if situation.known is None or situation.config_mistake:
        return
    jobs_by_name: dict[tuple[str, str, str], list[str]] = {}
    for job in situation.agenda.jobs.values():
        if names_something(job.turn):
            for unknown in _unknown(job.turn, situation.known):
                jobs_by_name.setdefault(unknown, []).append(job.id)
    for (what, name, text), job_ids in jobs_by_name.items():
        topic = "notices" if what == "channel" else "config"
        code = f"unknown_{what}"
        remedy = situation.reader.remedy(REMEDY, "The job can be changed in a chat.")
        yield Problem(code, name, "warning", text, remedy, topic=topic, job_ids=tuple(job_ids))


def names_something(turn: Turn) -> bool:
    """Whether there is a name in it to look up."""
    return bool(turn.profile or turn.model or turn.check or turn.channel)


def _unknown(turn: Turn, known: Capabilities) -> Iterator[tuple[str, str, str]]:
    """The kind of each unknown name, the name, and the sentence that says so."""
    named = (
        ("profile", turn.profile, known.profiles),
        ("check", turn.check, known.checks),
        ("channel", None if turn.channel == DEFAULT_CHANNEL else turn.channel, known.channels),
    )
    for what, name, items in named:
        if name and not find(items, name):
            others = ", ".join(item.name for item in items) or "none"
            yield what, name, f"No {what} named {name!r} is known. Known: {others}."
    profile = find(known.profiles, turn.profile or DEFAULT_PROFILE)
    if profile and not known.has_profile_for(turn):
        allowed = ", ".join(profile.models or ()) or "none"
        text = f"The profile {profile.name!r} allows only these models: {allowed}."
        yield "model", profile.name, text

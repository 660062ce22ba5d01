"""What holds a runner back: the words for what it notes, and the problems that those notes are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from mcp_cron.agenda.caller import DEFAULT_PROFILE, is_reminder
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import Event
from mcp_cron.problems.problem import Problem, Severity, sentence
from mcp_cron.problems.situation import Note, Situation
from mcp_cron.text import counted
from mcp_cron.timing.times import format_machine_time

DAY_SECONDS = 24 * 3600
FEWER_TURNS = "Pause a job that runs too often, or give the runner more --max-turns-per-day."


class Wording(NamedTuple):
    """What is said of every note of one code. A `{}` stands for the note's subject."""

    title: str | None
    remedy: str
    over: str | None = None
    severity: Severity = "warning"
    topic: str = "runner"
    is_ceiling: bool = False  # it is no news until work waits for it


WORDINGS = {
    "turn_limit": Wording("The daily limit of turns is reached", FEWER_TURNS, is_ceiling=True),
    "last_tenth": Wording(
        "The daily limit of turns is nearly reached", FEWER_TURNS, is_ceiling=True
    ),
    "cost_limit": Wording(
        "The profile {} has reached its cost limit",
        "Pause a job that costs too much, or raise max_cost_per_day.",
        is_ceiling=True,
    ),
    "outage": Wording(
        "The profile {} cannot work",
        "Wait, or remove the cause. A profile that you change is tried at once.",
        over="The profile {} works again",
    ),
    "config": Wording(
        "The configuration file has a mistake",
        "Correct the file. A runner then takes it up by itself.",
        severity="problem",
        topic="config",
    ),
    "stopped": Wording("The runner has stopped", "Check the command and the runner's PATH."),
    "store": Wording(
        "Jobs cannot run: the store cannot be used",
        "Remove that cause. The runner then goes on by itself.",
        over="The store works again",
        severity="problem",
        topic="store",
    ),
    "bot": Wording(
        "The channel {} cannot be answered from",
        "Until that is mended, answer at a terminal.",
        severity="problem",
        topic="notices",
    ),
    "heartbeat": Wording(None, "Check heartbeat_url in the configuration file."),
}


def diagnose(situation: Situation) -> Iterator[Problem]:
    """A problem for each note that still holds, and for a mistake that no runner has met."""
    notes = [note for note in situation.notes if note.code in WORDINGS]
    if situation.config_mistake and not any(note.code == "config" for note in notes):
        notes.append(Note(code="config", message=situation.config_mistake, until=float("inf")))
    # The last problem that holds a run up is its reason, and one of its own profile says most.
    for note in sorted(notes, key=lambda note: note.profiles is not None):
        held = [event for event in situation.agenda.events if _holds_back(note, event)]
        if note.until > situation.now.timestamp():
            yield problem_of(note, held)
        elif held and note.code == "outage":  # it is not over until a turn has worked
            yield replace(problem_of(note, held), event_ids=())


def problem_of(note: Note, held: Iterable[Event] = ()) -> Problem:
    """The problem that a note is, with the events that it holds back."""
    wording, held = WORDINGS[note.code], list(held)
    waiting = tuple(event.event_id for event in held if event.in_inbox)
    title = None if wording.is_ceiling and not waiting else wording.title
    return Problem(
        note.code,
        note.subject,
        wording.severity,
        note.message,
        wording.remedy,
        topic=wording.topic,
        job_ids=tuple(dict.fromkeys(event.job_id for event in held)),
        event_ids=waiting,
        reason=because("ceiling" if wording.is_ceiling else "outage", note.message),
        title=title and title.format(note.subject),
        over=wording.over and wording.over.format(note.subject),
    )


def _holds_back(note: Note, event: Event) -> bool:
    turn = event.turn
    if not event.durable or turn.deliver not in ("any", "background") or is_reminder(turn):
        return False
    has_profile = note.profiles is None or (turn.profile or DEFAULT_PROFILE) in note.profiles
    return has_profile and (note.job_ids is None or event.job_id in note.job_ids)


def turn_limit(most: int, until: float) -> Note:
    """The runner has started as many turns as a day allows."""
    text = (
        f"The limit of {counted(most, 'turn')} in 24 hours is reached (--max-turns-per-day). "
        f"Any further events wait until {format_machine_time(until)}."
    )
    return Note(code="turn_limit", message=text, until=until, profiles=None)


def last_tenth(most: int, until: float, job_ids: Iterable[str]) -> Note:
    """The day's last turns are kept from these jobs, which have had one."""
    text = (
        f"The last tenth of the limit of {counted(most, 'turn')} in 24 hours (--max-turns-per-day) "
        "is kept for jobs that have had no turn in that time. The others wait for them, or until "
        f"{format_machine_time(until)}."
    )
    held = tuple(sorted(job_ids))
    return Note(code="last_tenth", message=text, until=until, profiles=None, job_ids=held)


def cost_limit(profile: str, dollars: float, until: float) -> Note:
    """A profile has cost as much as a day allows."""
    text = (
        f"The profile {profile} has used its ${dollars:g} of 24 hours (max_cost_per_day). "
        f"Its jobs wait until {format_machine_time(until)}."
    )
    return Note(code="cost_limit", subject=profile, message=text, until=until, profiles=(profile,))


def outage(profile: str, cause: str, retry_at: float, until: float) -> Note:
    """A profile's agent cannot work."""
    text = f"{cause} Its jobs wait, and it is tried again at {format_machine_time(retry_at)}."
    return Note(code="outage", subject=profile, message=text, until=until, profiles=(profile,))


def config_mistake(mistake: str, withheld: Iterable[str], now: float) -> Note:
    """The file cannot be used, so the last good one serves all profiles but the withheld."""
    text = f"{mistake} The runner keeps the last good configuration."
    profiles = tuple(sorted(withheld))
    if profiles:
        text += f" Jobs of {', '.join(profiles)} wait, since their permissions were being changed."
    until = (now // DAY_SECONDS + 2) * DAY_SECONDS  # so that it is noted once a day
    return Note(code="config", message=text, until=until, profiles=profiles)


def stopped(cause: object, now: float) -> Note:
    """A runner's only program cannot be started."""
    text = f"{sentence(cause)} The event still waits."
    return Note(code="stopped", message=text, until=now + DAY_SECONDS)


def store_fault(message: str) -> Note:
    """The store cannot be read or written, so this note is on no record."""
    return Note(code="store", message=message.partition(" The call may")[0], until=float("inf"))


def heartbeat_failed(fault: str, until: float) -> Note:
    """The outside monitor could not be reached."""
    text = f"The request to heartbeat_url failed: {fault}."
    return Note(code="heartbeat", message=text, until=until)


def bot_unusable(channel: str, cause: object, now: float) -> Note:
    """Telegram refuses to say what has happened in a paired chat."""
    text = f"Nothing can be read from the channel {channel}: {sentence(cause)}"
    until = (now // 600 + 2) * 600  # so that it is noted every ten minutes
    return Note(code="bot", subject=channel, message=text, until=until)

"""Work that no runner or waiting host would take."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from mcp_cron.agenda.caller import Caller, is_particular, is_plain_reminder, is_reminder, needed_for
from mcp_cron.agenda.reasons import because
from mcp_cron.agenda.records import Event, Job
from mcp_cron.agenda.schedules import fault_of
from mcp_cron.problems.problem import Problem, name_of
from mcp_cron.problems.situation import RemedyReader, Situation
from mcp_cron.text import counted, quoted

A_RUNNER = "a runner"
WITH_DEFAULT_PROFILE = "a runner with a default profile"
A_CHAT = "a chat"
A_STAND_IN = "this app to send it"
RUN_DUE = 'It runs when a chat is told to "run what is due".'
RUN_DUE_IN_CHAT = 'Ask the chat to "run what is due".'
NOT_IN_A_CHAT = (
    "A chat cannot run it. Have the chat clear its profile, model, timeout, check and deliver, "
    "or cancel it."
)
OFFER_IT = "For a profile, the runner needs `--profiles all`, as `mcp-cron setup` starts it."
BETWEEN_TURNS = timedelta(minutes=10)  # a host that is busy does not count as there


def diagnose(situation: Situation) -> Iterator[Problem]:
    """A problem for each kind of consumer that is missing."""
    agenda, consumers = situation.agenda, situation.consumers
    has_runner = _has_runner(situation)
    work: list[Job | Event] = [event for event in agenda.events if event.in_inbox]
    work += [job for job in agenda.jobs.values() if not job.paused]
    for consumer in consumers:
        work = [item for item in work if not consumer.takes(item)]
    groups: dict[tuple[str, str], list[Job | Event]] = {}
    for item in work:
        if isinstance(item, Event) or not fault_of(item):
            job_id = _job_id(item) if situation.reader.by_job else ""
            groups.setdefault((_who(item, has_runner, situation.reader), job_id), []).append(item)
    for (who, job_id), items in groups.items():
        subject = _spell_of_waiting(job_id, items, situation) if job_id else who
        yield _problem(who, subject, items, situation)


def _spell_of_waiting(job_id: str, items: list[Job | Event], situation: Situation) -> str:
    """Name a job's present wait. One that begins after a run was taken is news again."""
    since = min((item.created_tick for item in items if isinstance(item, Event)), default=0)
    runs = situation.agenda.runs.of(job_id)
    taken = (run.created_tick for run in runs if run.attempts and run.created_tick < since)
    return f"{job_id} after {max(taken, default=0)}"


def _problem(who: str, subject: str, items: list[Job | Event], situation: Situation) -> Problem:
    """The problem of the work that waits for one kind of consumer.

    A host may only be closed for now, so it needs fixing only once something is due.
    """
    remedy = _remedy(who, items[0], situation)
    events = [item for item in items if isinstance(item, Event)]
    due: Sequence[Job | Event] = events or [item for item in items if _is_due(item, situation)]
    job_ids = tuple(dict.fromkeys(map(_job_id, due or items)))
    if not due:
        text = _what_will_happen(who, items, situation.reader)
        return Problem(
            "no_consumer", subject, "warning", text, remedy, topic="consumers", job_ids=job_ids
        )
    first = due[0]
    jobs = f"{first.name} ({quoted(first.prompt)})" if first.name else name_of(first)
    if len(job_ids) > 1:
        jobs = f"{name_of(first)} and {counted(len(job_ids) - 1, 'other job')}"
    waits = "waits" if len(due) == 1 else "wait"
    is_news = any(_is_news(event, situation) for event in events)
    return Problem(
        "waiting",
        subject,
        "problem",
        f"{counted(len(due), 'run')} {waits} for {who}: {jobs}.",
        remedy,
        topic="consumers",
        job_ids=job_ids,
        event_ids=tuple(event.event_id for event in events),
        reason=because("no_consumer", who),
        title=f"{name_of(first)} is waiting" if is_news else None,
    )


def _what_will_happen(who: str, jobs: list[Job | Event], reader: RemedyReader) -> str:
    """Say what becomes of jobs that nobody is there for, while the app is open and closed."""
    if who == A_STAND_IN:
        text = f"{counted(len(jobs), 'reminder')} can be sent only while this app is open."
        late = " One that falls due while it is closed is sent when it is next opened."
    else:
        text = f"Nothing is there to run {counted(len(jobs), 'job')}, which will wait for {who}."
        if not reader.has_stand_in:
            return text
        text += " While this app is open, a notification says when one is due."
        late = " While it is closed nothing runs, and you are told when it is next opened."
    return text + late if all(job.durable for job in jobs) else text


def _who(work: Job | Event, has_runner: bool, reader: RemedyReader) -> str:
    """Say who would take the work."""
    turn = work.turn
    if reader.has_stand_in and is_plain_reminder(turn):
        return A_STAND_IN
    if reader.has_only_chat and Caller().takes(work):
        return A_CHAT
    if not work.durable:
        return "a client of this server, in whose memory it is"
    if turn.deliver == "foreground":
        return needed_for(turn)
    if is_reminder(turn) and not turn.check:
        return A_RUNNER
    if is_particular(turn):
        return needed_for(turn)
    return WITH_DEFAULT_PROFILE if has_runner else A_RUNNER


def _remedy(who: str, work: Job | Event, situation: Situation) -> str | None:
    """Say how to have them there."""
    reader = situation.reader
    if who == A_CHAT:
        return RUN_DUE_IN_CHAT
    if who == A_STAND_IN:
        return start_a_runner(reader) if reader.has_terminal and work.durable else None
    if not work.durable:
        return RUN_DUE
    if work.turn.conversation_id:
        return "Open that conversation again."
    workspace = work.turn.workspace
    any_host_takes = Caller(workspace=workspace).takes(work)
    ask = RUN_DUE.replace("a chat", f"a chat in {workspace}") if workspace else RUN_DUE
    if reader.has_only_chat:
        return ask if any_host_takes else NOT_IN_A_CHAT
    if work.turn.deliver == "foreground":
        wake = f"To have one woken: {reader.command('install', 'AGENT', '--wake')}"
        return reader.remedy(wake, RUN_DUE)
    if who == A_RUNNER and reader.has_stand_in and any_host_takes:
        return f"{ask} For runs that need no asking: {reader.command('setup')}"
    if who == A_RUNNER:
        return start_a_runner(reader)
    then = OFFER_IT if _has_runner(situation) else start_a_runner(reader)
    if who == WITH_DEFAULT_PROFILE:
        return f"Add [profiles.default] to config.toml. {then}"
    return f"If config.toml does not define that, add it or correct the job. {then}"


def _has_runner(situation: Situation) -> bool:
    return any(consumer.caller.runner for consumer in situation.consumers)


def start_a_runner(reader: RemedyReader) -> str:
    """The remedy wherever a runner is missing."""
    if reader.is_remote:
        run = "`mcp-cron service install --profiles all --url URL`"
        return f"Start a runner, with your token in MCP_CRON_TOKEN: {run}"
    return reader.remedy(f"Start a runner: {reader.command('setup')}", RUN_DUE)


def _job_id(work: Job | Event) -> str:
    return work.id if isinstance(work, Job) else work.job_id


def _is_due(work: Job | Event, situation: Situation) -> bool:
    """Whether a job's time has come, while no process is there to fire it."""
    due_at = work.progress.next_run_at_utc if isinstance(work, Job) else None
    return bool(due_at and due_at <= situation.now and not situation.is_firing)


def _is_news(event: Event, situation: Situation) -> bool:
    """Whether a notice is to say that it waits. A reminder has one of its own."""
    if is_plain_reminder(event.turn):
        return False
    is_for_a_host = event.turn.deliver in ("foreground", "conversation")
    may_be_woken = is_for_a_host and not situation.reader.has_only_chat
    return not may_be_woken or situation.now - event.slot_at_utc > BETWEEN_TURNS

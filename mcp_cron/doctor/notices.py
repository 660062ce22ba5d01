"""Whether notices reach the user."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from mcp_cron.core.agenda import Agenda
from mcp_cron.core.capabilities import Capabilities, find
from mcp_cron.core.notify import DEFAULT_CHANNEL
from mcp_cron.core.records import Event, Run
from mcp_cron.doctor.finding import Finding, command
from mcp_cron.service.troubles import Trouble
from mcp_cron.text import counted, quoted

NEWS = timedelta(days=3)  # as long as a runner keeps trying
CHECK_THE_ADDRESS = (
    "Check that channel or --notify URL: `apprise -vv -b test URL` says why it fails."
)


def check_notices(
    agenda: Agenda, known: Capabilities, troubles: list[Trouble], now: datetime, flags: list[str]
) -> Iterator[Finding]:
    """From the records, which also a runner on another machine writes to."""
    named = {job.turn.channel for job in agenda.jobs.values()} - {DEFAULT_CHANNEL}
    for channel in sorted(it for it in named if it and not find(known.channels, it)):
        message = f"No runner is known to have the channel {quoted(channel)}, which a job names."
        remedy = "Add it under [channels] in the configuration file, or change the job's channel."
        yield Finding("notices", "warning", message, remedy)

    recent = (run for run in agenda.runs if now - run.ended_at_utc < NEWS)
    entries: list[Event | Run] = [*sorted(recent, key=lambda run: run.ended_tick), *agenda.events]
    by_error: dict[str, list[str]] = {}
    addresses: set[str] = set()
    for entry in entries:
        for record in entry.notices:
            if record.error:
                by_error.setdefault(record.error, []).append(entry.event_id)
                addresses.add(record.address)
    for error, event_ids in by_error.items():
        message = f"{counted(len(event_ids), 'notice')} did not arrive. {error}"
        see = command(flags, "runs", event_ids[-1])
        yield Finding("notices", "warning", message, f"{CHECK_THE_ADDRESS} The latest: {see}")
    # A notice about the runner itself is on no record.
    for trouble in troubles:
        if trouble.code == "notices" and trouble.subject not in addresses:
            yield Finding("runner", "warning", trouble.message, CHECK_THE_ADDRESS)

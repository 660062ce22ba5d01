from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from mcp_cron.agenda.arguments import AckEvent, CancelCron, ClaimEvents, UpdateCron
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.lookup import find_job
from mcp_cron.errors import CronError
from mcp_cron.jobfiles import reading, writing
from mcp_cron.jobfiles.applying import apply, check_edits_are_applied, note_exports
from mcp_cron.jobs.requests import request_for
from mcp_cron.service.service import Service
from mcp_cron.service.views import job_view
from mcp_cron.stores.memory import MemoryStore


class Repository:
    """A git repository with a folder of jobs, on a machine in Berlin whose clock is scripted."""

    def __init__(self, root):
        self.root, self.folder = root, root / "jobs"
        self.folder.mkdir(parents=True)
        (root / ".git").mkdir()
        self.now = datetime(2026, 6, 1, 12, tzinfo=UTC)  # a Monday
        self.service = Service(MemoryStore(lambda: self.now))
        self.caller = Caller()

    def write(self, name, settings, prompt="Look"):
        file = self.folder / f"{name}.md"
        file.write_text(f"---\n{settings}\n---\n{prompt}\n", encoding="utf-8")
        return file

    def apply(self, folder=None, *, prune=False, dry_run=False, **limits):
        """The names in each part of the outcome that has any."""
        folder, self.service.limits = folder or self.folder, Limits(**limits)
        definitions = reading.read_all(reading.files_in(folder), None)
        self.outcome = apply(
            self.service, self.caller, definitions, folder=folder, prune=prune, dry_run=dry_run
        )
        parts = ("created", "updated", "unchanged", "removed", "ended")
        found = {part: [it.name for it in getattr(self.outcome, part)] for part in parts}
        return {part: names for part, names in found.items() if names}

    def refusal(self, *args, **options):
        before = self.agenda
        with pytest.raises(CronError) as refused:
            self.apply(*args, **options)
        assert self.agenda == before
        return str(refused.value)

    def export(self, folder=None):
        check_edits_are_applied(self.service, self.caller, folder or self.folder)
        written = writing.export(self.agenda, folder or self.folder)
        note_exports(self.service, self.caller, reading.read_all(written, None))
        return written

    @property
    def agenda(self):
        return self.service.agenda(self.caller)

    def job(self, name):
        return job_view(find_job(self.agenda, name))

    def schedule(self, workspace=None, **given):
        request = request_for({"prompt": "Look", **given})
        return self.service.schedule(Caller(workspace=workspace), request)["job"]

    def update(self, name, **given):
        self.service.update(self.caller, UpdateCron(job_id=name, **given))

    def cancel(self, name):
        self.service.cancel(self.caller, CancelCron(job_id=name))

    def wait(self, **span):
        """Let time pass, and run what is due."""
        self.now += timedelta(**span)
        runner = Caller(runner=True)
        while events := self.service.claim(runner, ClaimEvents())["events"]:
            report = AckEvent(event_id=events[0]["event_id"], outcome="done", result="Fine")
            self.service.ack(runner, report)


@pytest.fixture
def new_repository(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "mcp_cron.jobfiles.applying.machine_zone", lambda: ZoneInfo("Europe/Berlin")
    )
    return lambda name: Repository(tmp_path.resolve() / name)


@pytest.fixture
def repo(new_repository):
    return new_repository("shop")

"""A store as its user sees it, for tests of the processes that consume from it."""

from datetime import timedelta

from mcp_cron.agenda.arguments import (
    ClaimEvents,
    FireCron,
    ListCron,
    ListRuns,
    ScheduleTimer,
    ScheduleTrigger,
)
from mcp_cron.agenda.caller import Caller
from mcp_cron.runs.advance import advance
from mcp_cron.service.service import Service
from mcp_cron.stores.folder.store import FolderStore


class Owner:
    def __init__(self, store, workspace, identity="default"):
        self.service = Service(FolderStore(store))
        self.caller = Caller(identity, str(workspace))

    def schedule(self, prompt, **options):
        timer = ScheduleTimer(prompt=prompt, durable=True, **options)
        return self.service.schedule(self.caller, timer)["job"]

    def fire(self, prompt, **options):
        """Make an event that is due now."""
        when = {} if "every" in options else {"after": "30d"}
        job = self.schedule(prompt, **when, **options)
        return self.service.fire(self.caller, FireCron(job_id=job["id"]))["event"]

    def call_webhook(self, prompt, payload, **options):
        trigger = ScheduleTrigger(prompt=prompt, durable=True, source="webhook", **options)
        hook = self.service.schedule(self.caller, trigger)
        self.service.webhooks.receive(hook["job"]["id"], hook["webhook_secret"], payload, None)

    def skip_ahead(self, **span):
        """Do now what would happen over this time, such as `minutes=1`."""
        self.service.store.update(
            self.caller.identity,
            lambda agenda, now: advance(agenda, now + timedelta(**span), self.service.limits),
        )

    def claim(self):
        return self.service.claim(self.caller, ClaimEvents())["events"]

    def jobs(self):
        return self.service.list_jobs(self.caller, ListCron())["jobs"]

    def runs(self):
        return self.service.list_runs(self.caller, ListRuns(limit=100))["runs"]

    def statuses(self):
        return sorted(run["status"] for run in self.runs())

    def consumers(self):
        return self.service.presence.consumers(self.caller.identity)

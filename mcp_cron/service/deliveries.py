"""Knowing a webhook's repeated delivery after its run has left the agenda, or its job has ended.

A job that has ended takes its secret with it, so one that may end soon leaves a copy in the
key-value store. That secret only ever gets a caller the id of an event that it made.
"""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from mcp_cron.core.arguments import LOOKS_LIKE_ID
from mcp_cron.core.kinds.webhook import secret_of
from mcp_cron.core.limits import DELIVERIES_KEPT
from mcp_cron.core.records import Job
from mcp_cron.core.run_query import RunQuery
from mcp_cron.service.history import History
from mcp_cron.stores.base import KeyValueStore, Store
from mcp_cron.stores.memory import MemoryKeyValues

KIND = "ended-webhooks"


class Hook(NamedTuple):
    identity: str
    secret: str


class Deliveries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._volatile = MemoryKeyValues()

    def earlier_event(
        self, job_id: str, key: str, knows_secret: Callable[[str], bool]
    ) -> str | None:
        """The event that this delivery made before."""
        hook = self.find(job_id)
        if not (hook and knows_secret(hook.secret)):
            return None
        history = History(self._store, hook.identity)
        if job := history.agenda.jobs.get(job_id):
            self._keep_secret_if_ending(job)
        query = RunQuery(identity=hook.identity, job_ids=frozenset([job_id]), delivery_key=key)
        return next((entry.event_id for entry in history.entries(query, 1)), None)

    def find(self, job_id: str) -> Hook | None:
        """A webhook that exists or has lately ended."""
        if (identity := self._store.owner_of(job_id)) is not None:
            job = self._store.read(identity).jobs.get(job_id)
            if job and (secret := secret_of(job)):
                return Hook(identity, secret)
        if not LOOKS_LIKE_ID.fullmatch(job_id):
            return None
        kept = self._volatile.get(KIND, job_id) or self._store.key_values.get(KIND, job_id)
        return Hook(kept["identity"], kept["secret"]) if kept else None

    def _keep_secret_if_ending(self, job: Job) -> None:
        until = self._store.now() + DELIVERIES_KEPT
        if job.policy.max_runs or (job.ends_at and job.ends_at <= until):
            place: KeyValueStore = self._store.key_values if job.durable else self._volatile
            kept = {"identity": job.identity, "secret": secret_of(job), "until": until.isoformat()}
            place.put(KIND, job.id, kept)

    def forget_old(self) -> None:
        for place in (self._volatile, self._store.key_values):
            for job_id, kept in place.items(KIND).items():
                if datetime.fromisoformat(kept["until"]) < self._store.now():
                    place.delete(KIND, job_id)

"""Receiving a webhook's call, and knowing a repeated one even after its job has ended.

A job that has ended takes its secret with it, so one that may end soon leaves a copy in a
table. That secret only ever gets a caller the id of an event that it made.
"""

from dataclasses import dataclass
from datetime import datetime

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.argument_values import LOOKS_LIKE_ID
from mcp_cron.agenda.kinds.webhook import secret_of
from mcp_cron.agenda.limits import DELIVERIES_KEPT, Limits
from mcp_cron.agenda.records import Job
from mcp_cron.agenda.run_query import RunQuery
from mcp_cron.errors import CronError
from mcp_cron.runs.triggers import receive_webhook
from mcp_cron.service.history import History
from mcp_cron.service.notes import disabled_error
from mcp_cron.stores.base import Store
from mcp_cron.stores.tables import Kind, Table

UNKNOWN = "No such webhook, or the wrong secret."


@dataclass(frozen=True)
class WebhookTarget:
    """Whose webhook it is, and what a caller has to know."""

    identity: str
    secret: str


@dataclass(frozen=True)
class EndedTarget(WebhookTarget):
    """The copy that outlasts its job."""

    until: datetime


ENDED_HOOKS = Kind(
    "ended-webhooks", EndedTarget, has_expired=lambda hook, now: hook.until.timestamp() < now
)


class Webhooks:
    """Finds a webhook's secret, and makes one event for each delivery."""

    def __init__(self, store: Store, limits: Limits, *, disabled: bool) -> None:
        self._store = store
        self._limits = limits
        self._disabled = disabled
        self._ended = Table(store.key_values, ENDED_HOOKS, lambda: store.now().timestamp())

    def secret(self, job_id: str) -> str | None:
        """The webhook's secret, if it exists or has lately ended.

        To check a call with before `receive`, so that a wrong one takes no lock.
        """
        hook = self._find(job_id)
        return hook.secret if hook else None

    def receive(
        self,
        job_id: str,
        secret: str,
        body: str,
        delivery_key: str | None,
        payload_type: str | None = None,
    ) -> str:
        """The id of the call's event. `secret` is the one that the call has proved to know.

        If that has been rotated since, the call is `not_found`, as for an unknown job.
        """

        def receive(agenda: Agenda, now: datetime) -> str:
            job = agenda.jobs.get(job_id)
            if job is None or secret_of(job) != secret:
                raise CronError("not_found", UNKNOWN)
            return receive_webhook(agenda, job, body, delivery_key, now, self._limits, payload_type)

        if delivery_key and (made := self._earlier_event(job_id, delivery_key, secret)):
            return made
        if (identity := self._store.owner_of(job_id)) is None:
            raise CronError("not_found", UNKNOWN)
        if self._disabled:
            raise disabled_error()
        return self._store.update(identity, receive)

    def _earlier_event(self, job_id: str, key: str, secret: str) -> str | None:
        """The event that this delivery made before."""
        hook = self._find(job_id)
        if hook is None or hook.secret != secret:
            return None
        history = History(self._store, hook.identity)
        if job := history.agenda.jobs.get(job_id):
            self._keep_secret_if_ending(job)
        query = RunQuery(identity=hook.identity, job_ids=frozenset([job_id]), delivery_key=key)
        return next((entry.event_id for entry in history.entries(query, 1)), None)

    def _find(self, job_id: str) -> WebhookTarget | None:
        """A webhook that exists or has lately ended."""
        if (identity := self._store.owner_of(job_id)) is not None:
            job = self._store.read(identity).jobs.get(job_id)
            if job and (secret := secret_of(job)):
                return WebhookTarget(identity, secret)
        if not LOOKS_LIKE_ID.fullmatch(job_id):
            return None
        return self._ended.get(job_id)

    def _keep_secret_if_ending(self, job: Job) -> None:
        until, secret = self._store.now() + DELIVERIES_KEPT, secret_of(job)
        if secret and (job.policy.max_runs or (job.ends_at and job.ends_at <= until)):
            self._ended.put(job.id, EndedTarget(job.identity, secret, until))

    def forget_old(self) -> None:
        """Remove the copies of secrets that no repeated call can need any more."""
        self._ended.delete_expired()

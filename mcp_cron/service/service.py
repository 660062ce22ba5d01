"""The one object through which every front end reaches a store."""

from collections.abc import Iterator

from mcp_cron.service import retention
from mcp_cron.service.job_calls import JobCalls
from mcp_cron.service.run_calls import RunCalls
from mcp_cron.stores.tables import Kind, Table

TRIAL_WRITES = Kind("health", dict[str, str], synced=False)


class Service(JobCalls, RunCalls):
    """The use cases of the tools, the commands, the runner and the dashboard.

    Each applies a rule through the store, as one atomic step, and puts the answer in words.
    """

    def prune(self) -> Iterator[None]:
        """Remove what is too old, in steps."""
        self.webhooks.forget_old()
        yield from retention.prune(self.store, self.limits)

    def try_writing(self) -> None:
        """Raise if the store cannot be written, as on a full disk."""
        Table(self.store.key_values, TRIAL_WRITES).put("trial", {})

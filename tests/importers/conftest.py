import json
from datetime import UTC, datetime

import pytest

from mcp_cron.agenda.caller import Caller, Capabilities, Named
from mcp_cron.agenda.limits import Limits
from mcp_cron.errors import CronError
from mcp_cron.importers import formats
from mcp_cron.importers.reading import Reading
from mcp_cron.importers.storing import store_jobs
from mcp_cron.service.service import Service
from mcp_cron.service.views import job_view
from mcp_cron.stores.memory import MemoryStore

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)  # a Monday
DEFINED = Capabilities(profiles=(Named("ops"),), channels=(Named("telegram"),))


class Importer:
    """Imports into a store in memory, on a machine in Berlin whose clock stands still."""

    def __init__(self):
        self.now, self.file = NOW, None
        self.store = MemoryStore(lambda: self.now)

    def __call__(self, content, format=None, *, enable=True, caller=None, zone=None, **limits):
        """The jobs that were added, as the tools show them."""
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.reading = Reading(
            caller or Caller(), Limits(**limits), self.now, lambda: zone or "Europe/Berlin", DEFINED
        )
        self.reading.file, self.reading.zone_is_given = self.file, bool(zone)
        self.format = formats.read(content, format, self.reading)
        self.imported = store_jobs(Service(self.store), self.reading, enable=enable, dry_run=False)
        return [job_view(job) for job in self.imported.added]

    def refusal(self, *args, **options):
        before = self.store.read("default")
        with pytest.raises(CronError) as refused:
            self(*args, **options)
        assert self.store.read("default") == before
        return str(refused.value)


@pytest.fixture
def bring():
    return Importer()

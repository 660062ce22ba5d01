import os
import signal

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith("MCP_CRON_") and not name.startswith("MCP_CRON_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def desk():
    from tests.support.desk import Desk  # imports the SDK, which most suites do not need

    return Desk()

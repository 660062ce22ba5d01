import signal

import pytest
from hypothesis import settings

from tests.support.own_home import move_to_own_home

move_to_own_home()

pytest_plugins = ["tests.support.postgres", "tests.support.tiers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT and nohup ignores SIGHUP. So would every process that a
# test starts, unless the signal has a handler here.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def tools():
    from tests.support.tools import ToolCaller  # imports the SDK, which most suites do not need

    return ToolCaller()

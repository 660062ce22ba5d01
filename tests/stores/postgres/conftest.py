from contextlib import ExitStack, closing

import pytest

from mcp_cron.stores.postgres.store import PostgresStore
from tests.support.home import Home
from tests.support.tools import ToolCaller


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.fixture
def connect(postgres_url, clock):
    """Opens the database again and again, as separate servers would."""
    with ExitStack() as opened:
        yield lambda url=postgres_url, clock=clock: opened.enter_context(
            closing(PostgresStore(url, clock))
        )


@pytest.fixture
def tools(connect, clock):
    return ToolCaller(connect(), clock)


@pytest.fixture
def other(connect, clock):
    return ToolCaller(connect(), clock)

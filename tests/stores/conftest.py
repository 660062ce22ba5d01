import pytest

from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.layered import LayeredStore
from mcp_cron.stores.memory import MemoryStore
from mcp_cron.stores.postgres.store import PostgresStore
from tests.support.tools import ScriptedClock


@pytest.fixture
def clock():
    return ScriptedClock()


@pytest.fixture(params=["memory", "folder", "layered", "postgres"])
def connect(request, tmp_path, clock):
    """Opens the same store again and again, as separate processes would."""
    memory = MemoryStore(clock)
    openers = {
        "memory": lambda: memory,
        "folder": lambda: FolderStore(tmp_path / "store", clock),
        "layered": lambda: LayeredStore(FolderStore(tmp_path / "store", clock)),
        "postgres": lambda: PostgresStore(request.getfixturevalue("postgres_url"), clock),
    }
    opened = []

    def connect():
        opened.append(openers[request.param]())
        return opened[-1]

    yield connect
    for store in opened:
        store.close()

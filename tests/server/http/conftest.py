from uuid import uuid4

import pytest

from tests.support.http import serving
from tests.support.http_wire import Wire
from tests.support.webhooks import Hook


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the tests that need no flags. Identities keep them apart."""
    with serving(tmp_path_factory.mktemp("http") / "store") as server:
        yield server


@pytest.fixture
def identity():
    return f"ada-{uuid4().hex[:8]}"


@pytest.fixture
def token(server, identity):
    return server.token(identity)


@pytest.fixture
def wire(server, token):
    with Wire(server, token) as wire:
        yield wire


@pytest.fixture
def outsider(server, identity):
    with Wire(server, server.token(f"not-{identity}")) as wire:
        yield wire


@pytest.fixture
def hook(wire):
    return Hook(wire)

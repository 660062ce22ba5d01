from uuid import uuid4

import pytest

from tests.support.http import serving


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

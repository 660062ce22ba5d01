import sys

import pytest

from tests.support.http import serving
from tests.support.runner import Receiver, Site, works_for

collect_ignore_glob = ["*"] if sys.platform == "win32" else []  # the turns are shell scripts


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def remote(shared_server, tmp_path):
    with Site(tmp_path, shared_server.store, identity=tmp_path.name) as site:
        yield works_for(shared_server, site)


@pytest.fixture
def postgres(postgres_url, tmp_path):
    with Site(tmp_path, postgres_url) as site:
        yield site

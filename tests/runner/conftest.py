import sys

import pytest

from tests.support.runner import Receiver, Site

collect_ignore_glob = ["*"] if sys.platform == "win32" else []  # the turns are shell scripts


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver

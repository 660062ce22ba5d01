from contextlib import ExitStack, closing

import pytest

from tests.support.real_hosts import Host
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def host(agent):
    with ExitStack() as stack:
        sandbox = stack.enter_context(closing(Sandbox()))
        model = stack.enter_context(closing(ScriptedModel(sandbox.listen())))
        host = Host(agent, sandbox, model)
        yield host
        for terminal in host.terminals:
            print(terminal.screen())  # shown when the test has failed

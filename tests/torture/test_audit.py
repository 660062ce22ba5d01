"""The end of a trial, on a scripted clock."""

import pytest

from tests.support.tools import ToolCaller
from torture.audit import catch_up


class Auditor:
    """Stands in for a session, and lets a second pass whenever it has to wait."""

    def __init__(self, tools):
        self._tools = tools

    def call(self, tool, **arguments):
        return getattr(self._tools, tool)(**arguments)

    def list_all(self, tool, field, **filters):
        return self.call(tool, **filters)[field]

    def until(self, condition, what, _pause):
        for _ in range(60):
            if condition():
                return
            self._tools.wait("1s")
        pytest.fail(f"waited in vain for {what}")


@pytest.mark.parametrize("misfire", ["earliest", "latest"])
def test_the_slots_behind_a_dead_runners_turn_are_finished(misfire):
    tools = ToolCaller()
    tools.timer(every="1s", misfire=misfire)
    tools.wait("1s")
    tools.seen_by(runner=True).claim(lease_seconds=30)
    tools.wait("3s")

    auditor = Auditor(tools)
    catch_up(auditor, auditor.until)

    assert {run["status"] for run in tools.runs()} == {"done"}
    assert sum(1 + run["missed"] for run in tools.runs()) > 30

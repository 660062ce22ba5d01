import sys

import pytest

from tests.support.person import Person
from tests.support.programs import PROJECT


class Author(Person):
    def example(self, name, **env):
        return self.started(PROJECT / "client_examples" / name, program=sys.executable, **env)

    def fire(self, prompt):
        return self.json("fire", self.add(prompt)["id"])["event"]["event_id"]

    def run_of(self, event_id):
        return self.json("runs", event_id)["runs"][0]

    def has_ended(self, event_id):
        return (run := self.run_of(event_id))["ended_at_utc"] and run


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path)

import re
import signal
import sys
from pathlib import Path

from tests.support.programs import MCP_CRON, PROJECT
from tests.support.waiting import until


def test_it_prints_a_due_prompt_reports_it_and_stops_quietly(author):
    with author.example("subscriber.py") as subscriber:
        author.run("add", "Say hello", "--after", "1s")
        assert subscriber.stdout.readline() == "[Scheduled] Say hello\n"
        [run] = until(lambda: author.json("runs", "--status", "done")["runs"])
        subscriber.send_signal(signal.SIGINT)
        assert (subscriber.wait(), subscriber.stderr.read()) == (0, "")
    assert (run["attempts"], run["result"]) == (1, "Printed.")


def test_the_program_in_the_manual_works_too(author):
    page = (PROJECT / "docs/guides/own-host.md").read_text()
    program = re.search(r"```python\n(.*?)```", page, re.S)[1]
    event_id = author.fire("Say hello")
    with author.started("-c", program, program=sys.executable, PATH=str(Path(MCP_CRON).parent)):
        assert until(lambda: author.has_ended(event_id))["status"] == "done"

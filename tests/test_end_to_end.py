"""What a user does first, in real processes and with no shell, so on every platform."""

import json
import subprocess
import sys

import pytest

from tests.support.programs import MCP_CRON
from tests.support.stdio import connected

PROMPT = "Grüße, 世界"
ECHO = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"


@pytest.fixture
def project(tmp_path):
    (project := tmp_path / "my project").mkdir()
    return project


@pytest.fixture
def store(tmp_path):
    return tmp_path / "Zoë's store"


@pytest.fixture
def cli(project, store):
    def cli(command, *arguments):
        words = [MCP_CRON, command, "--store", store, *arguments]
        done = subprocess.run(words, cwd=project, input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    return cli


def test_a_job_is_added_run_and_read(cli):
    cli("add", PROMPT, "--cron", "0 9 29 2 *", "--timezone", "Europe/Berlin", "--name", "greet")
    cli("fire", "greet")
    cli("run", "--once", "--", sys.executable, "-c", ECHO)
    [run] = json.loads(cli("runs", "--json"))["runs"]
    assert run["status"] == "done"
    assert PROMPT in run["result"]
    assert b"greet" in cli("list")


def test_a_check_runs_before_the_turn(cli, tmp_path):
    config = tmp_path / "config.toml"
    check = json.dumps([sys.executable, "-c", "print('It has finished')"])
    config.write_text(f"[checks.ci]\ncommand = {check}")
    cli("add", PROMPT, "--every", "30d", "--check", "ci", "--name", "greet")
    cli("fire", "greet")
    cli("run", "--once", "--config", config, "--", sys.executable, "-c", ECHO)
    [run] = json.loads(cli("runs", "--json"))["runs"]
    assert "It has finished" in run["result"]


@pytest.mark.anyio
async def test_a_stdio_server_hands_out_a_timer_and_a_changed_file(project, store):
    async with connected(store, "--watch-root", project) as tools:

        async def next_event():
            [event] = (await tools.claim_events(wait_seconds=50))["events"]
            await tools.ack_event(event_id=event["event_id"], outcome="done")
            return event

        await tools.schedule_trigger(prompt="Read", source="file", path=str(project), durable=True)
        await tools.schedule_timer(prompt=PROMPT, after="1s", durable=True)
        assert PROMPT in (await next_event())["message"]
        (project / "notes.md").write_text("new")
        assert "notes.md" in (await next_event())["payload"]

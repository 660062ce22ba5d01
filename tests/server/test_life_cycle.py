"""Server processes starting, stopping, dying and freezing."""

import json
import signal
import sys
from contextlib import ExitStack

import pytest
from filelock import FileLock

from tests.support.waiting import until
from tests.support.wire import Wire

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Wire(tmp_path / "store"))


@pytest.fixture
def outbox(tmp_path):
    return lambda: json.loads((tmp_path / "store" / "state.json").read_bytes())["outbox"]


def leading(server, tmp_path):
    def leader_lock_is_taken():
        try:
            with FileLock(tmp_path / "store" / "leader.lock", timeout=0, preserve_lock_file=True):
                return False
        except TimeoutError:
            return True

    server.tool("schedule_timer", prompt="Soon", durable=True, after="1s")
    until(leader_lock_is_taken)
    return server


def test_several_servers_starting_at_once_on_a_new_folder_all_come_up(start):
    servers = [start() for _ in range(5)]
    for number, server in enumerate(servers):
        arguments = {"prompt": f"Job {number}", "durable": True, "after": "1h"}
        server.send("tools/call", {"name": "schedule_timer", "arguments": arguments})
    for server in servers:
        until(lambda server=server: len(server.tool("list_cron")["jobs"]) == 5)


@pytest.mark.parametrize("stop", ["end of input", "SIGTERM", "SIGINT"])
def test_a_server_exits_cleanly_even_while_a_claim_waits(start, stop):
    server = start()
    server.tool("schedule_timer", prompt="Kept", durable=True, after="1h")
    server.send("tools/call", {"name": "claim_events", "arguments": {"wait_seconds": 50}})
    server.tool("list_cron")
    if stop == "end of input":
        server.process.stdin.close()
    else:
        server.process.send_signal(getattr(signal, stop))
    assert server.process.wait(30) == 0
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in server.process.stdout)
    assert [job["prompt"] for job in start().tool("list_cron")["jobs"]] == ["Kept"]


def last_answers(server):
    messages = [*server.unread, *map(json.loads, server.process.stdout)]
    assert server.process.wait(30) == 0
    return {message["id"]: message for message in messages if "id" in message}


def test_requests_are_answered_though_the_input_ends_at_once(start):
    server = start()
    timer = {"prompt": "Kept", "durable": True, "after": "1h"}
    made = server.send("tools/call", {"name": "schedule_timer", "arguments": timer})
    claim = server.send("tools/call", {"name": "claim_events", "arguments": {"wait_seconds": 50}})
    server.process.stdin.close()
    answers = last_answers(server)
    assert answers[made]["result"]["structuredContent"]["created"]
    assert answers[claim]["result"]["structuredContent"]["events"] == []


@pytest.mark.parametrize("stop", ["end of input", "SIGTERM"])
def test_streams_get_their_closing_result(start, stop):
    server = start()
    inbox = {"notifications": {"resourceSubscriptions": ["cron://inbox"]}}
    streams = [
        server.send("subscriptions/listen", inbox),
        server.send("events/stream", {"name": "cron.fired"}),
    ]
    until(lambda: server.tool("list_cron") and len(server.unread) == 2)  # both are confirmed
    if stop == "end of input":
        server.process.stdin.close()
    else:
        server.process.terminate()
    answers = last_answers(server)
    for number in streams:
        result = answers[number]["result"]
        assert result["resultType"] == "complete"
        assert result["_meta"]["io.modelcontextprotocol/subscriptionId"] == number


def test_end_of_input_ends_a_server_whose_client_has_stopped_reading(start):
    server, other = start(), start()
    timer = {"prompt": "Kept", "durable": True, "after": "1h"}
    for _ in range(40):  # their answers are more than a pipe holds
        server.send("tools/list")
    server.send("tools/call", {"name": "schedule_timer", "arguments": timer})
    until(lambda: other.tool("list_cron")["jobs"])
    server.process.stdin.close()
    assert server.process.wait(30) == 0


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_follower_fires_when_the_leader_is_dead_or_frozen(start, outbox, tmp_path, fate):
    leader = leading(start(), tmp_path)
    until(outbox)
    follower = start()
    follower.tool("list_cron")
    with FileLock(tmp_path / "store" / "state.lock", preserve_lock_file=True):  # not in a write
        leader.process.send_signal(getattr(signal, fate))
    follower.tool("schedule_timer", prompt="Later", durable=True, after="1s")
    until(lambda: len(outbox()) == 2)


def test_the_event_of_a_killed_consumer_comes_back_as_a_repeat(start):
    server = start()
    server.tool("schedule_timer", prompt="Check", durable=True, after="1s")
    [first] = server.tool("claim_events", wait_seconds=50, lease_seconds=1)["events"]
    server.process.kill()
    [second] = start().tool("claim_events", wait_seconds=50)["events"]
    assert (second["event_id"], second["attempt"]) == (first["event_id"], 2)
    assert "repeat" in second["message"]


def test_lines_that_are_no_messages_are_survived(start):
    server = start()
    server.process.stdin.write(b"not json\n\xff\xfe\n[]\n")
    assert server.tool("list_cron")["jobs"] == []

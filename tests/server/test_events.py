"""The Events extension as it is on the wire. tests/judges has the official client."""

import json

import jsonschema
import pytest

from tests.support.stdio import NEVER_SOON
from tests.support.wire import Wire

STREAM_ID = "io.modelcontextprotocol/subscriptionId"
FIRED = {"name": "cron.fired"}


class EventsWire(Wire):
    def next_on(self, stream):
        """The stream's next message, as its kind and its parameters."""
        found = self._first(lambda m: "params" in m and m["params"]["_meta"][STREAM_ID] == stream)
        return found["method"].removeprefix("notifications/events/"), found["params"]

    def fire(self, name):
        self.tool("schedule_cron", prompt="A private matter", name=name, **NEVER_SOON)
        return self.tool("fire_cron", job_id=name)["event"]

    def poll(self, **params):
        return self.ask("events/poll", FIRED | params)


@pytest.fixture
def wire(tmp_path):
    with EventsWire(tmp_path) as wire:
        yield wire


@pytest.fixture(scope="module")
def idle_wire(tmp_path_factory):
    with EventsWire(tmp_path_factory.mktemp("store")) as wire:
        yield wire


def names(page):
    return [occurrence["data"]["name"] for occurrence in page["events"]]


def test_the_type_is_advertised_and_its_occurrences_fit_it(wire):
    extensions = wire.ask("server/discover")["capabilities"]["extensions"]
    assert extensions["io.modelcontextprotocol/events"] == {}
    (offered,) = wire.ask("events/list")["events"]
    assert (offered["name"], offered["delivery"]) == ("cron.fired", ["push", "poll"])
    assert offered["inputSchema"]["properties"]["backlog"]["default"] is True

    job = wire.tool("schedule_cron", prompt="A private matter", **NEVER_SOON)["job"]
    event = wire.tool("fire_cron", job_id=job["id"])["event"]
    page = wire.poll()
    (occurrence,) = page["events"]
    jsonschema.validate(occurrence["data"], offered["payloadSchema"])
    assert occurrence.keys() == {"eventId", "name", "timestamp", "data"}
    assert "claim_events" in occurrence["data"].pop("note")
    assert occurrence["data"] == {
        key: event[key] for key in ("event_id", "job_id", "name", "slot_at_utc")
    }
    assert (page["resultType"], page["truncated"], page["hasMore"]) == ("complete", False, False)
    assert wire.tool("list_runs")["runs"][0]["attempts"] == 0


def test_polls_page_through_what_is_new(wire):
    wire.fire("earlier")
    start = wire.poll(arguments={"backlog": False}, cursor=None)
    for name in "abc":
        wire.fire(name)
    first = wire.poll(cursor=start["cursor"], maxEvents=2)
    second = wire.poll(cursor=first["cursor"], maxEvents=2)
    last = wire.poll(cursor=second["cursor"])
    pages = [(names(page), page["hasMore"]) for page in (start, first, second, last)]
    assert pages == [([], False), (["a", "b"], True), (["c"], False), ([], False)]
    assert wire.poll(cursor=first["cursor"])["events"] == second["events"]


def test_a_stream_tells_the_backlog_a_slot_and_a_redelivery(wire):
    wire.fire("waiting")
    stream = wire.send("events/stream", FIRED)
    kind, active = wire.next_on(stream)
    assert (kind, active["truncated"], active["heartbeatMs"]) == ("active", False, 30_000)
    assert wire.next_on(stream)[1]["data"]["name"] == "waiting"

    wire.tool("schedule_timer", prompt="Stretch", name="timer", after="1s", durable=False)
    kind, first = wire.next_on(stream)
    wire.tool("claim_events", event_id=first["data"]["event_id"], lease_seconds=1)
    _, again = wire.next_on(stream)
    assert (kind, first["data"]["name"], again["data"]) == ("event", "timer", first["data"])
    assert again["eventId"] != first["eventId"]

    assert names(wire.poll(cursor=active["cursor"])) == ["waiting", "timer"]
    assert [found["eventId"] for found in wire.poll(cursor=first["cursor"])["events"]] == [
        again["eventId"]
    ]


def test_a_stream_begins_with_its_gap(wire):
    cursor = wire.poll()["cursor"]
    event = wire.fire("over")
    wire.tool("claim_events")
    wire.tool("ack_event", event_id=event["event_id"], outcome="done")
    wire.fire("waiting")
    stream = wire.send("events/stream", FIRED | {"cursor": cursor})
    kind, active = wire.next_on(stream)
    assert (kind, active["truncated"]) == ("active", True)
    assert wire.next_on(stream)[1]["data"]["name"] == "waiting"
    resumed = wire.poll(cursor=active["cursor"])
    assert (names(resumed), resumed["truncated"]) == (["waiting"], False)


def test_cancelling_one_stream_leaves_the_other(wire):
    gone, kept = (wire.send("events/stream", FIRED | {"heartbeatMs": 1}) for _ in range(2))
    assert [wire.next_on(stream)[1]["heartbeatMs"] for stream in (gone, kept)] == [1000, 1000]
    wire.write(method="notifications/cancelled", params={"requestId": gone})
    wire.poll()
    wire.unread.clear()
    wire.fire("news")
    while (told := wire.next_on(kept))[0] != "event":
        pass
    kind, beat = wire.next_on(kept)
    assert (kind, beat["cursor"]) == ("heartbeat", told[1]["cursor"])
    assert wire.unread == []


def test_a_store_in_trouble_is_told_and_outlived(wire, tmp_path):
    wire.tool("schedule_cron", prompt="Look", **NEVER_SOON)
    stream = wire.send("events/stream", FIRED | {"heartbeatMs": 1000})
    wire.next_on(stream)
    state = tmp_path / "state.json"
    sound = state.read_bytes()
    state.write_text("{")
    while (told := wire.next_on(stream))[0] != "error":
        pass
    for error in told[1]["error"], wire.poll(), wire.ask("events/stream", FIRED):
        assert (error["code"], error["message"].split(":")[0]) == (-32603, "store_unreadable")

    state.write_bytes(sound)
    wire.fire("mended")
    while (told := wire.next_on(stream))[0] != "event":
        pass
    assert told[1]["data"]["name"] == "mended"


@pytest.mark.parametrize("method", ["events/poll", "events/stream"])
@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"name": "cron.misfired"}, -32023),
        ({}, -32602),
        (FIRED | {"arguments": {"backlog": "yes"}}, -32602),
        (FIRED | {"arguments": {"identity": "someone"}}, -32602),
        (FIRED | {"cursor": "yesterday"}, -32602),
        (FIRED | {"maxAgeMs": -1}, -32602),
        (FIRED | {"maxEvents": 0, "heartbeatMs": "often"}, -32602),
    ],
)
def test_a_bad_subscription_is_refused(idle_wire, method, params, code):
    assert idle_wire.ask(method, params)["code"] == code


def test_webhooks_are_not_offered(idle_wire):
    delivery = {"mode": "webhook", "url": "https://hooks.invalid/"}
    error = idle_wire.ask("events/subscribe", FIRED | {"delivery": delivery})
    assert error["code"] == -32026
    assert error["data"] == {"feature": "deliveryMode", "value": "webhook"}


def test_the_older_era_has_no_events(tmp_path):
    hello = {"capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    with EventsWire(tmp_path, envelope={}) as wire:
        greeting = wire.ask("initialize", hello | {"protocolVersion": "2025-11-25"})
        wire.write(method="notifications/initialized")
        assert "io.modelcontextprotocol/events" not in json.dumps(greeting)
        assert wire.ask("events/list")["code"] == wire.poll()["code"] == -32601

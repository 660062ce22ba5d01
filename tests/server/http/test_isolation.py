"""An identity cannot read, change, claim or hear of another's work."""

import pytest

from tests.support.http_wire import FIRED, INITIALIZE, frames, message, stateless

RESOURCES = ["cron://inbox", "cron://jobs", "cron://runs"]


def test_nothing_can_be_read(wire, stranger):
    event = wire.fire()
    assert stranger.tool("list_cron")["jobs"] == stranger.tool("list_runs")["runs"] == []
    assert stranger.tool("list_cron")["waiting"] == 0
    for uri in RESOURCES:
        assert event["job_id"] in wire.rpc("resources/read", {"uri": uri}).text
        assert event["job_id"] not in stranger.rpc("resources/read", {"uri": uri}).text


def test_nothing_can_be_changed_or_claimed(wire, stranger):
    event = wire.fire()
    before = wire.tool("list_cron")["jobs"], wire.tool("list_runs")["runs"]
    attempts = [
        ("ack_event", {"event_id": event["event_id"], "outcome": "done"}),
        ("fire_cron", {"event_id": event["event_id"]}),
    ]
    for reference in (event["job_id"], event["name"]):
        job = {"job_id": reference}
        attempts += [(tool, job) for tool in ("list_cron", "cancel_cron", "fire_cron")]
        attempts.append(("update_cron", job | {"prompt": "Something else"}))
    for tool, arguments in attempts:
        assert stranger.refusal(tool, **arguments).startswith("not_found: "), tool
    assert stranger.tool("claim_events")["events"] == []
    by_id = {"name": "claim_events", "arguments": {"event_id": event["event_id"]}}
    assert event["prompt"] not in stranger.rpc("tools/call", by_id).text
    assert (wire.tool("list_cron")["jobs"], wire.tool("list_runs")["runs"]) == before


def test_a_name_is_taken_only_for_its_owner(wire, stranger):
    assert wire.fire("build")["job_id"] != stranger.fire("build", "Another prompt")["job_id"]


def test_the_identity_is_no_argument(wire):
    assert wire.refusal("list_cron", identity="other").startswith("invalid_argument: ")


def test_a_listener_hears_nothing(server, wire, stranger):
    everything = {"notifications": {"resourceSubscriptions": RESOURCES}}
    request = stateless("subscriptions/listen", everything)
    with stranger.stream("POST", "/mcp", **request) as response, wire.listening("listen") as own:
        overheard = frames(response)
        next(overheard)
        wire.fire()
        next(own)
        server.revoke(stranger.token)
        assert [frame.get("method") for frame in overheard] == [None]


def test_an_older_subscriber_hears_nothing(server, wire, stranger):
    session = stranger.session()
    for uri in RESOURCES:
        subscribe = message("resources/subscribe", {"uri": uri})
        assert '"result"' in stranger.post("/mcp", json=subscribe, headers=session).text
    with stranger.stream("GET", "/mcp", headers=session) as response:
        with wire.listening("listen") as own:
            wire.fire()
            next(own)
        server.revoke(stranger.token)
        assert list(frames(response)) == []


def test_events_and_their_cursors_give_nothing_away(wire, stranger):
    cursor = wire.result("events/poll", FIRED)["cursor"]
    with stranger.listening("events") as heard:
        wire.fire("private")
        assert len(wire.result("events/poll", FIRED | {"cursor": cursor})["events"]) == 1
        assert stranger.result("events/poll", FIRED | {"cursor": cursor})["events"] == []
        stranger.fire("own")
        assert next(heard)["params"]["data"]["name"] == "own"


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE"])
def test_a_session_id_is_of_no_use_to_another(wire, stranger, method):
    session = wire.session()
    stolen = stranger.request(method, "/mcp", json=message("ping"), headers=session)
    assert stolen.status_code == 404
    assert wire.post("/mcp", json=message("ping"), headers=session).status_code == 200


def test_an_sse_endpoint_is_of_no_use_to_another(wire, stranger):
    with wire.opening("sse") as response:
        stream = frames(response)
        endpoint, hello = next(stream), message("initialize", INITIALIZE)
        assert stranger.post(endpoint, json=hello).status_code == 404
        assert wire.post(endpoint, json=hello).status_code == 202

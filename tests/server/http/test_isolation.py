"""An identity cannot read, change, claim or hear of another's work."""

import pytest

from tests.support.http_wire import FIRED, INITIALIZE, frames, message, stateless

RESOURCES = ["cron://inbox", "cron://jobs", "cron://runs"]


def test_nothing_can_be_read(wire, outsider):
    event = wire.fire()
    assert outsider.tool("list_cron")["jobs"] == outsider.tool("list_runs")["runs"] == []
    assert outsider.tool("list_cron")["waiting"] == 0
    for uri in RESOURCES:
        assert event["job_id"] in wire.rpc("resources/read", {"uri": uri}).text
        assert event["job_id"] not in outsider.rpc("resources/read", {"uri": uri}).text


def test_nothing_can_be_changed_or_claimed(wire, outsider):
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
        assert outsider.refusal(tool, **arguments).startswith("not_found: "), tool
    assert outsider.tool("claim_events")["events"] == []
    by_id = {"name": "claim_events", "arguments": {"event_id": event["event_id"]}}
    assert event["prompt"] not in outsider.rpc("tools/call", by_id).text
    assert (wire.tool("list_cron")["jobs"], wire.tool("list_runs")["runs"]) == before


def test_a_name_is_taken_only_for_its_owner(wire, outsider):
    assert wire.fire("build")["job_id"] != outsider.fire("build", "Another prompt")["job_id"]


def test_the_identity_is_no_argument(wire):
    assert wire.refusal("list_cron", identity="other").startswith("invalid_argument: ")


def test_a_listener_hears_nothing(server, wire, outsider):
    everything = {"notifications": {"resourceSubscriptions": RESOURCES}}
    request = stateless("subscriptions/listen", everything)
    with outsider.stream("POST", "/mcp", **request) as response, wire.listening("listen") as own:
        overheard = frames(response)
        next(overheard)
        wire.fire()
        next(own)
        server.revoke(outsider.token)
        assert [frame.get("method") for frame in overheard] == [None]


def test_an_older_subscriber_hears_nothing(server, wire, outsider):
    session = outsider.session()
    for uri in RESOURCES:
        subscribe = message("resources/subscribe", {"uri": uri})
        assert '"result"' in outsider.post("/mcp", json=subscribe, headers=session).text
    with outsider.stream("GET", "/mcp", headers=session) as response:
        with wire.listening("listen") as own:
            wire.fire()
            next(own)
        server.revoke(outsider.token)
        assert list(frames(response)) == []


def test_events_and_their_cursors_give_nothing_away(wire, outsider):
    cursor = wire.result("events/poll", FIRED)["cursor"]
    with outsider.listening("events") as heard:
        wire.fire("private")
        assert len(wire.result("events/poll", FIRED | {"cursor": cursor})["events"]) == 1
        assert outsider.result("events/poll", FIRED | {"cursor": cursor})["events"] == []
        outsider.fire("own")
        assert next(heard)["params"]["data"]["name"] == "own"


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE"])
def test_a_session_id_is_of_no_use_to_another(wire, outsider, method):
    session = wire.session()
    stolen = outsider.request(method, "/mcp", json=message("ping"), headers=session)
    assert stolen.status_code == 404
    assert wire.post("/mcp", json=message("ping"), headers=session).status_code == 200


def test_an_sse_endpoint_is_of_no_use_to_another(wire, outsider):
    with wire.opening("sse") as response:
        stream = frames(response)
        endpoint, hello = next(stream), message("initialize", INITIALIZE)
        assert outsider.post(endpoint, json=hello).status_code == 404
        assert wire.post(endpoint, json=hello).status_code == 202

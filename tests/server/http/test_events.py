"""What the Events extension has to do on HTTP. tests/server/test_events.py has the rest."""

import pytest

from tests.support.http_wire import FIRED, STREAM_ID, frames, message, stateless

NAMED = ["events/poll", "events/stream", "events/subscribe", "events/unsubscribe"]


@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("header", [{}, {"Mcp-Name": "another"}], ids=["missing", "different"])
def test_mcp_name_must_match(wire, method, header):
    request = stateless(method, FIRED)
    del request["headers"]["Mcp-Name"]
    response = wire.post("/mcp", json=request["json"], headers=request["headers"] | header)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32020)


def test_mcp_name_may_be_base64_and_a_list_needs_none(wire):
    request = stateless("events/poll", FIRED)
    request["headers"]["Mcp-Name"] = "=?base64?Y3Jvbi5maXJlZA==?="
    assert wire.post("/mcp", **request).json()["result"]["events"] == []
    assert wire.result("events/list")["events"][0]["delivery"] == ["push", "poll"]


@pytest.mark.parametrize(
    ("params", "code"),
    [({"name": "other"}, -32023), (FIRED | {"arguments": {"backlog": "yes"}}, -32602)],
)
def test_an_invalid_subscription_opens_no_stream(wire, params, code):
    response = wire.rpc("events/stream", params)
    assert response.headers["Content-Type"] == "application/json"
    assert response.json()["error"]["code"] == code


def test_heartbeats_are_data_frames_with_a_cursor_to_resume_from(wire):
    request = stateless("events/stream", FIRED | {"heartbeatMs": 1000})
    wire.fire("before")
    with wire.stream("POST", "/mcp", **request) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        stream = frames(response)
        active, event, beat = next(stream), next(stream), next(stream)
    for frame, kind in [(active, "active"), (event, "event"), (beat, "heartbeat")]:
        assert frame["method"] == f"notifications/events/{kind}"
        assert frame["params"]["_meta"] == {STREAM_ID: 7}
    assert active["params"]["heartbeatMs"] == 1000

    wire.fire("meanwhile")
    request = stateless("events/stream", FIRED | {"cursor": beat["params"]["cursor"]})
    with wire.stream("POST", "/mcp", **request) as response:
        stream = frames(response)
        assert next(stream)["params"]["truncated"] is False
        assert next(stream)["params"]["data"]["name"] == "meanwhile"


def test_an_older_session_has_no_events(wire):
    response = wire.post("/mcp", json=message("events/poll", FIRED), headers=wire.session())
    assert next(frames(response))["error"]["code"] == -32601

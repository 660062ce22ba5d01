"""Bearer tokens, from the command that makes them to the streams that end with them."""

import json
import subprocess

import pytest

from tests.support.http import serving
from tests.support.http_wire import STREAM_ID, STREAMS, Wire, message, stateless
from tests.support.programs import MCP_CRON
from tests.support.waiting import until

GUARDED = [
    ("POST", "/mcp"),
    ("POST", "/mcp/"),
    ("GET", "/mcp"),
    ("DELETE", "/mcp"),
    ("GET", "/sse"),
    ("POST", "/messages/"),
    ("GET", "/metrics"),
]


def command(store, *arguments):
    return subprocess.run(
        [MCP_CRON, *arguments, "--store", store], capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_nobody_gets_in_without_a_valid_token(server, token, method, path):
    altered = token[:-1] + ("1" if token.endswith("0") else "0")
    for header in ("", "Bearer", f"Bearer {altered}", f"Basic {token}", token, b"Bearer \xe9"):
        headers = {"Authorization": header} if header else {}
        response = server.request(method, f"{path}?access_token={token}", headers=headers)
        assert response.status_code == 401, header
        assert response.headers["WWW-Authenticate"].startswith("Bearer ")


def test_the_scheme_may_have_any_case_and_spacing(server, token):
    headers = {"Authorization": f"bearer   {token}"}
    assert server.request("GET", "/metrics", headers=headers).status_code == 200


def test_a_token_is_made_listed_and_revoked_while_the_server_runs(server, identity):
    [token] = command(server.store, "token", "add", identity).stdout.splitlines()
    with Wire(server, token) as wire:
        assert wire.fire()["identity"] == identity
        listing = command(server.store, "token", "list", "--json").stdout
        [listed] = [it for it in json.loads(listing)["tokens"] if it["identity"] == identity]
        assert token not in listing
        for file in server.store.rglob("*.json"):
            assert token not in file.read_text()

        assert command(server.store, "token", "revoke", listed["id"]).returncode == 0
        assert wire.rpc("tools/list").status_code == 401
    again = command(server.store, "token", "revoke", listed["id"], "--json")
    assert (again.returncode, json.loads(again.stdout)["error"]["code"]) == (1, "not_found")


@pytest.mark.parametrize("name", ["", " ada", "a\nb", "a" * 256], ids=len)
def test_an_unfit_identity_is_refused(tmp_path, name):
    done = command(tmp_path, "token", "add", name)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot be an identity" in done.stderr


@pytest.mark.parametrize("kind", STREAMS)
def test_revoking_ends_the_tokens_streams_and_no_others(server, identity, token, wire, kind):
    with Wire(server, server.token(identity)) as spared, spared.listening("listen") as heard:
        with wire.listening(kind) as rest:
            server.revoke(token)
            last = list(rest)
        spared.fire()
        assert next(heard)["method"] == "notifications/resources/updated"
    if kind == "events":
        assert last[0]["method"] == "notifications/events/terminated"
        assert last[0]["params"]["error"]["code"] == -32024
        assert last[0]["params"]["_meta"] == {STREAM_ID: 7}


def test_revoking_ends_a_claim_that_waits(server, identity, token, wire):
    claim = message("tools/call", {"name": "claim_events", "arguments": {"wait_seconds": 50}})
    with wire.stream("POST", "/mcp", json=claim, headers=wire.session()) as response:
        server.revoke(token)
        assert b"structuredContent" not in response.read()
    with Wire(server, server.token(identity)) as successor:
        successor.fire()
        assert successor.tool("claim_events")["events"][0]["attempt"] == 1


def test_every_server_on_a_database_knows_a_token_and_its_revocation(postgres_url):
    with serving(postgres_url) as one, serving(postgres_url) as other:
        token = one.token()
        with Wire(one, token) as here, Wire(other, token) as there:
            with there.listening("listen") as rest:
                here.fire()
                assert next(rest)["params"]["uri"] == "cron://inbox"
                one.revoke(token)
                assert "result" in list(rest)[-1]
            assert [it.rpc("tools/list").status_code for it in (here, there)] == [401, 401]


def test_while_the_store_is_down_a_good_token_is_never_called_bad(postgres_server, postgres_url):
    with serving(postgres_url) as server, Wire(server, server.token()) as wire:
        wire.fire()
        with postgres_server.stopped():
            assert wire.refusal("list_cron").startswith("store_unavailable: ")
            unknown = server.request("GET", "/metrics", "mcpcron_" + "0" * 64)
            assert unknown.status_code == 503
            assert "postgresql" not in unknown.text
        until(lambda: server.request("GET", "/healthz").status_code == 200)
        assert wire.tool("list_cron")["waiting"] == 1


def test_without_auth_everyone_is_the_given_identity(tmp_path):
    with serving(tmp_path, "--no-auth", "--identity", "solo") as server, Wire(server, None) as wire:
        assert wire.fire()["identity"] == "solo"
        request = stateless("tools/list")
        request["headers"]["Origin"] = "https://elsewhere.example"
        assert wire.post("/mcp", **request).status_code == 403


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--transport http --no-auth --host 0.0.0.0", "loopback only"),
        ("--transport http --no-auth --host ::", "loopback only"),
        ("--transport http --jwt-issuer https://id.example", "--jwt-audience"),
        ("--transport http --jwt-issuer id.example --jwt-audience cron", "https://"),
        ("--transport http --jwt-scope cron", "--jwt-issuer"),
        ('--transport http --jwt-scope "cron"', "no quote"),
        ("--transport http --allow-host *", "one host's name"),
        ("--transport http --workspace .", "no meaning over HTTP"),
        ("--port 9000", "needs --transport http"),
    ],
)
def test_unsafe_or_pointless_flags_are_refused(tmp_path, flags, cause):
    done = command(tmp_path, "serve", *flags.split())
    assert done.returncode == 2
    assert cause in done.stderr

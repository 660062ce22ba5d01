import sys

import pytest

from tests.support.http import serving

PATHS = ["/mcp", "/sse", "/messages/", "/metrics", "/healthz", "/hooks/any", "/"]


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    flags = "--allow-host", "https://Cron.Example.com:8443/, other.example"
    with serving(tmp_path_factory.mktemp("store"), *flags) as server:
        yield server


def status(server, **headers):
    return server.request("GET", "/healthz", headers=headers).status_code


@pytest.mark.parametrize("path", PATHS)
def test_no_route_serves_a_foreign_host_or_origin(server, token, path):
    for header, value, refusal in [("Host", "a.example", 421), ("Origin", "http://a.example", 403)]:
        response = server.request("GET", path, token, {header: value})
        assert response.status_code == refusal
        assert "--allow-host" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    "host", ["localhost.a.example", "127.0.0.1.a.example", "a.example@localhost", "[::1", ""]
)
def test_a_host_that_only_looks_local_is_foreign(server, host):
    assert status(server, Host=host) == 421


@pytest.mark.parametrize("origin", ["null", "http://localhost:1", "http://localhost.a.example"])
def test_another_page_on_this_machine_is_foreign(server, origin):
    assert status(server, Origin=origin) == 403


@pytest.mark.parametrize("name", ["127.0.0.1", "LocalHost", "[::1]"])
def test_the_servers_own_names_pass(server, name):
    address = f"{name}:{server.port}"
    assert status(server, Host=address, Origin=f"http://{address}") == 200


def test_allowed_names_pass_and_nothing_like_them(proxied):
    assert status(proxied, Host="cron.example.com", Origin="https://cron.example.com") == 200
    assert status(proxied, Host="OTHER.example.:80") == 200
    assert status(proxied, Host="sub.cron.example.com") == 421
    assert status(proxied, Host="cron.example.com", Origin="https://example.com") == 403


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_the_checks_hold_whatever_the_address_bound(tmp_path):
    with serving(tmp_path, "--host", "127.0.0.2") as server:
        assert status(server) == 200
        assert status(server, Host="a.example") == 421
        assert status(server, Origin="http://a.example") == 403

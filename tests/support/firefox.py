"""Firefox through geckodriver, which Playwright cannot drive. It can reach only loopback."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2

from tests.support.programs import TOOLS, missing
from tests.support.waiting import until

FOLDER = TOOLS / "firefox"
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,",
}


class Firefox:
    def __init__(self, http):
        self._http = http

    def send(self, path, **body):
        reply = self._http.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def _element(self, selector):
        [element] = self.send("element", using="css selector", value=selector).values()
        return f"element/{element}"

    def click(self, selector):
        self.send(f"{self._element(selector)}/click")

    def type(self, selector, text):
        self.send(f"{self._element(selector)}/value", text=text)

    def wait_for(self, selector, words):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        until(lambda: words in self.send("execute/sync", script=script, args=[selector]))


@contextmanager
def firefox(home):
    if not (FOLDER / "bin" / "geckodriver").exists():
        missing("needs Firefox and geckodriver: run .ci/tools")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [FOLDER / "bin" / "geckodriver", f"--port={port}", "--websocket-port=0"]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    options = {"binary": str(FOLDER / "bin/FirefoxApp/firefox"), "args": ["-headless"]}
    wanted = {"moz:firefoxOptions": options | {"prefs": OFFLINE}, "timeouts": {"implicit": 60_000}}

    def is_listening():
        with suppress(httpx2.ConnectError):
            return http.get("status").is_success

    with (
        subprocess.Popen(command, env=env) as driver,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):
        try:
            until(is_listening)
            session = Firefox(http).send("session", capabilities={"alwaysMatch": wanted})
            http.base_url = address = f"{http.base_url.join('session')}/{session['sessionId']}"
            try:
                yield Firefox(http)
            finally:
                http.delete(address)
        finally:
            driver.terminate()

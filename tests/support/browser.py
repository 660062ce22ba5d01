"""The system's Chromium, which can reach nothing but loopback, and `mcp-cron ui` to open in it."""

import os
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import MCP_CRON, program

PATIENCE_MS = 60_000
OFFLINE = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Half the CPU time of a new window goes to an address bar and a GPU that no test uses.
LEAN = [
    "--disable-gpu",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,PaintHolding",
]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    """While it is open, this thread can run no other event loop."""
    executable = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=OFFLINE + LEAN) as browser,
    ):
        yield browser


@contextmanager
def new_page(browser, **settings):
    usual = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB", "timezone_id": "UTC"}
    context = browser.new_context(**usual | settings)
    context.set_default_timeout(PATIENCE_MS)
    with context:
        yield context.new_page()


def press(view, name):
    view.get_by_role("button", name=name, exact=True).click()


def follow(view, name):
    view.get_by_role("link", name=name, exact=True).click()


def open_job(view, name):
    view.locator(".row", has_text=name).click()
    expect(view.locator("#detail h2")).to_have_text(name)
    return view.locator("#detail")


@contextmanager
def local_dashboard(store, *flags, browser_command=None):
    """The process of `mcp-cron ui`, and the address that it printed."""
    opening = {"BROWSER": browser_command} if browser_command else {"MCP_CRON_NO_BROWSER": "1"}
    command = [MCP_CRON, "ui", "--store", str(store), *map(str, flags)]
    env = os.environ | opening
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()

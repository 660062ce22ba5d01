"""A host that shows MCP Apps, in a browser tab: see apps_host.js."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.programs import TOOLS, missing, program, tools_path

# The App gets the least that a host gives: scripts, but no origin, storage, dialog or network.
PAGE = """<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; connect-src 'self';
  script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data:">
<iframe sandbox="allow-scripts" width="760" style="border: 0"></iframe>"""


def bundle_host(folder):
    packages = TOOLS / "npm" / "node_modules"
    if not (packages / "@modelcontextprotocol" / "ext-apps").exists():
        missing("needs @modelcontextprotocol/ext-apps: run .ci/tools")
    (folder / "node_modules").symlink_to(packages)
    shutil.copy(Path(__file__).with_suffix(".js"), folder / "host.js")
    command = [
        program("rolldown"),
        "host.js",
        "--platform=browser",
        "--format=iife",
        "-o",
        "out.js",
    ]
    subprocess.run(command, cwd=folder, env=os.environ | {"PATH": tools_path()}, check=True)
    return (folder / "out.js").read_text(encoding="utf-8")


class AppsHost:
    def __init__(self, page, script, server_url, token):
        self._page = page
        self._script = script
        self._url = f"{server_url}/host"  # the server refuses a client of another origin
        self._token = token

    def show(self, context=None, tools_only=False, **arguments):
        """Call `list_cron` as a model would, and give the frame that shows its App."""
        self._page.route(
            self._url, lambda route: route.fulfill(body=PAGE, content_type="text/html")
        )
        self._page.goto(self._url)
        self._page.add_script_tag(content=self._script)
        settings = {"token": self._token, "input": arguments, "toolsOnly": tools_only}
        self._page.evaluate("given => showApp(given)", settings | {"hostContext": context or {}})
        return self._page.frames[1]

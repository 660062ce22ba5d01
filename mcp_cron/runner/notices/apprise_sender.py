"""Sends notices through Apprise, in `apprise_process.py`.

Apprise takes more memory than all the rest of the runner, and a service may hang it. So it has a
process of its own, which lasts only while notices are likely.
"""

import json
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

import anyio
from anyio.abc import Process

from mcp_cron.core.capabilities import DESKTOP
from mcp_cron.errors import needs_extra
from mcp_cron.runner.notices.channels import name_of
from mcp_cron.runner.notices.notice import Notice

TIMEOUT_SECONDS = 60
COMMAND = (sys.executable, "-P", "-m", "mcp_cron.runner.notices.apprise_process")
FAULTS = {b"s": None, b"u": "Apprise cannot use its URL"}  # by the process's one-letter answer
REFUSED = "the service refused it, or cannot be reached"


class AppriseSender:
    def __init__(self) -> None:
        self._process: Process | None = None

    async def start(self) -> None:
        """Loading Apprise takes most of the second in which a notice should leave."""
        if self._process and self._process.returncode is not None:
            await self.close()
        if self._process is None and find_spec("apprise"):
            with suppress(OSError):
                self._process = await anyio.open_process(
                    COMMAND, stderr=subprocess.DEVNULL, start_new_session=True
                )

    async def send(self, url: str, notice: Notice) -> str | None:
        """Gives the reason if it did not arrive."""
        if find_spec("apprise") is None:
            return f"that {needs_extra('notify')}".removesuffix(".")
        await self.start()
        if (process := self._process) and process.stdin and process.stdout:
            gone = (OSError, anyio.BrokenResourceError, anyio.EndOfStream)
            with suppress(*gone), anyio.move_on_after(TIMEOUT_SECONDS):
                await process.stdin.send(_request(url, notice))
                return FAULTS.get(await process.stdout.receive(1), REFUSED)
        await self.close()
        return REFUSED

    async def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            with anyio.CancelScope(shield=True):
                await process.aclose()


def _request(url: str, notice: Notice | None = None) -> bytes:
    return f"{json.dumps([url, notice])}\n".encode()


def problems_with(urls: Mapping[str, str]) -> list[str]:
    """Why nothing could be sent to some of these URLs, each given with where it was set."""
    urls = {url: source for url, source in urls.items() if url != DESKTOP.name}
    if not urls or find_spec("apprise") is None:
        return [f"{source} {needs_extra('notify')}" for source in urls.values()]
    requests = b"".join(map(_request, urls))
    done = subprocess.run(COMMAND, input=requests, capture_output=True, start_new_session=True)
    return [
        f"Apprise cannot use what {source} was given ({name_of(url)}). It takes URLs such as "
        "ntfys://TOPIC, or jsons://HOST/PATH for a webhook of your own."
        for index, (url, source) in enumerate(urls.items())
        if done.stdout[index : index + 1] != b"s"
    ]

"""Sends notices through Apprise, in a process of its own.

Apprise takes more memory than all the rest of the runner, and a service may hang it. As a script
this reads its order on standard input, so that no URL is in a process list, and prints the index
of each URL that is usable or of each message that was sent.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from subprocess import DEVNULL, run

import anyio

from mcp_cron.errors import CronError, needs_extra

TIMEOUT_SECONDS = 60
COMMAND = (sys.executable, "-P", "-m", __name__)

Message = tuple[str, str, str]  # a title, a body and one of Apprise's types


class AppriseSender:
    def __init__(self, url: str) -> None:
        scheme, separator, _ = url.partition("://")
        # The rest of such a URL is a secret.
        self.name = f"{scheme}://…" if separator and scheme.isalnum() else "a URL with no scheme"
        self.url = url

    async def send(self, messages: Sequence[Message], arrived: set[int]) -> None:
        """Add the index of each message that arrives, so that a cancel loses none."""
        order = json.dumps({"url": self.url, "messages": messages}).encode()
        with suppress(OSError, anyio.BrokenResourceError), anyio.move_on_after(TIMEOUT_SECONDS):
            async with await anyio.open_process(
                COMMAND, stderr=DEVNULL, start_new_session=True
            ) as process:
                assert process.stdin
                assert process.stdout
                await process.stdin.send(order)
                await process.stdin.aclose()
                async for lines in process.stdout:
                    arrived |= _indexes(lines)


def check(senders: Sequence[AppriseSender]) -> None:
    if find_spec("apprise") is None:
        raise CronError("invalid_argument", f"--notify {needs_extra('notify')}")
    order = json.dumps({"check": [sender.url for sender in senders]}).encode()
    usable = _indexes(run(COMMAND, input=order, capture_output=True, start_new_session=True).stdout)
    for index, sender in enumerate(senders):
        if index not in usable:
            raise CronError(
                "invalid_argument",
                f"Apprise cannot use what --notify was given ({sender.name}). It takes URLs such "
                "as ntfys://TOPIC, or jsons://HOST/PATH for a webhook of your own.",
            )


def _indexes(output: bytes) -> set[int]:
    return {int(word) for word in output.split() if word.isdigit()}


def _carry_out() -> None:
    order = json.load(sys.stdin)

    from apprise import Apprise, NotifyFormat

    for index, url in enumerate(order.get("check", ())):
        if Apprise().add(url):
            print(f"{index}\n", end="", flush=True)
    service = Apprise(order.get("url"))
    for index, (title, body, tone) in enumerate(order.get("messages", ())):
        # As text, so that Apprise escapes it for a service that takes markup.
        if service.notify(body, title, tone, body_format=NotifyFormat.TEXT):
            print(f"{index}\n", end="", flush=True)


if __name__ == "__main__":
    _carry_out()

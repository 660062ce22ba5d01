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
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from mcp_cron.errors import CronError, needs_extra

TIMEOUT_SECONDS = 60

Message = tuple[str, str, str]  # a title, a body and one of Apprise's types


class AppriseSender:
    def __init__(self, url: str) -> None:
        scheme, separator, _ = url.partition("://")
        # The rest of such a URL is a secret.
        self.name = f"{scheme}://…" if separator and scheme.isalnum() else "a URL with no scheme"
        self.url = url
        self._process: Popen[bytes] | None = None

    def send(self, messages: Sequence[Message]) -> set[int]:
        """The indexes of the messages that arrived."""
        with suppress(OSError):
            self._process = _start()
            return _answer(self._process, {"url": self.url, "messages": messages})
        return set()

    def recall(self) -> None:
        """Cut short the `send` that another thread is in."""
        if self._process:
            self._process.kill()


def check(senders: Sequence[AppriseSender]) -> None:
    if find_spec("apprise") is None:
        raise CronError("invalid_argument", f"--notify {needs_extra('notify')}")
    usable = _answer(_start(), {"check": [sender.url for sender in senders]})
    for index, sender in enumerate(senders):
        if index not in usable:
            raise CronError(
                "invalid_argument",
                f"Apprise cannot use what --notify was given ({sender.name}). It takes URLs such "
                "as ntfys://TOPIC, or jsons://HOST/PATH for a webhook of your own.",
            )


def _start() -> Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)


def _answer(process: Popen[bytes], order: dict[str, object]) -> set[int]:
    try:
        output, _ = process.communicate(json.dumps(order).encode(), TIMEOUT_SECONDS)
    except TimeoutExpired:
        process.kill()
        output, _ = process.communicate()
    return {int(word) for word in output.split() if word.isdigit()}


def _carry_out() -> None:
    order = json.load(sys.stdin)

    from apprise import Apprise, NotifyFormat

    for index, url in enumerate(order.get("check", ())):
        if Apprise().add(url):
            print(index, flush=True)
    service = Apprise(order.get("url"))
    for index, (title, body, tone) in enumerate(order.get("messages", ())):
        # As text, so that Apprise escapes it for a service that takes markup.
        if service.notify(body, title, tone, body_format=NotifyFormat.TEXT):
            print(index, flush=True)


if __name__ == "__main__":
    _carry_out()

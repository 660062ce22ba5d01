"""The process that holds Apprise. Its requests come on standard input, so that no URL is in a
process list: each line is a URL and a notice, or a URL to check. It answers each with a letter:
s for success, u for an unusable URL, r for a refusal."""

import html
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from apprise import Apprise, NotifyFormat, OverflowMode
from markdown_it import MarkdownIt

from mcp_cron.runner.notices.notice import Notice

# Apprise's own conversion would pass on raw HTML and remote images.
MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("image")
)
TITLE_MARKUP = 20  # what Apprise puts around a title that goes into the body
# In characters. A service may take less than Apprise knows of, or count bytes.
SHORTER_TRIES = (4000, 600, 200)


def send(apprise: Any, notice: Notice) -> bool:
    service = apprise[0]
    form, title = service.resolve_format(NotifyFormat.MARKDOWN), notice.title
    if form == NotifyFormat.HTML and service.title_maxlen <= 0:
        title = html.escape(title)
    room = service.body_maxlen
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        room -= min(len(title) + TITLE_MARKUP, room // 2)
    if service.overflow_mode == OverflowMode.SPLIT:
        room = sys.maxsize
    else:
        service.overflow_mode = OverflowMode.TRUNCATE
    bodies = (_body(notice, form, min(room, size)) for size in (room, *SHORTER_TRIES))
    return any(
        apprise.notify(body, title, notice.tone, body_format=form) for body in dict.fromkeys(bodies)
    )


def _body(notice: Notice, form: NotifyFormat, room: int) -> str:
    most = min(room, len(notice.text()))
    while True:
        text = notice.text(most)
        body = MARKDOWN.render(text) if form == NotifyFormat.HTML else text
        if len(body) <= room or most <= 1:
            return body
        most = min(most - 1, most * room // len(body))


def _answer(url: str, notice: list[Any] | None) -> str:
    apprise = Apprise()
    if not apprise.add(url):
        return "u"
    sent = [send(Apprise(service), Notice(*notice)) for service in apprise] if notice else []
    return "s" if all(sent) else "r"


if __name__ == "__main__":
    Apprise().add("json://localhost")  # loads every plugin before the first request
    for line in sys.stdin.buffer:
        with redirect_stdout(sys.stderr):
            letter = _answer(*json.loads(line))
        print(letter, end="", flush=True)

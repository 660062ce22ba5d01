"""The part of `setup` that asks where results should go, and proves that they arrive.

The test is sent from this process, so that it leaves no run and no warning behind.
"""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import anyio

from mcp_cron.agenda.caller import DEFAULT_CHANNEL, DESKTOP
from mcp_cron.agents.install.settings_file import SettingsFile
from mcp_cron.cli.output import Questions, say, warn
from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.install.files import write_file
from mcp_cron.install.launch import NAME
from mcp_cron.notices.channels import desktop, name_of, open_channel
from mcp_cron.notices.channels.apprise import problems_with
from mcp_cron.notices.channels.base import Message, SendProgress
from mcp_cron.pairings import SCHEME as PAIRED

TEST = Message(title=f"{NAME}: Reminder", news=f"{NAME} is set up. This is a test reminder.")
HIDDEN = (
    "Then the system hides it. Allow notifications from Script Editor on macOS, or from Windows "
    "PowerShell on Windows, and try again."
)


class Choice(NamedTuple):
    """One answer to where results should go."""

    description: str
    # Sets it up, and gives whether that worked.
    set_up: Callable[[ConfigFile, Questions], bool]


def set_up_notices(file: ConfigFile, service_urls: Sequence[str], questions: Questions) -> None:
    """Prove the default channels. If there is none, or one fails, offer the others."""
    in_file = file.read().channels.get(DEFAULT_CHANNEL)
    urls = dict.fromkeys(filter(None, (*service_urls, in_file)))
    proven = [_prove(url, questions) for url in urls]
    if proven and (all(proven) or not questions.are_asked):
        return
    choices = _choices()
    default = "desktop" if "desktop" in choices else "later"
    while True:
        descriptions = {name: choice.description for name, choice in choices.items()}
        name = questions.choose("Where should results and questions go?", descriptions, default)
        if choices[name].set_up(file, questions):
            return
        default = "later"


def _choices() -> dict[str, Choice]:
    here = {"desktop": Choice("This desktop", _use_desktop)} if desktop.is_there() else {}
    return {
        **here,
        "url": Choice("A phone, chat or mailbox, by an Apprise URL such as ntfy's", _use_url),
        "telegram": Choice("A phone from which you can also answer and allow", _use_telegram),
        "later": Choice("Decide later", _leave),
    }


def _use_desktop(file: ConfigFile, questions: Questions) -> bool:
    if not _prove(DESKTOP.name, questions):
        return False
    if DEFAULT_CHANNEL in file.read().channels:  # with none, the desktop is the default already
        _save(file, DESKTOP.name)
    return True


def _use_url(file: ConfigFile, questions: Questions) -> bool:
    say("With the ntfy app, subscribe to a topic that nobody could guess, and give ntfys://TOPIC.")
    url = questions.text("Apprise URL").strip("\"'<>")
    if not url:
        return False
    for problem in problems_with({url: "setup"}):
        warn(problem)
        return False
    if not _prove(url, questions):
        return False
    _save(file, url)
    return True


def _use_telegram(file: ConfigFile, questions: Questions) -> bool:
    from mcp_cron.cli.pair import USUAL_NAME, pair

    try:
        pair(USUAL_NAME, os.environ.get("MCP_CRON_API_URL"), file)
    except CronError as error:
        warn(error.message)
        return False
    url = PAIRED + USUAL_NAME
    if file.read().channels.get(DEFAULT_CHANNEL) != url:
        _save(file, url)
    return _prove(url, questions)


def _leave(_file: ConfigFile, _questions: Questions) -> bool:
    say(f"Read results with `{NAME} runs`. To have them sent to you, repeat `{NAME} setup`.")
    return True


def _prove(url: str, questions: Questions) -> bool:
    """Send a test, and give whether it arrived."""
    fault = anyio.run(_send_test, url)
    if fault:
        warn(f"The test reminder could not be sent to {name_of(url)}: {fault}.")
        return False
    say(f"Sent a test reminder to {name_of(url)}.")
    is_in_doubt = url == DESKTOP.name and desktop.may_hide_notices()
    if is_in_doubt and not questions.confirm("Did you see it?", unasked=True):
        warn(HIDDEN)
        return False
    return True


async def _send_test(url: str) -> str | None:
    """Send the test reminder, and give the cause if it did not arrive."""

    async def ignore(_progress: SendProgress) -> None:
        pass

    channel = open_channel(url)
    try:
        return (await channel.send(TEST, {}, ignore)).cause or None
    finally:
        await channel.close()


def _save(file: ConfigFile, url: str) -> None:
    old = SettingsFile.read(file.path)
    channels = old.table("channels")
    key = next((it for it in channels if it.strip().lower() == DEFAULT_CHANNEL), DEFAULT_CHANNEL)
    new = old.holding({**old.settings, "channels": {**channels, key: url}})
    write_file(file.path, new.content or b"")
    say(f"Saved it as the default channel in {file.path}")

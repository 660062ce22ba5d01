"""The kinds of channel. A new one is a module with a `Channel`, and a line in `open_channel`."""

from mcp_cron.notices.channels.base import Channel
from mcp_cron.pairings import SCHEME as PAIRED

DESKTOP_URL = "desktop"


def open_channel(url: str) -> Channel:
    """The channel for a value under `[channels]`. What no other kind knows is Apprise's."""
    if url == DESKTOP_URL:
        from mcp_cron.notices.channels.desktop import DesktopChannel

        return DesktopChannel()
    if url.startswith(PAIRED):
        from mcp_cron.telegram.channel import TelegramChannel

        return TelegramChannel(url.removeprefix(PAIRED))
    from mcp_cron.notices.channels.apprise import AppriseChannel

    return AppriseChannel(url)


def is_built_in(url: str) -> bool:
    """Whether this is the desktop or a paired chat, which need no Apprise and hold no secret."""
    return url == DESKTOP_URL or url.startswith(PAIRED)


def name_of(url: str) -> str:
    """What a message may call a URL. The rest of it is a secret."""
    if url == DESKTOP_URL:
        return "the desktop"
    if url.startswith(PAIRED):
        return "Telegram"
    scheme, separator, _ = url.partition("://")
    return f"{scheme}://…" if separator and scheme.isalnum() else "a URL with no scheme"

"""Where this machine sends notices: `--notify` URLs, the configuration's channels, the desktop."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.config import Config
from mcp_cron.notices.channels import DESKTOP_URL, is_built_in, name_of
from mcp_cron.notices.channels.base import Origin
from mcp_cron.notices.masking import secrets_in_settings, secrets_in_variables
from mcp_cron.notices.requests import LAST_RESORT
from mcp_cron.notices.wording import Pointers
from mcp_cron.text import hashed_key, quoted


class Address(NamedTuple):
    """One of the places that a channel's notices go to."""

    key: str  # what records call it, the same on every machine
    channel: str
    name: str  # fit to print
    url: str

    @property
    def is_implied(self) -> bool:
        """Whether it is the channel `desktop`, which is there without being asked for."""
        return self.channel == self.url == DESKTOP_URL


def origin_of(location: str, identity_key: str, folder: Path) -> Origin:
    """The origin of one identity's notices in the store, or on the server, at `location`."""
    return Origin(hashed_key(location, identity_key), folder)


@dataclass(frozen=True, kw_only=True)
class Routing:
    """A sender's settings at one moment."""

    config: Config
    urls: Sequence[str] = ()  # of `--notify`
    sends_results: bool = False  # `--notify-on all`
    is_one_off: bool = False  # it may lack the runner's `--notify`, so it has no last resort
    flags: Sequence[str] = ()  # that lead a command to the store and identity
    has_terminal: bool = True  # whether the person can type a command at all
    server: str | None = None  # the URL of the one that the runner works for
    origin: Origin | None = None  # without it, no notice can be answered in its chat

    def addresses(self) -> list[Address]:
        """Those of all channels. An unknown channel is never replaced by another."""
        named = {DESKTOP_URL: DESKTOP_URL} | self.config.channels
        urls = dict.fromkeys(filter(None, (*self.urls, named.pop(DEFAULT_CHANNEL, None))))
        found = [Address(hashed_key(url), DEFAULT_CHANNEL, name_of(url), url) for url in urls]
        if not found and not self.is_one_off:
            found.append(Address(LAST_RESORT, DEFAULT_CHANNEL, name_of(DESKTOP_URL), DESKTOP_URL))
        return found + [
            Address(f"channel-{hashed_key(name)}", name, f"the channel {quoted(name)}", url)
            for name, url in named.items()
        ]

    def pointers(self, identity: str) -> Pointers:
        """The commands and the dashboard for this identity's notices.

        A server has its dashboard beside its MCP endpoint.
        """
        if self.server is None:
            return Pointers(self.flags, None, self.config.dashboard_url, self.has_terminal)
        flags = [] if identity == DEFAULT_IDENTITY else ["--identity", identity]
        return Pointers(flags, self.server, self.config.dashboard_url or urljoin(self.server, "."))

    def secrets(self) -> set[str]:
        """The values that this machine knows to be secret."""
        urls = {*self.urls, *self.config.channels.values(), self.config.heartbeat_url or ""}
        urls = {url for url in urls if not is_built_in(url)}
        found = {*urls, *secrets_in_settings(urls), *secrets_in_variables(os.environ)}
        for profile in self.config.profiles.values():
            found.update(secrets_in_variables(profile.env))
            found.update(secrets_in_settings(profile.env.values()))
        return found

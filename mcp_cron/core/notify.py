"""Which of a job's runs the user is told of."""

from typing import Protocol

from mcp_cron.core.records import NotifyOn


class Wishes(Protocol):
    """The options of a job, which its runs keep."""

    @property
    def notify_on(self) -> NotifyOn | None: ...

    @property
    def channel(self) -> str | None: ...


def notify_on_for(wishes: Wishes, runners_default: NotifyOn) -> NotifyOn:
    return wishes.notify_on or ("all" if wishes.channel else runners_default)

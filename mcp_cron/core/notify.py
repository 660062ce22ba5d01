"""Which of a job's runs the user is told of."""

from mcp_cron.core.records import NotifyOn

DEFAULT_CHANNEL = "default"
NO_ADDRESS = "none"  # on the record of a notice that a job asked for, and that had nowhere to go
FALLBACK_DESKTOP = "desktop"  # on that of a reminder with no other channel


def notify_on_for(own: NotifyOn | None, channel: str | None, runners_default: NotifyOn) -> NotifyOn:
    return own or ("all" if channel else runners_default)

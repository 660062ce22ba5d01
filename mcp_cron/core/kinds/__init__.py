"""The kinds of schedule. Each is one module with a subclass of `Schedule`, and is listed here."""

from typing import Annotated, Literal

from pydantic import Field

from mcp_cron.core.kinds.base import Schedule
from mcp_cron.core.kinds.cron import Cron
from mcp_cron.core.kinds.file import FileTrigger
from mcp_cron.core.kinds.timer import Timer
from mcp_cron.core.kinds.webhook import Webhook

Kind = Literal["cron", "timer", "file", "webhook"]
AnySchedule = Annotated[Cron | Timer | FileTrigger | Webhook, Field(discriminator="kind")]
KINDS: dict[Kind, type[Schedule]] = {
    "cron": Cron,
    "timer": Timer,
    "file": FileTrigger,
    "webhook": Webhook,
}

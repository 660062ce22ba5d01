"""What holds a runner back and is on no job's record. It is kept where `doctor` can read it."""

from contextlib import suppress
from typing import Literal, NamedTuple

from mcp_cron.errors import CronError
from mcp_cron.stores.base import KeyValueStore

KIND = "troubles"

TroubleCode = Literal["turn_limit", "cost_limit", "outage", "config", "heartbeat", "notices"]


class Trouble(NamedTuple):
    code: TroubleCode
    message: str
    until: float  # when it is over, unless it is noted again
    subject: str = ""  # tells apart those with one code: a profile, or a notice's address


class Troubles:
    """One identity's. Writing one never fails."""

    def __init__(self, key_values: KeyValueStore, key: str) -> None:
        self._key_values = key_values
        self._prefix = key

    def note(self, trouble: Trouble) -> None:
        with suppress(CronError):
            key = self._key(trouble.code, trouble.subject)
            self._key_values.put(KIND, key, trouble._asdict(), synced=False)

    def clear(self, code: TroubleCode, subject: str = "") -> None:
        with suppress(CronError):
            self._key_values.delete(KIND, self._key(code, subject))

    def at(self, now: float) -> list[Trouble]:
        found = self._key_values.items(KIND, self._prefix).values()
        return [
            Trouble(it["code"], it["message"], it["until"], it["subject"])
            for it in found
            if it["until"] > now
        ]

    def _key(self, code: TroubleCode, subject: str) -> str:
        return f"{self._prefix}-{code}-{subject}"

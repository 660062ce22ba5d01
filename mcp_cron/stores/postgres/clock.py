"""The database's clock, which all servers go by."""

from datetime import datetime, timedelta

from mcp_cron.clock import Clock, system_clock


class DatabaseClock:
    """Tells the database's time without asking. A `substitute` replaces it altogether."""

    def __init__(self, substitute: Clock | None = None) -> None:
        self._substitute = substitute
        self._offset = timedelta(0)

    def __call__(self) -> datetime:
        return self._substitute() if self._substitute else system_clock() + self._offset

    def heard(self, answer: datetime, asked_at: datetime) -> datetime:
        """Take in a `clock_timestamp()` that has just come back, and give the time for a rule."""
        # It was read at some moment of the round trip. Moving no further than that proves
        # necessary keeps a slow answer from putting the clock back.
        self._offset = min(max(self._offset, answer - system_clock()), answer - asked_at)
        return self._substitute() if self._substitute else answer

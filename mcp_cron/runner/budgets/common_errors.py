"""Telling an outage that nobody foresaw from a job's own fault.

An error of no known kind is an outage once it has ended two jobs' turns alike, before their first
step. So the first job's run is put off, not failed, while another job is there to show which it is.
"""

import re
from dataclasses import dataclass

MOST_JOBS = 200
# Request ids, times and the like. A number of three digits may be an HTTP status.
VARYING = re.compile(r"[\w:.-]*\d[\w:.-]*")
PROMPT_TOO_LONG = re.compile(r"too (long|large)|context.(window|length)|token count", re.IGNORECASE)


@dataclass(frozen=True)
class CommonError:
    """The error that has lately ended one profile's turns before their first step."""

    words: str = ""
    since: float = 0
    job_ids: tuple[str, ...] = ()  # that have met it since a turn last worked
    # These met it, and then another job's turn worked. It is their own until one of theirs does.
    at_fault: tuple[str, ...] = ()

    def is_outage_for(self, job_id: str) -> bool:
        """Whether the error, which this job has just met, is the agent's."""
        return len(self.job_ids) > 1 and job_id in self.job_ids

    def after_error(self, job_id: str, error: str, now: float) -> "CommonError":
        """Count a turn that ended with this error before its first step."""
        words = VARYING.sub(lambda found: found[0] if len(found[0]) <= 4 else "", error[:1024])
        if job_id in self.at_fault or PROMPT_TOO_LONG.search(words):
            others = tuple(other for other in self.job_ids if other != job_id)
            return CommonError(self.words, self.since, others, self.at_fault)
        if words != self.words or not self.job_ids or now < self.since:
            return CommonError(words, now, (job_id,), self.at_fault)
        job_ids = tuple(dict.fromkeys([*self.job_ids, job_id]))[-MOST_JOBS:]
        return CommonError(words, self.since, job_ids, self.at_fault)

    def after_work(self, job_id: str) -> "CommonError":
        """Count a turn that got further, and so shows that the agent works."""
        at_fault = tuple(other for other in (*self.at_fault, *self.job_ids) if other != job_id)
        return CommonError(at_fault=at_fault[-MOST_JOBS:])

"""The limits that this process holds everyone to."""

from dataclasses import dataclass
from datetime import timedelta

EVENTS_PER_JOB = 100
# The runs that an agenda holds: see window.py.
LATEST_RUNS = 100
RUNS_PER_JOB = 20
RUNS_IN_ALL = 500
FAILURES_KEPT = 50
UNREAD_KEPT = 20
UNHANDLED_KEPT = 1000
EVERYTHING = 1_000_000  # as a page's `limit`
FAILURES_THAT_PAUSE = 10
SELF_TRIGGERS_THAT_PAUSE = 10
MOST_EXPIRED_LEASES = 3
MOST_RUNNER_STOPS = 5  # during one event's turns
FOLLOWER_WAITS = timedelta(days=1)  # for the outcome of a last run that was only `delivered`
MENTIONED_FOR = timedelta(days=1)  # a result or a question that has reached nobody
# Something dated further ahead than this was done while the clock was wrong.
CLOCK_SLIP = timedelta(days=1)
RETRY_DELAYS = tuple(timedelta(seconds=seconds) for seconds in (30, 60, 300, 900))

PROMPT_BYTES = 16 * 1024
MEMORY_BYTES = 16 * 1024
RESULT_BYTES = 4 * 1024  # in lists, as a checkpoint and as `previous_result`
WHOLE_RESULT_BYTES = 2**20
RUN_LOG_BYTES = 2**30
DELIVERIES_KEPT = timedelta(days=3)  # for this long a webhook's repeated delivery is recognised
PAYLOAD_BYTES = 32 * 1024
NEXT_RUNS_SHOWN = 3
PROBLEMS_SHOWN = 5  # in a list of jobs
SLOTS_SHOWN = 200  # of one job, in a list of what is due
NAME_CHARACTERS = 200
IDENTITY_CHARACTERS = 255  # OpenID Connect's limit for a subject
CHECK_SECONDS = 60
LONGEST_WAIT_SECONDS = 50  # under the shortest tool timeout of any host
LONGEST_TASK_SECONDS = 7 * 24 * 3600  # of a claim that waits as an MCP task


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits that flags can set."""

    max_jobs: int = 1000
    max_events: int = 1000
    min_interval: timedelta = timedelta(seconds=1)
    max_age: timedelta | None = None
    keep_runs: timedelta | None = None  # only if it was given
    own_identity: str | None = None  # whose runs that is for. None on a server, for everybody's
    allow_nested: bool = False

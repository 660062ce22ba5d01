"""Who is asking, and the limits that this process holds everyone to."""

from dataclasses import dataclass
from datetime import timedelta

from mcp_cron.core.capabilities import Capabilities, chooses_agent, is_reminder, needs_runner
from mcp_cron.core.records import Event, Job, Turn

EVENTS_PER_JOB = 100
# The runs that an agenda holds: see rules/window.py.
LATEST_RUNS = 100
RUNS_PER_JOB = 20
RUNS_IN_ALL = 500
FAILURES_KEPT = 50
UNREAD_KEPT = 20
FAILURES_THAT_PAUSE = 10
SELF_TRIGGERS_THAT_PAUSE = 10
MOST_EXPIRED_LEASES = 3
FOLLOWER_WAITS = timedelta(days=1)  # for the outcome of a last run that was only `delivered`
RETRY_DELAYS = tuple(timedelta(seconds=seconds) for seconds in (30, 60, 300, 900))

PROMPT_BYTES = 16 * 1024
MEMORY_BYTES = 16 * 1024
RESULT_BYTES = 4 * 1024  # in lists, as a checkpoint and as `previous_result`
WHOLE_RESULT_BYTES = 2**20
RUN_LOG_BYTES = 2**30
DELIVERIES_KEPT = timedelta(days=3)  # for this long a webhook's repeated delivery is recognised
PAYLOAD_BYTES = 32 * 1024
SLOTS_SHOWN = 200  # of one job, in a list of what is due
NAME_CHARACTERS = 200
IDENTITY_CHARACTERS = 255  # OpenID Connect's limit for a subject
CHECK_SECONDS = 60
LONGEST_WAIT_SECONDS = 50  # under the shortest tool timeout of any host
LONGEST_TASK_SECONDS = 7 * 24 * 3600  # of a claim that waits as an MCP task

COMMAND_LINE = "mcp-cron"  # as a caller's `client`
DEFAULT_IDENTITY = "default"
IDENTITY_RULE = f"1 to {IDENTITY_CHARACTERS} printable characters, with no space at either end"


def is_identity(name: str) -> bool:
    return 0 < len(name) <= IDENTITY_CHARACTERS and name.isprintable() and name == name.strip()


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_jobs: int = 1000
    max_events: int = 1000
    min_interval: timedelta = timedelta(seconds=1)
    max_age: timedelta | None = None
    keep_runs: timedelta = timedelta(days=365)
    allow_nested: bool = False


@dataclass(frozen=True)
class Caller:
    identity: str = DEFAULT_IDENTITY
    workspace: str | None = None
    runner: bool = False
    in_scheduled_turn: bool = False
    client: str | None = None  # recorded as a job's `created_by`
    turn: str | None = None  # the id of the event whose turn this is
    local: bool = False  # on this machine, and so most likely in its time zone
    conversation: str | None = None  # its id in a host on this machine
    only_its_own: bool = False  # it takes only that conversation's work
    capabilities: Capabilities | None = None  # none: it declares nothing, as older consumers do
    leaves_reminders: bool = False  # to a runner

    @property
    def shows_the_user(self) -> bool:
        """Whether a person is likely to see what this caller is told."""
        return not (self.runner or self.in_scheduled_turn)

    def takes(self, work: Job | Event) -> bool:
        """Whether this consumer is one that the work may be handed to."""
        turn, declared = work.turn, self.capabilities
        if turn.model_extra:  # an option of a later version, which this one would ignore
            return False
        if turn.check and not (declared and declared.has_check_for(turn)):
            return False
        if isinstance(work, Event) and work.reply and work.reply.continues and not declared:
            return False
        if turn.conversation_id and self.runner:
            return declared is not None and turn.conversation_id in declared.conversations
        if turn.conversation_id or self.only_its_own:
            return turn.conversation_id == self.conversation
        if is_reminder(turn):
            return self._takes_reminder(turn)
        if not self.runner:
            return not needs_runner(turn) and turn.workspace in (None, self.workspace)
        if turn.deliver in ("foreground", "conversation"):
            return False
        return declared.has_profile_for(turn) if declared else not chooses_agent(turn)

    def _takes_reminder(self, turn: Turn) -> bool:
        if self.runner:  # it claims one only to run its check
            return bool(turn.check) and self.sends(turn)
        return turn.deliver == "foreground" or not (
            turn.deliver == "background" or self.leaves_reminders
        )

    def sends(self, turn: Turn) -> bool:
        """Whether it is a reminder, which this runner would send."""
        declared = self.capabilities if self.runner and turn.deliver != "foreground" else None
        if not (declared and is_reminder(turn)) or turn.model_extra:
            return False
        return declared.has_profile_for(turn) and declared.has_check_for(turn)

"""The shapes of what callers get back. The tools' output schemas are made from these."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from mcp_cron.agenda.kinds import JobKind
from mcp_cron.agenda.records import Misfire, Overlap, Status
from mcp_cron.agenda.turn_options import TurnView
from mcp_cron.agenda.turn_records import Conversation, Denied, OwnReport
from mcp_cron.timing.wall_schedule import RepeatedTime


class JobView(TurnView):
    id: str
    name: str | None
    kind: JobKind
    description: str
    state: Literal["active", "paused", "broken"]
    state_reason: str | None
    next_run_at_utc: str | None
    last_slot_at_utc: str | None
    last_status: Status | None
    run_count: int
    recurring: bool
    durable: bool
    identity: str
    misfire: Misfire
    overlap: Overlap
    state_reason_code: NotRequired[str]
    cron: NotRequired[str]
    repeated_time: NotRequired[RepeatedTime]
    timezone: NotRequired[str]
    at_utc: NotRequired[str]
    every: NotRequired[str]
    rrule: NotRequired[str]
    starts_at_utc: NotRequired[str]
    path: NotRequired[str]
    follows: NotRequired[str]
    manual_runs: NotRequired[int]
    terms_version: NotRequired[int]
    max_runs: NotRequired[int]
    expires_at_utc: NotRequired[str]
    max_delay: NotRequired[str]
    jitter: NotRequired[str]
    skip: NotRequired[str]
    created_at_utc: NotRequired[str]
    created_by: NotRequired[str]
    memory: NotRequired[str]
    slots_utc: NotRequired[list[str]]


class EventView(TurnView):
    event_id: str
    message: str | None
    attempt: int
    lease_until_utc: str | None
    job_id: str
    name: str | None
    kind: JobKind
    identity: str
    timezone: str | None
    durable: bool
    slot_at_utc: str
    missed: int
    payload: str | None
    previous_result: str | None
    memory: str | None
    checkpoint: str | None
    replay_of: str | None
    reply_to: NotRequired[str]
    reply: NotRequired[str]
    check_is_settled: NotRequired[bool]  # its check is not to be run


class UsageView(TypedDict):
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class TotalsView(TypedDict):
    runs: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    runs_without_cost: int


class RunView(TypedDict):
    event_id: str
    job_id: str
    name: str | None
    prompt: str
    payload: str | None
    reply: str | None
    slot_at_utc: str
    status: Status
    reason: str | None
    reason_code: str | None
    attempts: int
    missed: int
    claimed_at_utc: str | None
    ended_at_utc: str | None
    result: str | None
    result_bytes: int | None
    quiet: bool
    cautions: list[str]
    unread: bool
    notice_error: str | None
    profile: str | None
    usage: UsageView | None
    conversation: Conversation | None
    denied: list[Denied] | None
    approved: list[Denied] | None
    branch: str | None
    worktree: str | None
    base: str | None
    base_branch: str | None
    changed: list[str] | None
    replay_of: str | None
    reply_to: str | None
    replied_by: str | None
    log: str | None


class Reply(TypedDict):
    note: str
    now_utc: str
    waiting: int


class Scheduled(Reply):
    job: JobView
    created: bool
    next_runs_utc: list[str]
    warnings: list[str]
    webhook_path: NotRequired[str]
    webhook_secret: NotRequired[str]


class OutcomeView(TypedDict):
    job_id: str
    title: str
    changed: bool
    outcome: str


class UpdatedAll(Reply):
    job_ids: list[str]
    outcomes: list[OutcomeView]
    warnings: list[str]


# `Scheduled` or `UpdatedAll` as one schema, since hosts want an object at the top.
class Updated(Reply):
    job: NotRequired[JobView]
    created: NotRequired[bool]
    next_runs_utc: NotRequired[list[str]]
    warnings: list[str]
    webhook_path: NotRequired[str]
    webhook_secret: NotRequired[str]
    job_ids: NotRequired[list[str]]
    outcomes: NotRequired[list[OutcomeView]]


class NamedView(TypedDict):
    name: str
    description: str | None
    models: NotRequired[list[str]]


class Available(TypedDict):
    profiles: list[NamedView]
    checks: list[NamedView]
    channels: list[NamedView]


class ProblemView(TypedDict):
    code: str
    subject: str
    severity: str
    text: str
    remedy: str | None


class JobPage(Reply):
    jobs: list[JobView]
    problems: list[ProblemView]
    available: Available
    next_cursor: str | None


class Cancelled(Reply):
    job_id: str
    dropped_events: int
    warnings: list[str]


class Fired(Reply):
    event: EventView


class Claimed(Reply):
    events: list[EventView]


class Acknowledged(Reply):
    event_id: str
    status: Status
    reason_code: str | None
    lease_until_utc: str | None
    own_reports: NotRequired[list[OwnReport]]  # for a runner: what its turn has reported


class RunPage(Reply):
    runs: list[RunView]
    totals: TotalsView
    warnings: list[str]
    next_cursor: str | None

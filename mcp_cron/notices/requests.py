"""What a sender asks of the outbox, and what it is told. `run --url` sends these over the wire."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol
from uuid import NAMESPACE_OID, uuid5

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from mcp_cron.agenda.argument_values import Prompt
from mcp_cron.agenda.notice_records import NoticeKind
from mcp_cron.text import cut

if TYPE_CHECKING:
    from mcp_cron.service.replies import RunView

LAST_RESORT = "desktop"  # the address that stands in where no default channel is defined
STAND_IN = "stand-in"  # as a reporter: any stdio server, while no runner is there
LONGEST_WAIT_SECONDS = 24 * 3600  # that a service may ask for

Key = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
Line = Annotated[str, AfterValidator(lambda text: cut(text, 1024))]
Paragraph = Annotated[str, AfterValidator(lambda text: cut(text, 4096))]
SendProgress = Annotated[dict[Key, Annotated[int, Field(ge=0, le=2**31)]], Field(max_length=1000)]


class Part(BaseModel):
    """A request, or a part of one."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Request(Part):
    """One call. `NAME` is its name on the wire."""

    NAME: ClassVar[str]


class Offer(Part):
    """An address that a sender can reach."""

    address: Key
    channel: Key
    known_seconds: Annotated[float, Field(ge=0, le=2**32)] = 0  # how long the sender has had it
    is_busy: bool = False  # with another notice
    is_small: bool = False  # it can hold only a few notices at once, as a desktop can
    is_absent: bool = False  # it is the last resort, and there is no desktop


class ClaimNotice(Request):
    """Take the lease of the next notice for one of these addresses. Gives a `ClaimAnswer`."""

    NAME = "claim_notice"

    offers: Annotated[list[Offer], Field(max_length=1000)]
    sends_results: bool = False  # `--notify-on all`
    is_one_off: bool = False  # its settings may not be the runner's
    is_stand_in: bool = False  # a stdio server, which takes only what no runner has sent
    is_last_round: bool = False  # so a list waits for no more notices


class RecordDelivery(Request):
    """Say what has become of a claimed notice. `sending` renews the lease."""

    NAME = "record_delivery"

    notice_id: Key
    address: Key
    attempt: int
    outcome: Literal["sending", "released", "sent", "delayed", "refused"]
    progress: SendProgress = {}
    error: Line | None = None
    retry_after: Annotated[int, Field(ge=0, le=LONGEST_WAIT_SECONDS)] | None = None
    message_id: Key | None = None
    is_whole: bool = True  # if not, its result stays unread


class ProblemNews(Part):
    """A problem that the user should hear of. Its code and subject tell it from others."""

    code: Key
    subject: Line = ""
    title: Line
    text: Paragraph
    remedy: Line = ""
    over: Line | None = None  # the title of the notice for its end. None: it ends in silence
    job_ids: tuple[Key, ...] = ()  # those that it holds up. With none, the default channel is told
    about_store: bool = False  # so the store cannot be relied on to keep its notice


class ReportProblems(Request):
    """List all the problems that a process sees."""

    NAME = "report_problems"

    reporter: Key
    problems: Annotated[list[ProblemNews], Field(max_length=5000)]


class Bookmark(Part):
    """Which runs were news to an address under format 2: those that ended after these ticks."""

    since: int
    reports_since: int
    results_since: int | None


class EarlierAddress(Part):
    """What a runner of format 1 or 2 remembered of one address."""

    address: Key | None  # none: of all the channels that jobs name
    bookmark: Bookmark | None  # none in format 1
    told: list[Key]


class AdoptEarlier(Request):
    """Write the notices that a runner of an earlier release still owed."""

    NAME = "adopt_earlier"

    addresses: Annotated[list[EarlierAddress], Field(max_length=1000)]


class AnswerNotice(Request):
    """Pass on a person's answer to a run's notice. Gives a `refusal` in words, or None.

    All but a `reply` are taken only while nobody has dealt with the run.
    """

    NAME = "answer_notice"

    key: Key  # a repeat of the request, with the same key, changes nothing
    run_id: Key
    action: Literal["reply", "approve", "replay", "dismiss"]
    text: Prompt | None = None  # of a reply or an approval
    machine: Key | None = None  # that has the approval on record, and so must run the turn

    @staticmethod
    def event_id_for(key: str) -> str:
        """The id of the event that it makes. The key cannot be worked out from it."""
        return str(uuid5(NAMESPACE_OID, key))


REQUESTS: tuple[type[Request], ...] = (
    ClaimNotice,
    RecordDelivery,
    ReportProblems,
    AdoptEarlier,
    AnswerNotice,
)


class Claim(TypedDict):
    """A notice whose lease the sender holds, with all that it takes to word it."""

    notice_id: str
    address: str
    attempt: int
    progress: dict[str, int]
    kind: NoticeKind
    title: str
    text: str
    remedy: str
    is_list: bool
    job_id: str | None
    has_job: bool  # that job is still there
    run: "RunView | None"  # with as much of its result as is sent. A reminder's is its prompt


class ClaimAnswer(TypedDict):
    """A notice to send, or else how long it is until there may be one."""

    identity: str  # a runner with only a token has no other way to know it
    claim: Claim | None
    wait_seconds: float | None  # none: until something changes
    expected: list[str]  # the channels of the turns in progress


class Outbox(Protocol):
    """One identity's notices, in a store or on a server. A fault is a `CronError`."""

    async def __call__(self, request: Request) -> dict[str, Any]:
        """Make the call, and give its answer."""

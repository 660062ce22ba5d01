"""Notices as they are stored, and what jobs and runs keep of them.

Times here are ticks of the store's clock, since a notice should leave within a second.
"""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import with_config

from mcp_cron.agenda.fields import STORED, Count, Seconds, Tick

NoticeKind = Literal[
    "question",  # a run is blocked
    "reminder",
    "failure",  # a run failed, or its slot or job ended without one
    "pause",  # a job has paused itself
    "problem",  # something holds jobs up
    "recovery",  # a problem or a repeating failure is over
    "result",
]
DeliveryState = Literal[
    "waiting",  # for a sender
    "sending",  # a sender holds the lease
    "delayed",  # the service is in trouble, so the address's other notices wait too
    "limited",  # the same, and the service has said for how long
    "refused",  # the service did not take this notice, though it may take others
    "sent",
    "listed",  # it is a line in a list that stands for several notices
]


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery:
    """How far a notice has come on its way to one address."""

    address: str  # a hash, of a channel's name or of a URL
    state: DeliveryState = "waiting"
    since_tick: Tick = 0  # when it entered this state
    wait_seconds: Seconds = 0  # from then until its lease ends, or it is tried again
    attempt: Count = 0
    failing_since_tick: Tick | None = None
    error: str | None = None  # of the last attempt
    # How many characters of the text each of the address's targets has, such as each topic.
    progress: dict[str, int] = field(default_factory=dict, hash=False)

    @property
    def is_over(self) -> bool:
        """Whether nothing is left to send."""
        return self.state in ("sent", "listed")


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class ToldProblem:
    """The problem that a notice tells of, kept so that its end is noticed."""

    code: str
    subject: str = ""
    reporter: str  # only the process that found a problem can tell that it is gone
    over: str | None = None  # the title of the notice for its end, if that is told


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """Something that the user is to be told.

    It stays for a while after it has been sent, so that a repeat or a flood is recognised.
    """

    id: str
    identity: str
    durable: bool = True
    kind: NoticeKind
    channel: str | None = None  # none: the default one
    created_tick: Tick

    title: str
    text: str = ""  # of a run's notice only the gist, since the run has the rest
    remedy: str = ""  # what to do next, unless that follows from the run or the job
    job_id: str | None = None
    run_id: str | None = None
    problem: ToldProblem | None = None
    is_list: bool = False  # it stands for several notices of its kind
    optional: bool = False  # a result that goes out only under `--notify-on all`

    deliveries: tuple[Delivery, ...] = ()  # none until a sender has its channel
    is_sealed: bool = False  # it is for these addresses and no others
    channel_unknown: bool = False  # a sender has looked for its channel in vain

    @property
    def errors(self) -> list[str]:
        """A sentence for each address that it has failed to reach."""
        if self.channel_unknown:
            return [
                f"Not sent to the channel {self.channel!r}: the runner's configuration file does "
                "not define it."
            ]
        return [delivery.error for delivery in self.deliveries if delivery.error]

    @property
    def is_being_sent(self) -> bool:
        """Whether a sender has claimed it, and has yet to say what came of that."""
        return any(delivery.state == "sending" for delivery in self.deliveries)

    @property
    def has_arrived(self) -> bool:
        """Whether any address has it."""
        return any(delivery.is_over for delivery in self.deliveries)

    @property
    def has_left(self) -> bool:
        """Whether it has arrived anywhere or is on its way, and so cannot be taken back."""
        return self.has_arrived or self.is_being_sent

    @property
    def is_over(self) -> bool:
        """Whether all its addresses have it."""
        return bool(self.deliveries) and all(delivery.is_over for delivery in self.deliveries)

    def delivery_to(self, address: str) -> Delivery | None:
        """Its delivery to that address, if it has one."""
        return next((it for it in self.deliveries if it.address == address), None)


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class SentMessage:
    """A run's notice that has arrived at an address."""

    address: str
    message_id: str | None = None  # the service's own, by which an answer refers to it


@with_config(STORED)
@dataclass(frozen=True, slots=True, kw_only=True)
class Streak:
    """What the user has been told of a job's latest failures."""

    told_tick: Tick  # when one was last told
    causes: tuple[str, ...]  # a digest of each that was told since the day began
    failures: Count = 1
    good_runs: Count = 0  # since the last failure
    recoveries: Count = 0  # how often the user was told that it works again
    has_recovered: bool = False  # and that is the last thing that they were told

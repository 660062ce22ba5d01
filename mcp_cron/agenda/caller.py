"""Who is asking, what a consumer can do, and so which work it may be handed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.agenda.records import Event, Job, Turn
from mcp_cron.agenda.turn_options import CHOOSING_THE_AGENT
from mcp_cron.timing.zones import machine_zone

DEFAULT_PROFILE = "default"
DEFAULT_CHANNEL = "default"
COMMAND_LINE = "mcp-cron"  # as a caller's `client`

_choices_of_agent = attrgetter(*CHOOSING_THE_AGENT)


class Named(NamedTuple):
    """A profile, check or channel as callers may know it: never its command or address."""

    name: str
    description: str | None = None
    models: tuple[str, ...] | None = None  # those that a job may choose; none means any


REMINDER = Named("reminder", "No model runs: the prompt itself is sent to the user.", ())
DESKTOP = Named("desktop", "A notification on the user's screen.")


def find(items: Iterable[Named], name: str) -> Named | None:
    return next((item for item in items if item.name == name), None)


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """The profiles, checks and channels that a consumer has.

    A runner runs the jobs that name no profile if it has the one named `default`.
    """

    profiles: tuple[Named, ...] = ()
    checks: tuple[Named, ...] = ()
    channels: tuple[Named, ...] = ()
    conversations: tuple[str, ...] = ()  # those that have closed, and that a runner can continue
    sends_results: bool = False  # `--notify-on all`
    machine: str | None = None  # a runner's, so that an approved turn stays with its approval
    config: str | None = None  # the key of a file, if a runner takes up every profile in it

    def has_profile_for(self, turn: Turn) -> bool:
        """Whether it has the turn's profile, and that allows the turn's model."""
        profile = find(self.profiles, turn.profile or DEFAULT_PROFILE)
        if profile is None:
            return False
        return turn.model is None or profile.models is None or turn.model in profile.models

    def has_check_for(self, turn: Turn) -> bool:
        return turn.check is None or find(self.checks, turn.check) is not None

    @classmethod
    def union(cls, several: Iterable["Capabilities"]) -> "Capabilities":
        """Join several declarations. Of two items with one name, the later counts."""
        several = list(several)

        def merged(part: str) -> tuple[Named, ...]:
            by_name = {item.name: item for one in several for item in getattr(one, part)}
            return tuple(by_name[name] for name in sorted(by_name))

        return cls(
            profiles=merged("profiles"), checks=merged("checks"), channels=merged("channels")
        )


def is_reminder(turn: Turn) -> bool:
    return turn.profile == REMINDER.name


def is_plain_reminder(turn: Turn) -> bool:
    """Whether it is a reminder that is sent as a notice, with no check or conversation first."""
    return is_reminder(turn) and not (turn.check or turn.deliver == "foreground")


def chooses_agent(turn: Turn) -> bool:
    """Whether the turn sets a profile, a model or a timeout.

    A conversation has its own model and permissions, and cannot be timed out.
    """
    return any(_choices_of_agent(turn))


def needs_runner(turn: Turn) -> bool:
    """Whether only a runner may take the turn."""
    return turn.deliver == "background" or chooses_agent(turn)


def is_particular(turn: Turn) -> bool:
    """Whether it needs something that a consumer has to declare."""
    return bool(chooses_agent(turn) or turn.check or turn.conversation_id)


def needed_for(turn: Turn) -> str:
    """Which consumer would take it, in words."""
    if turn.conversation_id:
        who = "the conversation that made it or, once that has closed, a runner with its agent"
    elif needs_runner(turn):
        who = "a runner"
    else:
        who = "a runner or a host" if turn.deliver == "any" else "an open conversation"
    if turn.timeout and not (turn.profile or turn.model or turn.check):
        return f"{who} with a default profile, for its timeout"
    wanted = {"profile": turn.profile, "model": turn.model, "check": turn.check}
    has = " and ".join(f"the {what} {name!r}" for what, name in wanted.items() if name)
    return f"{who} with {has}" if has else who


@dataclass(frozen=True)
class Caller:
    """Who makes a call, and what work they can take if they are a consumer."""

    identity: str = DEFAULT_IDENTITY
    workspace: str | None = None
    runner: bool = False
    in_scheduled_turn: bool = False
    client: str | None = None  # recorded as a job's `created_by`
    turn: str | None = None  # the id of the event whose turn this is
    local: bool = False  # on this machine, and so most likely in its time zone
    zone: str | None = None  # that zone, which is looked up only to make or change jobs
    conversation: str | None = None  # its id in a host on this machine
    only_its_own: bool = False  # it takes only that conversation's work
    foreground_only: bool = False  # it leaves `deliver=any` to a runner
    capabilities: Capabilities | None = None  # none: it declares nothing, as a chat does
    leaves_reminders: bool = False  # to a runner

    @property
    def shows_the_user(self) -> bool:
        """Whether a person is likely to see what this caller is told."""
        return not (self.runner or self.in_scheduled_turn)

    def takes(self, work: Job | Event) -> bool:
        """Whether this consumer is one that the work may be handed to."""
        turn, declared = work.turn, self.capabilities
        if turn.check and not (declared and declared.has_check_for(turn)):
            return False
        reply = work.cause.reply if isinstance(work, Event) else None
        if reply and reply.continues and not declared:
            return False
        if reply and reply.machine and not (declared and declared.machine == reply.machine):
            return False
        if turn.conversation_id and self.runner:
            return declared is not None and turn.conversation_id in declared.conversations
        if turn.conversation_id or self.only_its_own:
            return turn.conversation_id == self.conversation
        if is_reminder(turn):
            return self._takes_reminder(turn)
        if not self.runner:
            is_left = needs_runner(turn) or (self.foreground_only and turn.deliver == "any")
            return not is_left and turn.workspace in (None, self.workspace)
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
        """Whether this is the turn of a reminder that this runner would send."""
        declared = self.capabilities if self.runner and turn.deliver != "foreground" else None
        if not (declared and is_reminder(turn)):
            return False
        return declared.has_profile_for(turn) and declared.has_check_for(turn)


class LiveConsumer(NamedTuple):
    """A runner or a host that is there to take events."""

    caller: Caller
    in_this_process: bool

    def takes(self, work: Job | Event) -> bool:
        """Whether it is able to run or send this work, and can reach it."""
        able = self.caller.takes(work) or self.caller.sends(work.turn)
        return able and (work.durable or self.in_this_process)


def with_zone(caller: Caller) -> Caller:
    """The caller with this machine's zone, if it is on this machine."""
    zone = machine_zone() if caller.local else None
    return replace(caller, zone=zone.key) if zone else caller

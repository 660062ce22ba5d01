"""The commands that start a host's turn, open its conversation and check its login."""

import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mcp_cron.agenda.turn_records import Denied, Usage
from mcp_cron.agents.headless.reader import Reader
from mcp_cron.errors import CronError
from mcp_cron.install.launch import without_flags
from mcp_cron.permissions.rules import Rules
from mcp_cron.text import quoted

PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/@+\[\]-]{0,199}")
LOGIN_SECONDS = 30


@dataclass(frozen=True)
class TurnOptions:
    """What one turn is started with, besides its prompt."""

    args: Sequence[str] = ()  # the user's own flags
    model: str | None = None  # replaces one in `args`
    writable: Sequence[Path] = ()  # beside the turn's own folder, if the turn may write at all
    conversation: str | None = None  # to continue, from the folder in which it began
    allowed: Sequence[Denied] = ()  # calls that a person has approved
    env: Mapping[str, str] = field(default_factory=dict)  # what the turn would otherwise get
    rules: Rules | None = None  # None if the profile has no allow table, and the job no rules
    has_allow_table: bool = False  # with no `edits`, that makes a sandbox read-only
    folder: Path = field(default_factory=Path.cwd)  # where the turn runs
    checkout: Path | None = None  # the user's folder that it stands for, if it is in a worktree


class Launch(NamedTuple):
    """The words and variables that start a turn, or a part of them."""

    words: list[str]
    env: dict[str, str]  # to set on top of `TurnOptions.env`
    clean_up: Callable[[], list[str]] = list  # is called after the turn, and gives cautions


class Login(NamedTuple):
    """The command that checks for a login, its exit status if there is none, and the remedy."""

    check: Sequence[str]  # asks no model
    missing_status: int
    advice: str


@dataclass(frozen=True)
class Agent:
    """How one host is run headless. A turn's command is `before`, its flags, then `after`."""

    reader: Callable[[], Reader]
    before: Sequence[str]
    # Gives every turn the flags and variables that enforce its `rules` and allow exactly its
    # `allowed`, or raises `cannot_allow`.
    allow: Callable[[TurnOptions], Launch]
    resume: str  # the word before a conversation's id
    interactive: Sequence[str] = ()  # the words before its id, for a person
    # In the host's processes, if it says. This and the next take a profile's `env`.
    open_conversations: Callable[[Mapping[str, str]], set[str]] = lambda _: set()
    # What a conversation has used, also with a person, if its reports count from the beginning.
    used_so_far: Callable[[str, Mapping[str, str]], Usage | None] = lambda *_: None
    after: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    model_flags: Sequence[str] = ("--model", "-m")
    writable_flag: str | None = None
    login: Login | None = None
    reports_cost: bool = False
    own_flags: Sequence[str] = ()  # that `before` sets, and that the user's `args` cannot change
    # Makes its standard input from a turn's message and the job's own prompt within that.
    write_input: Callable[[str, str, TurnOptions], str] = lambda message, *_: message
    instructions: str = ""  # what every turn must be told about this host
    # Says why it cannot enforce one of these rules, or gives None if it can enforce them all.
    cannot_enforce: Callable[[Rules], str | None] = lambda _: None

    def launch(self, options: TurnOptions) -> Launch:
        """One turn, with its prompt on standard input and only the user's own permissions.

        Raises `CronError` for a name that is not plain, or for what cannot be allowed exactly.
        """
        if options.rules:
            self.check_rules(options.rules)
        flags = without_flags(options.args, self.own_flags)
        if options.model:
            flags = without_flags(flags, self.model_flags)  # some hosts refuse one given twice
            flags += [self.model_flags[0], _plain("model", options.model)]
        if self.writable_flag:
            for folder in options.writable:
                flags += [self.writable_flag, str(folder.absolute())]
        grant = self.allow(options)
        flags += grant.words
        if options.conversation:
            flags += [self.resume, _plain("conversation", options.conversation)]
        return Launch(
            [*self.before, *flags, *self.after], {**self.env, **grant.env}, grant.clean_up
        )

    def check_rules(self, rules: Rules) -> None:
        """Raise `CronError` unless the host can enforce every rule. A rule is never widened."""
        reason = self.cannot_enforce(rules)
        if reason:
            raise CronError("not_allowed", f"That rule cannot be enforced: {reason}.")

    def open_command(self, conversation: str) -> list[str] | None:
        """What a person runs, in the conversation's folder, to see it and go on with it."""
        if not self.interactive:
            return None
        return [*self.interactive, _plain("conversation", conversation)]

    def login_problem(self, env: Mapping[str, str]) -> str | None:
        """What to do, if the host says that it has no login. None also where it cannot say."""
        if not self.login:
            return None
        name, *arguments = self.login.check
        program = shutil.which(name, path=env.get("PATH")) or name
        try:
            done = subprocess.run(
                [program, *arguments],
                env=env,
                input=b"",
                capture_output=True,
                timeout=LOGIN_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return self.login.advice if done.returncode == self.login.missing_status else None

    def input_for(self, message: str, prompt: str, options: TurnOptions) -> str:
        """The message as this host must be given it.

        The job's own `prompt` may attach files or be a command. The rest of the message may not.
        """
        whole = "\n\n".join(filter(None, [message, self.instructions]))
        return self.write_input(whole, prompt, options)


def _plain(what: str, name: str) -> str:
    if not PLAIN_NAME.fullmatch(name):
        raise CronError("invalid_argument", f"{quoted(name)} is not the plain name of a {what}.")
    return name

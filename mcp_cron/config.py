"""The configuration file: the only place where commands, permissions and addresses are defined.

A job can only name what is here, so whoever schedules chooses among what the user wrote down.
"""

import os
import platform
from collections.abc import Mapping
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from mcp_cron import typed_toml
from mcp_cron.agenda.argument_values import Folded, Label, Model, Text
from mcp_cron.agenda.caller import DESKTOP, REMINDER, Capabilities, Named
from mcp_cron.errors import CronError
from mcp_cron.pairings import paired_channels, pairings_folder
from mcp_cron.permissions.rules import Rules, command_rule, tool_rule
from mcp_cron.text import NotTextError, decode, hashed_key, quoted, shorten
from mcp_cron.timing.durations import parse_duration

Value = TypeVar("Value")

MOST_BYTES = 1_000_000
MOST_PARALLEL = 100
SETTINGS = ("parallel", "notify_on", "heartbeat_url", "dashboard_url")  # the keys in no table


def _duration(text: object) -> timedelta:
    try:
        return parse_duration(str(text))
    except CronError as error:
        raise ValueError(error.message) from None


def _http_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must begin with https:// or http://")
    _ = parts.port  # it raises for one that is out of range
    return url.strip()


def _with_home(command: list[str]) -> list[str]:
    return [os.path.expanduser(command[0]), *command[1:]]  # noqa: PTH111


def _inner_glob(pattern: str) -> str:
    path = PureWindowsPath(pattern.strip())  # which takes either kind of slash
    if path.anchor or not path.parts or path.parts[0] == "~" or ".." in path.parts:
        raise ValueError('must be a path inside the checkout, such as ".env" or "config/*.key"')
    return path.as_posix()


def _distinct(table: object) -> object:
    if isinstance(table, dict) and len({name.strip().lower() for name in table}) < len(table):
        raise ValueError("has two names that differ only in letter case")
    return table


def _not_built_in(name: str) -> str:
    if name == REMINDER.name:
        raise ValueError("is built in, so choose another name")
    return name


Command = Annotated[list[Text], Field(min_length=1), AfterValidator(_with_home)]
Description = Annotated[Text, Field(max_length=500)]
Table = Annotated[dict[Label, Value], BeforeValidator(_distinct)]


class Section(BaseModel):
    """A table of the file. It refuses unknown keys and values of the wrong type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Allow(Section):
    """What a profile's turns may do, in the same words for every agent."""

    commands: list[Annotated[str, AfterValidator(command_rule)]] = []
    tools: list[Annotated[str, AfterValidator(tool_rule)]] = []
    edits: bool = False


class Profile(Section):
    """Who runs a turn, and with which permissions."""

    description: Description | None = None
    agent: Annotated[str, Folded] | None = None
    command: Command | None = None
    args: list[Text] = []
    allow: Allow | None = None
    env: dict[Annotated[Text, Field(pattern="^[^=]+$")], Text] = {}
    model: Model | None = None
    models: list[Model] | None = None
    timeout: Annotated[timedelta, BeforeValidator(_duration)] | None = None
    max_cost_per_day: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    worktree: bool = False
    base: Annotated[Text, AfterValidator(str.strip), Field(min_length=1)] = "HEAD"
    copies: Annotated[list[Annotated[Text, AfterValidator(_inner_glob)]], Field(alias="copy")] = []
    prepare: Command | None = None

    @model_validator(mode="after")
    def _has_a_worktree_to_set_up(self) -> Self:
        if not self.worktree and (self.base != "HEAD" or self.copies or self.prepare):
            raise ValueError("needs worktree = true, since it has base, copy or prepare")
        return self

    @model_validator(mode="after")
    def _has_one_program(self) -> Self:
        if self.agent == "acp" and not self.command:
            raise ValueError('needs a command, since its agent is "acp"')
        if self.agent != "acp" and bool(self.agent) == bool(self.command):
            raise ValueError("needs either an agent or a command, and not both")
        return self

    @property
    def rules(self) -> Rules | None:
        """The rules of its `allow` table, or None if it has no such table."""
        if self.allow is None:
            return None
        return Rules(tuple(self.allow.commands), tuple(self.allow.tools), self.allow.edits)

    def named(self, name: str) -> Named:
        """The profile as jobs see it: its name, its description and the models on offer."""
        chosen = self.models if self.models is None else [*self.models, self.model]
        models = chosen if chosen is None else tuple(dict.fromkeys(filter(None, chosen)))
        return Named(name, self.description, models)


class Check(Section):
    """A command that says whether a slot is worth a turn."""

    description: Description | None = None
    command: Command
    when: Annotated[Literal["success", "changed"], Folded] = "success"


class Config(Section):
    """The whole file."""

    parallel: Annotated[int, Field(ge=1, le=MOST_PARALLEL)] = 1
    notify_on: Annotated[Literal["failures", "all"], Folded] = "failures"
    heartbeat_url: Annotated[Text, AfterValidator(_http_url)] | None = None
    dashboard_url: Annotated[Text, AfterValidator(_http_url)] | None = None
    profiles: Annotated[
        dict[Annotated[Label, AfterValidator(_not_built_in)], Profile], BeforeValidator(_distinct)
    ] = {}
    checks: Table[Check] = {}
    channels: Table[Annotated[Text, AfterValidator(str.strip), Field(min_length=1)]] = {}

    def capabilities(self) -> Capabilities:
        """The profiles, checks and channels of a runner that offers all of the file."""
        channels = {DESKTOP.name: DESKTOP} | {name: Named(name) for name in self.channels}
        return Capabilities(
            profiles=(*(it.named(name) for name, it in self.profiles.items()), REMINDER),
            checks=tuple(Named(name, check.description) for name, check in self.checks.items()),
            channels=tuple(channels.values()),
        )


def default_path() -> Path:
    from platformdirs import user_config_path

    return user_config_path("mcp-cron", appauthor=False) / "config.toml"


class ConfigFile:
    """The file as it is now. Only one that was asked for by name has to exist."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or default_path()
        self._required = path is not None
        self.content = b""  # as it was last read, with or without a mistake
        self._last: tuple[bytes, Config] | None = None
        self._pairings = pairings_folder()
        self._paired: dict[str, str] = {}

    @property
    def key(self) -> str:
        """Tells this file from those of other machines and users, without showing its path."""
        return hashed_key(platform.node(), str(self.path.absolute()))

    def read(self) -> Config:
        """Read the file, and add this machine's paired chats to its channels.

        It gives the very same object while neither has changed. A mistake is a `CronError`.
        """
        self.content = b""
        try:
            with self.path.open("rb") as file:
                content = file.read(MOST_BYTES + 1)
        except OSError as error:
            if self._required or not isinstance(error, FileNotFoundError):
                raise mistake(self.path, f"it cannot be read ({error.strerror})") from None
            content = b""
        self.content = content
        paired = paired_channels(self._pairings)
        if self._last is None or (self._last[0], self._paired) != (content, paired):
            self._last = None  # so that undoing a mistake counts as a change
            config = _parse(content, self.path)
            config = config.model_copy(update={"channels": paired | config.channels})
            self._last, self._paired = (content, config), paired
        return self._last[1]

    def mistake_at(self, place: typed_toml.Place, cause: str) -> CronError:
        """Name a mistake, with its line, in a value of the file as it was last read."""
        text = decode(self._last[0]) if self._last else ""
        # The names in a `Config` are in small letters.
        return mistake(self.path, typed_toml.with_line(text.lower(), place, cause))


def mistake(path: Path, cause: str) -> CronError:
    """The error for a mistake in the file."""
    return CronError("invalid_argument", f"{path}: {cause.removesuffix('.')}.")


def _parse(content: bytes, path: Path) -> Config:
    if len(content) > MOST_BYTES:
        raise mistake(path, "it is over 1 MB")
    try:
        text = decode(content)
        document = typed_toml.parse(text)
    except NotTextError as error:
        cause = f"line {error.line}: it is not UTF-8. Save the file as UTF-8"
        raise mistake(path, cause) from None
    except ValueError as error:
        raise mistake(path, str(error)) from None
    if place := _misplaced_setting(document):
        cause = f"{quoted('.'.join(place))} belongs at the top of the file, above the first [table]"
        raise mistake(path, typed_toml.with_line(text, place, cause))
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        faults = error.errors(include_url=False)[:5]
        causes = (typed_toml.with_line(text, fault["loc"], _cause(fault)) for fault in faults)
        raise mistake(path, "; ".join(causes)) from None


def _misplaced_setting(table: dict[str, Any], place: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The place of a top-level setting that stands inside a table, if there is one.

    A line added at the file's end lands in the last table, where it could pass for a channel.
    """
    for key, value in table.items():
        if isinstance(value, dict):
            if key != "env" and (found := _misplaced_setting(value, (*place, key))):
                return found
        elif place and key in SETTINGS:
            return (*place, key)
    return ()


def _cause(fault: Mapping[str, Any]) -> str:
    """Word one fault that pydantic found.

    Only a rule is quoted, since another value may be a secret address.
    """
    place = [str(part) for part in fault["loc"] if part != "[key]"]
    key = shorten(".".join(place), 100)
    if place[2:3] == ["allow"] and len(place) == 5:
        key = f"in {shorten('.'.join(place[:4]), 100)}, the rule {quoted(str(fault['input']))}"
    if fault["type"] == "extra_forbidden":
        section = {"profiles": Profile, "checks": Check}.get(place[0], Config)
        fields = getattr(Allow if len(place) == 4 else section, "model_fields", {})
        known = [field.alias or name for name, field in fields.items()]
        if place[0] == "profiles" and len(place) == 3 and place[2] in Allow.model_fields:
            return f"{quoted(key)} belongs under [profiles.{shorten(place[1], 100)}.allow]"
        if place == ["allow"]:
            return "an allow table belongs to a profile, as in [profiles.default.allow]"
        close = get_close_matches(place[-1][:50].lower(), known, 1)
        hint = f"is it {close[0]}?" if close else f"known: {', '.join(known)}"
        return f"{quoted(key)} is an unknown key ({hint})"
    if fault["type"] == "list_type":
        return f'{key} must be a list of words, such as ["first", "second"]'
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} must be a table, such as [{key}]"
    problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key} {'is missing' if fault['type'] == 'missing' else problem}".strip()

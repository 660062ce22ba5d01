"""The profiles that a runner offers, from the last good file and from its command line.

A person who takes a permission away, and makes a typo, must not leave the old one in force. So a
profile is withheld if the lines that say what its turns may do are no longer the same.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from mcp_cron.agenda.caller import DEFAULT_PROFILE, REMINDER, Capabilities
from mcp_cron.agents.registry import AGENTS
from mcp_cron.config import Config, ConfigFile, Profile, mistake
from mcp_cron.errors import CronError
from mcp_cron.permissions.machine import machine_id
from mcp_cron.permissions.rules import Rules
from mcp_cron.runner.turns.programs import ACP, agent_of
from mcp_cron.service.replies import EventView
from mcp_cron.stores.files import make_private_folder, read_if_there, write_whole
from mcp_cron.text import hashed_key, quoted
from mcp_cron.typed_toml import Place

# Every other key of a profile limits what its turns may do, and so does an ACP agent's command.
NO_PERMISSIONS = frozenset({"description", "agent", "model", "models", "timeout"})
# What a person may add to restrict a profile: its own keys, and words from agents' settings.
PERMISSIONS = {
    *(field.alias or name for name, field in Profile.model_fields.items()),
    *("commands", "tools", "edits", "deny", "sandbox", "permissions", "read_only"),
} - NO_PERMISSIONS
DOTTED = r"""(?:[\w.-]|"[^"]*"|'[^']*')+"""
HEADER = re.compile(rf"\[({DOTTED})\]?(#.*)?$")
KEY = re.compile(rf"({DOTTED})=")
ALL = "all"
NO_PROGRAM = Profile.model_construct()  # a reminder's


class LastGood:
    """A private copy of one configuration file, in the runner's own folder."""

    def __init__(self, folder: Path, original: Path) -> None:
        self.path = folder / "last-good" / f"{hashed_key(str(original))}.toml"

    def save(self, content: bytes) -> None:
        """Replace the copy. If that fails, none is left, since an older one may allow more."""
        with suppress(OSError):
            if content == (read_if_there(self.path) or b""):
                return
            self.path.unlink(missing_ok=True)
            make_private_folder(self.path.parent)
            write_whole(self.path, content)


def withheld_profiles(profiles: Mapping[str, Profile], good: bytes, broken: bytes) -> set[str]:
    """Those of the good file's profiles whose permissions read differently in the broken one."""
    withheld = set()
    for key in _changed_keys(good, broken):
        for name, profile in profiles.items():
            # A shorter key is that of an inline table, which holds the whole profile.
            is_its_own = key[:2] == ("profiles", name)[: len(key)]
            is_script = key[2:] == ("command",) and not profile.agent
            if is_its_own and NO_PERMISSIONS.isdisjoint(key[2:3]) and not is_script:
                withheld.add(name)
    return withheld


@lru_cache(maxsize=1)  # a runner asks every two seconds
def _changed_keys(good: bytes, broken: bytes) -> list[tuple[str, ...]]:
    """The keys that were changed, removed or added.

    A new key counts only if it resembles a permission, and a stray line after a value does not.
    """
    before, after = _lines_by_key(good), _lines_by_key(broken)
    changed = [key for key, lines in before.items() if after.get(key, [])[: len(lines)] != lines]
    for key in after.keys() - before:
        is_of_a_profile = _resembles(key[0], ["profiles"])
        if is_of_a_profile and (len(key) < 3 or _resembles(key[2], PERMISSIONS)):
            changed.append(("profiles", *key[1:]))
        elif _resembles(key[0], PERMISSIONS):  # outside a profile, it may be meant for any
            changed.append(("profiles",))
    return changed


def _resembles(word: str, names: Collection[str]) -> bool:
    return bool(get_close_matches(word, names, cutoff=0.75))


def _lines_by_key(content: bytes) -> dict[tuple[str, ...], list[str]]:
    """The lines of each key, and of each table inside a profile. They need not be valid TOML."""
    lines: dict[tuple[str, ...], list[str]] = {}
    table: tuple[str, ...] = ()
    current: list[str] = []
    for raw in content.decode("utf-8-sig", errors="replace").splitlines():
        line = "".join(raw.split())
        if header := HEADER.match(line):
            table = _parts(header[1])
            current = lines.setdefault(table, []) if len(table) > 2 else []
        elif key := KEY.match(line):
            current = lines.setdefault((*table, *_parts(key[1])), [])
        if line and not line.startswith("#"):
            current.append(line)
    return lines


def _parts(dotted: str) -> tuple[str, ...]:
    """The first four parts of a dotted key, since no setting lies deeper."""
    return tuple(part.strip("\"'") for part in dotted.lower().split(".", 3))


def profile_name(event: EventView) -> str:
    """The name of the profile that an event runs under."""
    return event.get("profile") or DEFAULT_PROFILE


def read_config(file: ConfigFile) -> Config:
    """Read the file, and also refuse an unknown agent, or a rule that it cannot enforce."""
    config, known = file.read(), [*AGENTS, ACP]
    for name, profile in config.profiles.items():
        if profile.agent and profile.agent not in known:
            problem = f"{quoted(profile.agent)} is unknown (known: {', '.join(known)})"
            raise file.mistake_at(("profiles", name, "agent"), f"profiles.{name}.agent {problem}")
        _check_rules(file, name, profile)
    return config


def _check_rules(file: ConfigFile, name: str, profile: Profile) -> None:
    agent = agent_of(profile)
    for place, text, rule in _each_rule(profile.rules or Rules()):
        reason = agent.cannot_enforce(rule) if agent else "a plain command has no permissions"
        if reason:
            cause = f"in profiles.{name}.allow, the rule {text} cannot be enforced: {reason}"
            raise file.mistake_at(("profiles", name, "allow", *place), cause)


def _each_rule(rules: Rules) -> Iterator[tuple[Place, str, Rules]]:
    for index, command in enumerate(rules.commands):
        yield ("commands", index), quoted(command), Rules(commands=(command,))
    for index, tool in enumerate(rules.tools):
        yield ("tools", index), quoted(tool), Rules(tools=(tool,))
    if rules.edits:
        yield ("edits",), "edits", Rules(edits=True)


class Profiles:
    """The profiles on offer, from the last good configuration. `names` is `--profiles`.

    With a `last_good` copy it starts even from a file that has a mistake.
    """

    def __init__(
        self,
        file: ConfigFile,
        names: Collection[str],
        default: Profile | None,
        last_good: LastGood | None = None,
    ) -> None:
        self.file = file
        self.names = names
        self.notify_on: str | None = None  # `--notify-on`, which goes before the file's
        self.conversations: tuple[str, ...] = ()  # that the default profile would continue
        self._default = {DEFAULT_PROFILE: default} if default else {}
        self.withheld: set[str] = set()  # no turn of these starts, until it is mended
        self._last_good = last_good
        self._good_content: bytes | None = None
        self.config = Config()
        try:
            self.refresh()
        except CronError:
            if not self._fall_back():
                raise
        known = [*self.config.profiles, *self._default, REMINDER.name]
        for name in names:
            if name not in (*known, ALL):
                problem = f"--profiles names {quoted(name)}, which it does not define"
                raise mistake(file.path, f"{problem} (known: {', '.join(known)})")

    @property
    def takes_work(self) -> bool:
        return bool(self.names or self._default)

    @property
    def sends_results(self) -> bool:
        return (self.notify_on or self.config.notify_on) == "all"

    @property
    def offered(self) -> Mapping[str, Profile]:
        """The profiles that this runner takes work for, by name."""
        defined = self.config.profiles
        chosen = defined if ALL in self.names else [it for it in defined if it in self.names]
        return {name: defined[name] for name in chosen} | self._default

    def capabilities(self) -> Capabilities:
        """What this runner declares that it can do."""
        offered = tuple(profile.named(name) for name, profile in self.offered.items())
        if not self.takes_work:
            return Capabilities(profiles=(REMINDER,), channels=self.config.capabilities().channels)
        return replace(
            self.config.capabilities(),
            profiles=(*offered, REMINDER),
            sends_results=self.sends_results,
            conversations=self.conversations,
            machine=machine_id(),
            config=self.file.key if ALL in self.names and not self._default else None,
        )

    def of(self, event: EventView) -> Profile | None:
        """The event's profile, or None if the file has changed and no longer allows the event."""
        if profile_name(event) == REMINDER.name:
            return NO_PROGRAM
        if profile_name(event) in self.withheld:
            return None
        profile, model = self.offered.get(profile_name(event)), event.get("model")
        models = profile.named("").models if profile else None
        return profile if model is None or models is None or model in models else None

    def name_in_file(self, event: EventView) -> str | None:
        """The name of the event's profile, or None if it is that of the command line."""
        return None if (name := profile_name(event)) in self._default else name

    def refresh(self) -> None:
        """Take up the file. Unchanged, it gives the same `config`. A mistake is a `CronError`."""
        try:
            self.config = read_config(self.file)
        except CronError:
            self._withhold()
            raise
        self.withheld = set()
        if self.file.content != self._good_content:
            self._good_content = self.file.content
            if self._last_good:
                self._last_good.save(self.file.content)

    def _fall_back(self) -> bool:
        """Take up the copy of the last good file, and say whether there is one."""
        if self._last_good is None:
            return False
        copy = ConfigFile(self._last_good.path)
        try:
            self.config = read_config(copy)
        except CronError:
            return False
        self._good_content = copy.content
        self._withhold()
        return True

    def _withhold(self) -> None:
        in_file = {name: it for name, it in self.offered.items() if name not in self._default}
        self.withheld = withheld_profiles(in_file, self._good_content or b"", self.file.content)

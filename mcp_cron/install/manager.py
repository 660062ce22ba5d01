"""What a service starts, and what the three service managers have in common."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import ClassVar

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.errors import CronError
from mcp_cron.install.files import FOLDER_VARIABLES, delete_file, write_file
from mcp_cron.install.launch import NAME, flag_value, shell_line, without_flags
from mcp_cron.protocol import SERVICE_FOLDER_VARIABLE

_CERTIFICATES = (
    "CODEX_CA_CERTIFICATE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
PROXIES = ("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
# The variables that every service takes from the shell that installs it.
OF_THE_MACHINE = ("PATH", *FOLDER_VARIABLES, *_CERTIFICATES, *PROXIES, *map(str.lower, PROXIES))
NOTIFY_VARIABLE = "MCP_CRON_NOTIFY"
DESCRIPTION = "mcp-cron runner: starts an agent for each due prompt"
RESTART_SECONDS = 10
ANSWER_SECONDS = 120
OF_EVERY_LOGIN = ("HOME", "LANG", "LOGNAME", "SHELL", "TMPDIR", "USER", "XDG_RUNTIME_DIR")


def is_per_shell(path: str) -> bool:
    """Whether it lies in a link that fnm makes for one shell, and that is gone after a restart."""
    return "fnm_multishells" in Path(path).parts


def _lasting_path(folders: Iterable[str]) -> str:
    """A PATH of these folders that means the same later, and from anywhere."""
    # A relative entry would find programs in whichever project a turn runs in.
    absolute = (folder for folder in folders if Path(folder).is_absolute())
    real = (os.path.realpath(folder) if is_per_shell(folder) else folder for folder in absolute)
    return os.pathsep.join(dict.fromkeys(real))


@dataclass(frozen=True)
class ServiceLaunch:
    """How the runner is started."""

    program: list[str]
    arguments: list[str]  # from `run` on
    environment: dict[str, str]
    folder: Path

    @classmethod
    def from_here(
        cls, program: list[str], arguments: list[str], keep: Iterable[str]
    ) -> "ServiceLaunch":
        """A launch with this shell's PATH, folder and network settings, and the variables named."""
        environment = {
            **{name: os.environ[name] for name in (*OF_THE_MACHINE, *keep) if os.environ.get(name)},
            "PATH": _lasting_path(os.get_exec_path()),
            # A manager starts nothing in a folder that is gone, so the runner enters this itself.
            SERVICE_FOLDER_VARIABLE: str(Path.cwd()),
        }
        return cls(program, arguments, environment, Path.home())._with_private_addresses()

    @classmethod
    def of_command(
        cls, words: list[str], environment: dict[str, str], folder: str
    ) -> "ServiceLaunch":
        """The launch that a service's command line, variables and folder describe."""
        start = words.index("run", 1)
        return cls(words[:start], words[start:], environment, Path(folder))

    def refreshed(self, program: list[str], keep: Iterable[str]) -> "ServiceLaunch":
        """The same service, with this shell's PATH after its own, and the variables in `keep`."""
        own = self.environment.get("PATH", "").split(os.pathsep)
        variables = {name: os.environ[name] for name in keep}
        variables["PATH"] = _lasting_path([*own, *os.get_exec_path()])
        launch = replace(self, program=program, environment=self.environment | variables)
        return launch._with_private_addresses()

    def _with_private_addresses(self) -> "ServiceLaunch":
        """The same launch with `--notify` as a variable, since anybody can list its arguments."""
        if not self.notify_urls:
            return self
        end = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        arguments = [*without_flags(self.arguments[:end], ["--notify"]), *self.arguments[end:]]
        urls = " ".join(url.replace(" ", "%20") for url in self.notify_urls)
        environment = self.environment | {NOTIFY_VARIABLE: urls}
        return replace(self, arguments=arguments, environment=environment)

    @property
    def notify_urls(self) -> list[str]:
        """The addresses that its flags, or else its variable, send notices to."""
        words = list(takewhile(lambda word: word != "--", self.arguments))
        urls = [url for flag, url in pairwise(words) if flag == "--notify"]
        urls += [word.removeprefix("--notify=") for word in words if word.startswith("--notify=")]
        return [url.strip() for url in urls] or self.environment.get(NOTIFY_VARIABLE, "").split()

    @property
    def project(self) -> Path:
        """Where it was installed, which is where a relative path in its flags starts."""
        return Path(self.environment.get(SERVICE_FOLDER_VARIABLE, self.folder))

    @property
    def store(self) -> str | None:
        """The store in its flags. None for a runner that works for a server."""
        return None if self._is_remote else flag_value(self.arguments, "--store")

    @property
    def identity(self) -> str | None:
        """The identity that it runs for. None for a runner that works for a server."""
        given = flag_value(self.arguments, "--identity")
        return None if self._is_remote else given or DEFAULT_IDENTITY

    @property
    def config(self) -> Path | None:
        """The configuration file that its flags or variables name, if any."""
        given = flag_value(self.arguments, "--config") or self.environment.get("MCP_CRON_CONFIG")
        return self.project / given if given else None

    @property
    def _is_remote(self) -> bool:
        return bool(flag_value(self.arguments, "--url")) or "MCP_CRON_URL" in self.environment

    @property
    def shown_flags(self) -> str:
        """The flags of `run`, without the addresses of notices, which hold tokens."""
        notify = ["--notify", "YOUR_URL"] * len(self.notify_urls)
        return shell_line([*notify, *self._with_private_addresses().arguments[1:]])

    def changes_from(self, old: "ServiceLaunch") -> list[str]:
        """A line for each difference. Variables are only named, as any may hold a secret."""
        lines = []
        if old.program != self.program:
            lines.append(f"program: was {shell_line(old.program)}, now {shell_line(self.program)}")
        if old.shown_flags != self.shown_flags:
            lines += [f"flags were: {old.shown_flags}", f"flags now:  {self.shown_flags}"]
        if old.project != self.project:
            lines.append(f"folder: was {old.project}, now {self.project}")
        before, after = old.environment, self.environment
        for name in sorted({*before, *after} - {SERVICE_FOLDER_VARIABLE}):
            if name not in after:
                lines.append(f"{name}: dropped")
            elif before.get(name) != after[name]:
                lines.append(f"{name}: {'changed' if name in before else 'added'}")
        return lines


class Manager(ABC):
    """One service under one of the managers. `suffix` tells it from other identities' services."""

    name: ClassVar[str]

    def __init__(self, suffix: str = "") -> None:
        self.suffix = suffix
        self.service_name = NAME + suffix

    @cached_property
    def launch(self) -> ServiceLaunch | None:
        """What the definition starts. None if there is none, or it was edited beyond reading."""
        try:
            return self._read()
        except (OSError, ValueError, LookupError):
            return None

    @property
    def identity(self) -> str:
        return (self.launch and self.launch.identity) or DEFAULT_IDENTITY

    def environment(self) -> dict[str, str]:
        """The variables that its runner has."""
        return self.inherited() | (self.launch.environment if self.launch else {})

    def inherited(self) -> dict[str, str]:
        """The variables that the manager gives to every service."""
        if sys.platform == "win32":
            return dict(os.environ)  # a task has the account's, as a new shell does
        return {name: os.environ[name] for name in OF_EVERY_LOGIN if name in os.environ}

    def command(self, verb: str) -> str:
        """The `mcp-cron service` command that does this to it."""
        whose = [] if self.identity == DEFAULT_IDENTITY else ["--identity", self.identity]
        return shell_line([NAME, "service", verb, *whose])

    @property
    @abstractmethod
    def path(self) -> Path:
        """The file that defines the service."""

    @property
    @abstractmethod
    def logs(self) -> str:
        """Where to read what the runner has said."""

    @abstractmethod
    def render(self, launch: ServiceLaunch) -> dict[Path, str]:
        """The text of each file that defines the service."""

    @abstractmethod
    def is_running(self) -> bool:
        """Whether its runner is there. Raises `CronError` if the manager cannot be asked."""

    @abstractmethod
    def _read(self) -> ServiceLaunch: ...

    @abstractmethod
    def start(self) -> None:
        """Start it as the files now say, whether or not it is running, and at each login."""

    @abstractmethod
    def stop(self) -> None:
        """Stop it, and leave it installed."""

    @abstractmethod
    def _unregister(self) -> None:
        """Stop it, and have the manager forget it."""

    def is_usable(self) -> bool:
        """Whether this machine has the manager, and this shell can reach it."""
        return True

    def make_lasting(self) -> str:
        """Do what else it needs in order to run unattended. Gives what the user should know."""
        return ""

    def cautions(self) -> list[tuple[str, str]]:
        """What may stop it although it is running, each with its remedy."""
        return []

    def _encode(self, path: Path, text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    def install(self, launch: ServiceLaunch) -> None:
        """Write the service's files, and start it."""
        for path, text in self.render(launch).items():
            write_file(path, self._encode(path, text))
        try:
            self.start()
        except CronError as error:
            raise CronError(
                error.code,
                f"Wrote {self.path}, but {self.name} did not start it. {error.message} "
                f"Without {self.name}, keep `mcp-cron run` going by other means.",
            ) from error

    def uninstall(self) -> bool:
        """Stop and remove the service, and say whether there was one."""
        if not self.path.exists():
            return False
        try:
            self._unregister()
        except CronError:
            # A service that the manager never took can still be removed.
            if self.is_running():
                raise
        self._delete_files()
        return True

    def discard(self) -> None:
        """Take back a first `install` that failed, also where the manager does not answer."""
        try:
            self.uninstall()
        except CronError:
            self._delete_files()

    def _delete_files(self) -> None:
        delete_file(self.path)


def attempt(*command: str) -> tuple[int | None, str, str]:
    """Run one of a manager's own commands. Gives its exit status, if any, output and errors."""
    import subprocess  # every command imports this module, and few call a manager

    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return None, "", str(error)
    return done.returncode, done.stdout, done.stderr.strip()


def call(*command: str) -> str:
    """Run one of a manager's own commands, which must succeed, and give its output."""
    status, output, errors = attempt(*command)
    if status == 0:
        return output
    fault = errors.rstrip(".") or f"exit status {status}"
    raise CronError("not_allowed", f"`{shell_line(list(command))}` failed: {fault}.")


def ask(*command: str) -> str | None:
    """Run one of a manager's own commands, and give its output, or None if it fails."""
    try:
        return call(*command)
    except CronError:
        return None

"""What a service starts, and what it takes along from the shell in which it was installed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mcp_cron.core.caller import DEFAULT_IDENTITY
from mcp_cron.hosts.files import FOLDER_VARIABLES
from mcp_cron.hosts.launch import flag_value, shell_line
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


@dataclass(frozen=True)
class Launch:
    """How the runner is started."""

    program: list[str]
    arguments: list[str]  # from `run` on
    environment: dict[str, str]
    folder: Path

    @classmethod
    def from_here(cls, program: list[str], arguments: list[str], keep: Iterable[str]) -> "Launch":
        """With this shell's PATH, folder and network settings, and the variables in `keep`."""
        # A relative entry would find programs in whichever project a turn runs in.
        path = dict.fromkeys(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
        names = (*FOLDER_VARIABLES, *_CERTIFICATES, *PROXIES, *map(str.lower, PROXIES), *keep)
        environment = {
            "PATH": os.pathsep.join(path),
            **{name: os.environ[name] for name in names if os.environ.get(name)},
            # A manager starts nothing in a folder that is gone, so the runner enters this itself.
            SERVICE_FOLDER_VARIABLE: str(Path.cwd()),
        }
        return cls(program, arguments, environment, Path.home())

    @classmethod
    def of_command(cls, words: list[str], environment: dict[str, str], folder: str) -> "Launch":
        start = words.index("run", 1)
        return cls(words[:start], words[start:], environment, Path(folder))

    @property
    def project(self) -> Path:
        """Where jobs with no workspace run."""
        return Path(self.environment.get(SERVICE_FOLDER_VARIABLE, self.folder))

    @property
    def store(self) -> str | None:
        """None, like the identity, for a runner that works for a server."""
        return None if self._is_remote else flag_value(self.arguments, "--store")

    @property
    def identity(self) -> str | None:
        given = flag_value(self.arguments, "--identity")
        return None if self._is_remote else given or DEFAULT_IDENTITY

    @property
    def config(self) -> Path | None:
        given = flag_value(self.arguments, "--config") or self.environment.get("MCP_CRON_CONFIG")
        return self.project / given if given else None

    @property
    def _is_remote(self) -> bool:
        return bool(flag_value(self.arguments, "--url")) or "MCP_CRON_URL" in self.environment

    @property
    def shown_flags(self) -> str:
        """The flags of `run`, without the addresses of notices, which hold tokens."""
        words: list[str] = []
        for word in self.arguments[1:]:
            if words[-1:] == ["--notify"]:
                words.append("YOUR_URL")
            else:
                words.append("--notify=YOUR_URL" if word.startswith("--notify=") else word)
        return shell_line(words)

    def changes_from(self, old: "Launch") -> list[str]:
        """A line for each difference. Variables are only named, as any may hold a secret."""
        lines = []
        if old.program != self.program:
            lines.append(f"program: was {shell_line(old.program)}, now {shell_line(self.program)}")
        if old.arguments != self.arguments:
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

"""A systemd user unit. The quoting rules are those of systemd.syntax(7) and systemd.service(5)."""

import getpass
import re
import shutil
from pathlib import Path

from mcp_cron.errors import CronError
from mcp_cron.install.files import read_file, xdg_config_home
from mcp_cron.install.manager import (
    DESCRIPTION,
    RESTART_SECONDS,
    Manager,
    ServiceLaunch,
    ask,
    attempt,
    call,
)

ENV = "/usr/bin/env"
SYSTEMCTL = ("systemctl", "--user")
ANSWERS_OF_IS_ACTIVE = (0, 3, 4)  # the exit statuses for active, inactive and unknown
STOPS_AT_LOGOUT = "Jobs stop when your last session closes, since lingering is off."

TEMPLATE = """\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
WorkingDirectory={folder}
{environment}
Restart=always
RestartSec={restart}
# The runner alone is told to stop: it ends its turn and releases the event.
KillMode=mixed
# A turn that runs out of memory fails alone.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    """A service as a systemd user unit."""

    name = "systemd"

    @property
    def path(self) -> Path:
        return xdg_config_home() / "systemd/user" / f"{self.service_name}.service"

    @property
    def logs(self) -> str:
        return f"journalctl --user -u {self.service_name}"

    def render(self, launch: ServiceLaunch) -> dict[Path, str]:
        unit = TEMPLATE.format(
            description=DESCRIPTION,
            command=_command([*launch.program, *launch.arguments]),
            folder=_folder(str(launch.folder)),
            environment="\n".join(
                f"Environment={_quote(f'{name}={value}')}"
                for name, value in launch.environment.items()
            ),
            restart=RESTART_SECONDS,
        )
        return {self.path: unit}

    def inherited(self) -> dict[str, str]:
        listed = ask(*SYSTEMCTL, "show-environment") or ""
        return super().inherited() | dict(re.findall(r"^(\w+)=(.*)", listed, re.MULTILINE))

    def is_usable(self) -> bool:
        return ask(*SYSTEMCTL, "show-environment") is not None

    def is_running(self) -> bool:
        if not shutil.which(SYSTEMCTL[0]):
            return False
        status, _, errors = attempt(*SYSTEMCTL, "is-active", self.path.name)
        if errors and status not in ANSWERS_OF_IS_ACTIVE:
            raise CronError(
                "not_allowed",
                f"This shell cannot reach systemd ({errors.splitlines()[0]}), so the runner may "
                "still be running. After `su` or `sudo`, log in as this user, or first run "
                "`export XDG_RUNTIME_DIR=/run/user/$(id -u)`. If this machine does not run "
                f"systemd, delete {self.path}.",
            )
        return status == 0

    def make_lasting(self) -> str:
        if _lingers():
            return ""
        try:
            call("loginctl", "--no-ask-password", "enable-linger")
        except CronError as error:
            return (
                f"Could not turn lingering on, so jobs stop when your last session closes. "
                f"{error.message} To fix it: {_linger_command()}"
            )
        return "Turned lingering on, so that jobs also run while you are logged out."

    def cautions(self) -> list[tuple[str, str]]:
        found = [(STOPS_AT_LOGOUT, _linger_command())] if _lingers() is False else []
        if b"OOMPolicy=" not in (read_file(self.path) or b""):
            cause = "Its unit lacks OOMPolicy, so a turn that runs out of memory stops the runner."
            found.append((cause, self.command("refresh")))
        return found

    def _read(self) -> ServiceLaunch:
        unit = self.path.read_text("utf-8", "surrogateescape")

        def settings(name: str) -> list[str]:
            return re.findall(rf"^{name}=(.*)", unit, re.MULTILINE)

        words = [word.replace("$$", "$") for word in _words(settings("ExecStart")[-1])]
        variables = (word.split("=", 1) for word in _words(" ".join(settings("Environment"))))
        return ServiceLaunch.of_command(
            words[1:] if words[0] == ENV else words,
            dict(variables),
            settings("WorkingDirectory")[-1].replace("%%", "%"),
        )

    def start(self) -> None:
        call(*SYSTEMCTL, "daemon-reload")
        call(*SYSTEMCTL, "enable", self.path.name)
        call(*SYSTEMCTL, "restart", self.path.name)

    def stop(self) -> None:
        call(*SYSTEMCTL, "stop", self.path.name)

    def _unregister(self) -> None:
        call(*SYSTEMCTL, "disable", "--now", self.path.name)


def _lingers() -> bool | None:
    """Whether this user's services run without a session. None if logind does not say."""
    answer = ask("loginctl", "show-user", _user(), "--property=Linger") or ""
    return {"yes": True, "no": False}.get(answer.strip().removeprefix("Linger="))


def _linger_command() -> str:
    return f"sudo loginctl enable-linger {_user()}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # an account without a name, as in some containers
        return "YOUR_USER"


def _command(words: list[str]) -> str:
    if re.search(r"""["'\\$]""", words[0]):
        # systemd takes these in an argument, but not in the name of a program.
        words = [ENV, *words]
    return " ".join(_quote(word.replace("$", "$$")) for word in words)


def _quote(word: str) -> str:
    if re.fullmatch(r"[\w/.:=@+,-]+", word, re.ASCII):
        return word
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + '"'


def _words(line: str) -> list[str]:
    """The inverse of `_quote`, for each word."""

    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else found[0][1]

    words = re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', line)
    return [re.sub(r"\\x(\w\w)|\\.|%%", unescaped, quoted or bare) for quoted, bare in words]


def _folder(path: str) -> str:
    """The path as WorkingDirectory takes it. That setting knows no quotes or escapes."""
    if re.search(r"[\r\n]|[\s\\]$", path):
        raise CronError("invalid_argument", f"A unit cannot name the folder {path!r}.")
    return path.replace("%", "%%")

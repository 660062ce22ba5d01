"""A systemd user unit. The quoting rules are those of systemd.syntax(7) and systemd.service(5)."""

import re
from pathlib import Path

from mcp_cron.daemon.manager import DESCRIPTION, RESTART_SECONDS, Launch, Manager, ask, call
from mcp_cron.errors import CronError
from mcp_cron.hosts.files import xdg_config_home
from mcp_cron.hosts.launch import NAME

UNIT = f"{NAME}.service"
SYSTEMCTL = ("systemctl", "--user")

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

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    name = "systemd"
    advice = "To keep it running while you are logged out: loginctl enable-linger"

    @property
    def path(self) -> Path:
        return xdg_config_home() / "systemd/user" / UNIT

    @property
    def logs(self) -> str:
        return f"journalctl --user -u {NAME}"

    def render(self, launch: Launch) -> dict[Path, str]:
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

    def is_running(self) -> bool:
        return ask(*SYSTEMCTL, "is-active", UNIT) is not None

    def _start(self) -> None:
        call(*SYSTEMCTL, "daemon-reload")
        call(*SYSTEMCTL, "enable", UNIT)
        call(*SYSTEMCTL, "restart", UNIT)

    def _stop(self) -> None:
        call(*SYSTEMCTL, "disable", "--now", UNIT)


def _command(words: list[str]) -> str:
    if re.search(r"""["'\\$]""", words[0]):
        # systemd takes these in an argument, but not in the name of a program.
        words = ["/usr/bin/env", *words]
    return " ".join(_quote(word.replace("$", "$$")) for word in words)


def _quote(word: str) -> str:
    if re.fullmatch(r"[\w/.:=@+,-]+", word, re.ASCII):
        return word
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + '"'


def _folder(path: str) -> str:
    """This setting knows no quotes or escapes."""
    if re.search(r"[\r\n]|[\s\\]$", path):
        raise CronError(
            "invalid_argument",
            f"A unit cannot name the folder {path!r}. Repeat this command in another one.",
        )
    return path.replace("%", "%%")

"""A person's machine: real hosts, an installation, a service, a phone and a fast clock."""

import io
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
from contextlib import ExitStack, closing
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from mcp_cron.stores.folder.store import FolderStore
from tests.support.programs import PROJECT, missing, program
from tests.support.real_hosts import claude_code, codex, write
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel
from tests.support.telegram import TOKEN, Telegram, code_from
from tests.support.waiting import until
from torture.clock import FakeClock, find_library

RELEASE = "9bb02ad"
# In the past, so that no file, whose times stay true, looks old.
MONDAY = datetime(2025, 11, 24, tzinfo=ZoneInfo("America/New_York"))
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
RUN_ID = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f-]{27})?\b")
PATIENCE = 150

# A stand-in that starts the unit's own command line, with the unit's variables.
SYSTEMCTL = """#!/bin/sh
setting() { sed -n "s/^$1=//p" "$HOME/.config/systemd/user/mcp-cron.service" | tr '\\n' ' '; }
running() { kill -0 "$(cat "$HOME/service.pid")"; } 2>/dev/null
stop() { running && kill "$(cat "$HOME/service.pid")"; while running; do sleep 0.05; done; }
case "$*" in
*show-environment*) env;;
*is-active*) running;;
*stop* | *disable*--now*) stop;;
*restart*)
    stop
    cd $(setting WorkingDirectory)
    eval "setsid env $(setting Environment) $(setting ExecStart) &" >>"$HOME/service.log" 2>&1
    echo $! >"$HOME/service.pid";;
esac
"""
# Each process of the installation takes up the fast clock itself. The hosts keep the true one.
SITECUSTOMIZE = """\
import os, sys
if os.environ.pop("LD_PRELOAD", None) != {environment[LD_PRELOAD]!r}:
    os.execve(sys.executable, sys.orig_argv, os.environ | {environment!r})
"""


def moment(when):
    """Of the week, such as `Tue 09:00`."""
    day, hour, minute = re.split("[ :]", when)
    return MONDAY + timedelta(days=DAYS.index(day), hours=int(hour), minutes=int(minute))


class Phone(Telegram):
    """The person's chat with their bot, which notes when each message arrives."""

    def __init__(self, listener, now):
        super().__init__(listener)
        self._now = now
        self._arrivals = []
        self._read = 0

    def sendMessage(self, text, **fields):  # noqa: N802
        message = super().sendMessage(text=text, **fields)
        lines = filter(None, RUN_ID.sub("RUN", text).splitlines())
        self._arrivals.append(f"[{self._now():%a %H}h] " + "\n".join(lines))
        return message

    def read(self, count):
        """The new messages, once there are so many. Each begins with the hour of its arrival."""
        until(lambda: len(self._arrivals) >= self._read + count, PATIENCE)
        new = self._arrivals[self._read :]
        self._read += len(new)
        print(*new, sep="\n")  # shown when the test has failed
        return new

    def tap(self, label):
        """Press a button under the latest message."""
        self.toast(self.press(deepcopy(self.messages[-1]), label))

    def reply(self, text):
        """Reply to the latest message."""
        self.write(text, reply_to_message=self.messages[-1])


class Laptop(ExitStack):
    def __init__(self, when):
        super().__init__()
        if not find_library():
            missing("needs libfaketime: run .ci/tools")
        self.sandbox = sandbox = self.enter_context(closing(Sandbox()))
        self.home, self.project = sandbox.home, sandbox.project
        self.model = self.enter_context(closing(ScriptedModel(sandbox.listen())))
        self.phone = self.enter_context(Phone(sandbox.listen(), self.now))
        claude_code(sandbox, self.model.url)
        codex(sandbox, self.model.url)
        self._clock = FakeClock(self.home / "clock")
        self._set_clock(moment(when))
        self._store = FolderStore(self.home / ".local/share/mcp-cron")  # only read
        self.callback(self._store.close)
        self._make_environment(self.home / "venv")
        self._log = self.home / "service.log"
        self._log.touch()
        self.callback(lambda: print(self._log.read_text()))  # shown when the test has failed

    def _make_environment(self, folder):
        """It has the tests' libraries, and as yet no mcp-cron."""
        venv.create(folder, symlinks=True)
        self._packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self._script = folder / "bin/mcp-cron"
        libraries = [path for path in sys.path if path.endswith("site-packages")]
        write(self._packages / "libraries.pth", "\n".join(libraries))
        environment = self._clock.environment | {"TZ": MONDAY.tzinfo.key}
        shim = Path(environment.pop("PYTHONPATH"), "sitecustomize.py").read_text()
        start = SITECUSTOMIZE.format(environment=environment)
        write(self._packages / "sitecustomize.py", start + shim)
        _write_program(folder / "bin/systemctl", SYSTEMCTL)
        _write_program(folder / "bin/loginctl", "#!/bin/sh\necho Linger=yes")
        self.sandbox.environment["PATH"] = f"{folder / 'bin'}:{self.sandbox.environment['PATH']}"

    def install_the_release(self):
        with tarfile.open(fileobj=io.BytesIO(_released_code())) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                write(self._packages / member.name, archive.extractfile(member).read().decode())
        self._write_script()

    def install_this_version(self):
        shutil.rmtree(self._packages / "mcp_cron", ignore_errors=True)
        shutil.copytree(PROJECT / "mcp_cron", self._packages / "mcp_cron")
        self._write_script()

    def _write_script(self):
        python = self._script.with_name("python")
        _write_program(self._script, f"#!{python}\nfrom mcp_cron.cli import main\nmain()\n")

    def shell(self, line):
        """What a command prints, in the project's folder. It must succeed."""
        done = self.sandbox.run("sh", "-c", line)
        print(f"[{self.now():%a %H:%M}] $ {line}\n{done.stdout}", end="")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def set_up_with_the_phone(self):
        """Run `setup`, and take each default but for where results go."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        variables = {"MCP_CRON_API_URL": self.phone.url}
        with self.sandbox.start(self._script, "setup", env=variables, **pipes) as setup:
            setup.stdin.write(f"\n\ntelegram\n{TOKEN}\n")
            setup.stdin.close()
            self.phone.write(f"/start {code_from(setup)}")
            said = setup.stdout.read()
        assert setup.returncode == 0, said

    def store_format(self):
        return json.loads(self._store.state_file.read_text())["version"]

    def now(self):
        return (datetime.now(UTC) + timedelta(seconds=self._clock.offset)).astimezone(MONDAY.tzinfo)

    def _set_clock(self, to):
        self._clock.jump(int((to - self.now()).total_seconds()) + 1)

    def stay_on_until(self, when):
        """Skip from slot to slot, and give each the real time that its work takes."""
        while (slot := min(self._slots(), default=moment(when))) < moment(when):
            self._skip_to(slot)
        self._skip_to(moment(when))

    def _skip_to(self, then):
        if then > self.now():
            self._set_clock(then)
        self.finish_work()

    def sleep_until(self, when):
        """The service stands still, and the clock goes on."""
        self.shell("kill -STOP $(cat ~/service.pid)")
        self._set_clock(moment(when))
        self.shell("kill -CONT $(cat ~/service.pid)")
        self.finish_work()

    def _slots(self):
        return [job.progress.next_run_at_utc for job in self._store.read("default").jobs.values()]

    def finish_work(self):
        """Wait until no job is due, and nothing is open but what waits for its agent."""

        def is_idle():
            assert "Traceback" not in self._log.read_text()
            due = any(slot <= self.now() for slot in self._slots())
            events = self._store.read("default").events
            return not due and all(it.reason and it.reason.code == "outage" for it in events)

        until(is_idle, PATIENCE)


def _write_program(path, text):
    write(path, text)
    path.chmod(0o755)


def _released_code():
    command = [program("git"), "archive", RELEASE, "mcp_cron"]
    archive = subprocess.run(command, cwd=PROJECT, capture_output=True, check=False)
    return archive.stdout or missing(f"needs commit {RELEASE}: run git fetch --unshallow")

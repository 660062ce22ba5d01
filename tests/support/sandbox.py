"""A place to run real hosts: loopback only, an empty environment, a fresh home.

It is also a process namespace, so closing it ends everything that was started inside.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.programs import missing, program, tools_path

# The namespace's first process. It hands out sockets, through which the tests serve and connect
# from outside, reaps orphans, and ends when the tests hang up.
KEEPER = """
import signal, socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
# libfaketime names files there after process ids, which every sandbox uses again.
subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "shm", "/dev/shm"], check=True)
socket.sethostname("sandbox")  # or its process ids would be taken for this machine's
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
tests = socket.socket(fileno=0)
tests.send(b".")
while tests.recv(1):
    with socket.socket() as inside:
        socket.send_fds(tests, [b"."], [inside.fileno()])
"""
UNSHARE = ["--map-root-user", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]


class Sandbox:
    def __init__(self):
        # Short, as hosts put sockets here, and not kept, as Codex copies itself here.
        self._folder = TemporaryDirectory()
        folder = Path(self._folder.name).resolve()
        self.home = folder / "home"
        self.project = folder / "project"
        scratch = folder / "tmp"
        for path in (self.home, self.project, scratch):
            path.mkdir()
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(scratch),
            "TMUX_TMPDIR": str(scratch),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), tools_path()]),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
        }
        program("ip")
        program("mount")
        self._line, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                [program("unshare"), *UNSHARE, sys.executable, "-c", KEEPER],
                stdin=theirs,
                env=self.environment,
            )
        if not self._line.recv(1):
            self.close()
            missing("needs user, network and process namespaces")

    def new_socket(self):
        """One whose loopback is the sandbox's."""
        self._line.send(b".")
        _, (descriptor,), _, _ = socket.recv_fds(self._line, 1, 1)
        return socket.socket(fileno=descriptor)

    def listen(self):
        listener = self.new_socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        return listener

    def start(self, *command, env=None, cwd=None, **options):
        spaces = f"/proc/{self._keeper.pid}/ns"
        enter = [
            program("nsenter"),
            "--preserve-credentials",
            f"--user={spaces}/user",
            f"--net={spaces}/net",
            f"--uts={spaces}/uts",
            f"--mount={spaces}/mnt",
            f"--pid={spaces}/pid_for_children",
            f"--wdns={cwd or self.project}",
        ]
        return subprocess.Popen(
            [*enter, *map(str, command)], env=self.environment | (env or {}), text=True, **options
        )

    def run(self, *command, input="", timeout=150, **options):
        pipe = subprocess.PIPE
        process = self.start(*command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def close(self):
        self._line.close()
        self._keeper.wait()
        self._folder.cleanup()

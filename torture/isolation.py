"""Namespaces of our own. No mount touches the machine's, no packet leaves, and every process
that was started inside ends with the first."""

import os
import subprocess
import sys
from contextlib import contextmanager

INSIDE = "TORTURE_ISOLATED"
# The shell stays as the first process, to reap orphans. libfaketime leaves files in /dev/shm
# when it is killed.
SET_UP = 'ip link set lo up && mount -t tmpfs shm /dev/shm && "$@"; exit $?'


def isolated(*command):
    spaces = ["--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    return ["unshare", *user, *spaces, "env", f"{INSIDE}=1", "bash", "-c", SET_UP, "-", *command]


def enter():
    """Start this program again inside, unless it is there already."""
    if INSIDE not in os.environ:
        os.execvp("unshare", isolated(sys.executable, *sys.orig_argv[1:]))


@contextmanager
def mounted(folder, *how):
    if INSIDE not in os.environ:
        raise RuntimeError("Refusing to mount outside a namespace of our own.")
    subprocess.run(["mount", "--no-mtab", *how, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--no-mtab", "--lazy", folder], check=True)

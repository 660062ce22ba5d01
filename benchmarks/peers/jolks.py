"""jolks/mcp-cron, its makers' binary from npm. It runs the work itself, here a shell command."""

import subprocess
import tarfile
from contextlib import suppress
from functools import cache
from itertools import count
from statistics import median
from time import sleep, time

from benchmarks.gauges import SCRATCH, SLOTS, idle_cpu_ms, median_ms, memory_mb, new_folder
from benchmarks.stdio import Server

PACKAGE = "mcp-cron-linux-amd64@0.9.1"
PHASES = 10
_numbers = count()


@cache
def binary():
    folder = new_folder()
    subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=folder)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        archive.extract("package/bin/mcp-cron", SCRATCH, filter="data")
    return SCRATCH / "package/bin/mcp-cron"


def serve(folder, *flags):
    files = ["--db-path", folder / "db", "--log-file", folder / "log"]
    # Under UTC it is a further second late, which would flatter us.
    return Server(
        binary(), "--transport", "stdio", *files, *flags, HOME=str(folder), TZ="Europe/Berlin"
    )


def _add(server, schedule="0 0 9 1 7 *", command="true"):
    name = f"job {next(_numbers)}"
    return server.tool("add_task", name=name, schedule=schedule, command=command, enabled=True)


def filled(jobs):
    with serve(folder := new_folder()) as server:
        for _ in range(jobs):
            _add(server)
    return folder


def slot_to_work(*flags):
    """It polls from the moment that it starts, so the starts are spread over the second."""
    binary()
    lateness = []
    for phase in range(PHASES):
        sleep(((phase + 0.5) * 1.01 / PHASES - time()) % 1)
        with serve(folder := new_folder(), *flags) as server:
            _add(server, "* * * * * *", f"date +%s.%N >> {folder}/starts")
            sleep(SLOTS / PHASES + 1)
        lateness += [float(at) % 1 * 1000 for at in (folder / "starts").read_text().split()]
    return median(lateness)


def create(beside=500):
    def remove(task):
        with suppress(RuntimeError):  # now and then it does not find a task that it has just added
            server.tool("remove_task", id=task["id"])

    with serve(filled(beside)) as server:
        return median_ms(lambda: _add(server), 100, remove)


def idle_cpu(jobs=1000):
    with serve(filled(jobs)) as server:
        return idle_cpu_ms(server.pid)


def start(folder):
    with serve(folder) as server:
        return server.start_ms


def memory(jobs=1000):
    with serve(filled(jobs)) as server:
        return memory_mb(server.pid)

"""What file triggers cost a server, in CPU time and in the lateness of its timers."""

from time import sleep

from benchmarks.gauges import IDLE_SECONDS, cpu_ms, idle_cpu_ms, new_folder
from benchmarks.ours import COMMAND, lateness
from benchmarks.stdio import Server

WATCH = {"prompt": "Look", "durable": True, "source": "file"}
BUSY_SECONDS = 10  # more than it takes to start watching


def _serve(workspace):
    return Server(COMMAND, "--store", new_folder(), "--workspace", workspace)


def _await_change(server):
    if not (events := server.tool("claim_events", wait_seconds=50)["events"]):
        raise RuntimeError("a change was not reported")
    server.tool("ack_event", event_id=events[0]["event_id"], outcome="done")


def large_tree(folders=1000, files_in_each=100):
    """Seconds of CPU to start watching, the lateness of each slot meanwhile in milliseconds, and
    the percentage of a core when idle."""
    workspace = new_folder()
    for folder in range(folders):
        (workspace / str(folder)).mkdir()
        for name in range(files_in_each):
            (workspace / str(folder) / f"{name}.txt").touch()
    with _serve(workspace) as server:
        before = cpu_ms(server.pid)
        server.begin("schedule_trigger", path=".", **WATCH)
        late = lateness(server, BUSY_SECONDS)
        (workspace / "new.txt").touch()
        _await_change(server)
        start = (cpu_ms(server.pid) - before) / 1000
        return start, late, idle_cpu_ms(server.pid) / IDLE_SECONDS / 10


def many_jobs(jobs, writes=500):
    """Seconds of CPU for writes, 20 ms apart, to the folder of one job among others."""
    workspace = new_folder()
    with _serve(workspace) as server:
        for number in range(jobs):
            (workspace / str(number)).mkdir()
            server.tool("schedule_trigger", path=str(number), **WATCH)
        (workspace / str(jobs - 1) / "new.txt").touch()
        _await_change(server)
        before = cpu_ms(server.pid)
        for number in range(writes):
            (workspace / "0" / f"{number}.txt").touch()
            sleep(0.02)
        sleep(3)
        spent = (cpu_ms(server.pid) - before) / 1000
        _await_change(server)
        return spent

"""What file triggers cost a server, in CPU time."""

from time import sleep

from benchmarks.gauges import IDLE_SECONDS, cpu_ms, idle_cpu_ms, new_folder
from benchmarks.ours import COMMAND
from benchmarks.stdio import Server


def _serve(workspace):
    return Server(COMMAND, "--store", new_folder(), "--workspace", workspace)


def _watch(server, path):
    server.tool("schedule_trigger", prompt="Look", durable=True, source="file", path=path)


def _await_events(server, count):
    while count > 0:
        events = server.tool("claim_events", wait_seconds=50, max_events=count)["events"]
        if not events:
            raise RuntimeError(f"{count} changes were not reported")
        count -= len(events)


def large_tree(folders=1000, files_in_each=100):
    """Seconds of CPU to start watching, and the percentage of a core when idle."""
    workspace = new_folder()
    for folder in range(folders):
        (workspace / str(folder)).mkdir()
        for name in range(files_in_each):
            (workspace / str(folder) / f"{name}.txt").touch()
    with _serve(workspace) as server:
        before = cpu_ms(server.pid)
        _watch(server, ".")
        (workspace / "new.txt").touch()
        _await_events(server, 1)
        start = (cpu_ms(server.pid) - before) / 1000
        return start, idle_cpu_ms(server.pid) / IDLE_SECONDS / 10


def many_jobs(jobs, writes=500):
    """Seconds of CPU for writes, 20 ms apart, to the folder of one job among others."""
    workspace = new_folder()
    with _serve(workspace) as server:
        for number in range(jobs):
            (workspace / str(number)).mkdir()
            _watch(server, str(number))
        (workspace / str(jobs - 1) / "new.txt").touch()
        _await_events(server, 1)
        before = cpu_ms(server.pid)
        for number in range(writes):
            (workspace / "0" / f"{number}.txt").touch()
            sleep(0.02)
        sleep(3)
        spent = (cpu_ms(server.pid) - before) / 1000
        _await_events(server, 1)
        return spent

"""What a runner costs a laptop that has been in use for a month, or for ten years."""

import json
import subprocess
from contextlib import closing, contextmanager
from datetime import timedelta
from statistics import median
from time import monotonic, sleep

import psutil

from benchmarks.gauges import cpu_ms, new_folder
from benchmarks.ours import COMMAND, FAR_OFF, PROMPT, serve
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.runs.endings import end_event
from mcp_cron.runs.outbox import new_event
from mcp_cron.stores.opening import open_store
from mcp_cron.timing.times import floor_second

JOBS, CHECKS, TURNS = 20, 5, 10
MONTH, TEN_YEARS = 30, 3650  # days
RESULT = "Two need one. " * 150
POLLS_A_DAY = CHECKS * 24 * 12
CONFIG = """\
[profiles.default]
command = ["echo", "Two need one."]
[checks.no]
command = ["false"]
"""


def in_use_for(days):
    """A store in which each job has run once a day."""
    folder = new_folder()
    (folder / "config.toml").write_text(CONFIG)
    with serve(folder) as server:
        for number in range(JOBS):
            server.tool("schedule_cron", prompt=f"{PROMPT} {number}", name=f"{number}", **FAR_OFF)
    with closing(open_store(str(folder))) as store:
        for first in range(days, 0, -MONTH):

            def add_a_month(agenda, now, first=first):
                for day in range(first, max(0, first - MONTH), -1):
                    then = floor_second(now) - timedelta(days=day)
                    for job in list(agenda.jobs.values()):
                        event = new_event(agenda, job, "slot", then, then)
                        event = event.with_claims(claimed_at_utc=then)
                        end_event(agenda, event, "done", then, result=RESULT)

            store.update(DEFAULT_IDENTITY, add_a_month)
    return folder


@contextmanager
def runner(folder):
    """Gives its process id, and a function that waits until some runs have a status."""
    flags = ["--store", folder, "--config", folder / "config.toml", "--keep-runs", "4000d"]
    command = [COMMAND, "run", "--profiles", "all", "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:

        def wait_for(count, status):
            while count:
                count -= json.loads(process.stdout.readline())["status"] == status

        try:
            sleep(3)
            yield process.pid, wait_for
        finally:
            process.terminate()


def megabytes_a_day(polls=30, idle_seconds=120):
    """Written by a runner with five 5-minute checks that say no, and by one with none.

    The polls are a second apart, so that no two share a write.
    """
    with runner(folder := in_use_for(MONTH)) as (pid, wait_for):

        def written():
            return psutil.Process(pid).io_counters().write_bytes / 1e6

        before = written()
        sleep(idle_seconds)
        idle_rate = (written() - before) / idle_seconds
        with serve(folder) as server:
            for number in range(CHECKS):
                timer = {"every": f"{CHECKS}s", "check": "no", "durable": True}
                server.tool("schedule_timer", prompt=f"{PROMPT} {number}", **timer)
                sleep(1)
        wait_for(3 * CHECKS, "skipped")
        before, began = written(), monotonic()
        wait_for(polls, "skipped")
        by_polls = written() - before - idle_rate * (monotonic() - began)
    return by_polls / polls * POLLS_A_DAY + idle_rate * 86_400, idle_rate * 86_400


def _ten_turns(folder):
    """The runner's CPU for them, in milliseconds."""
    with runner(folder) as (pid, wait_for), serve(folder) as server:
        before = cpu_ms(pid)
        for number in range(TURNS):
            server.tool("fire_cron", job_id=f"{number}")
            wait_for(1, "done")
        sleep(1)
        return cpu_ms(pid) - before


def ten_years_to_a_month():
    """In turns, so that a slow moment of the machine falls on both alike."""
    old, new = in_use_for(TEN_YEARS), in_use_for(MONTH)
    return median(_ten_turns(old) / _ten_turns(new) for _ in range(5))

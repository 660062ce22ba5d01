"""`python -m benchmarks [PART ...]`, with the parts named at the end: see docs/performance.md."""

import shutil
import sys
from datetime import timedelta
from statistics import median

from benchmarks import applying, chart, dashboard, files, history, ours
from benchmarks.gauges import IDLE_SECONDS, SCRATCH
from benchmarks.peers import aps, floor, jolks

OURS, JOLKS, JOLKS_FAST = "mcp-cron", "jolks", "jolks, 10 ms polling"
APS, FLOOR = "APScheduler", "empty SDK server"
STARTS = 15


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print(*("| " + " | ".join(map(_cell, line)) + " |" for line in lines), "", sep="\n", flush=True)


def _cell(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def goals(*rows):
    judged = [(*row, "met" if row[1] <= row[2] else "missed") for row in rows]
    table(("ratio", "measured", "goal, at most", ""), *judged)


def _start_ups():
    """In turns, so that a slow minute of the machine falls on all alike."""
    store, their_store = ours.filled(1000), jolks.filled(1000)
    rounds = [(ours.start(store), jolks.start(their_store), floor.start()) for _ in range(STARTS)]
    return dict(zip((OURS, JOLKS, FLOOR), map(median, zip(*rounds, strict=True)), strict=True))


def peers():
    late = {
        OURS: ours.slot_to_work(),
        JOLKS: jolks.slot_to_work(),
        JOLKS_FAST: jolks.slot_to_work("--poll-interval", "10ms"),
        APS: aps.measured(aps.slot_to_work),
    }
    following = ours.slot_to_work_as_follower()
    burst = {OURS: ours.burst(), APS: aps.measured(aps.burst)}
    create = {
        OURS: ours.create(),
        JOLKS: jolks.create(),
        APS: aps.measured(aps.create),
        FLOOR: floor.call(),
    }
    empty, full = ours.claim_and_ack(), ours.claim_and_ack(jobs=1000, events=1000, runs=500)
    idle = {OURS: ours.idle_cpu(), JOLKS: jolks.idle_cpu(), APS: aps.measured(aps.idle_cpu)}
    idle_with_none = ours.idle_cpu(jobs=0)
    start = _start_ups()
    memory = {
        OURS: ours.memory(),
        JOLKS: jolks.memory(),
        APS: aps.measured(aps.memory),
        FLOOR: floor.memory(),
    }
    figures = {
        "Slot to work, ms": late,
        "1,000 jobs due at once, ms": burst,
        "Create a job beside 500, ms": create,
        f"Idle CPU in {IDLE_SECONDS} s with 1,000 jobs, ms": idle,
        "Start with 1,000 jobs, ms": start,
        "Memory with 1,000 jobs, MB": memory,
    }
    names = (OURS, JOLKS, JOLKS_FAST, APS, FLOOR)
    table(("", *names), *((title, *(f.get(n, "") for n in names)) for title, f in figures.items()))
    goals(
        ("Slot to work / jolks", late[OURS] / late[JOLKS], 0.01),
        ("Slot to work / jolks with 10 ms polling", late[OURS] / late[JOLKS_FAST], 1),
        ("Slot to work / APScheduler", late[OURS] / late[APS], 3),
        ("Slot to work under another leader / alone", following / late[OURS], 2),
        ("Burst / APScheduler", burst[OURS] / burst[APS], 0.1),
        ("Create / (APScheduler + empty call)", create[OURS] / (create[APS] + create[FLOOR]), 1.5),
        ("Claim and ack, every limit full / empty store", full / empty, 10),
        ("Idle CPU / jolks", idle[OURS] / idle[JOLKS], 0.1),
        ("Idle CPU, 1,000 jobs / none (1, with room for noise)", idle[OURS] / idle_with_none, 1.25),
        ("Start / empty server", start[OURS] / start[FLOOR], 1.15),
        ("Memory / empty server", memory[OURS] / memory[FLOOR], 1.15),
    )
    chart.draw(figures, highlight=OURS, path=SCRATCH.with_name("performance.png"))


def growth():
    sizes = (100, 1000, 10_000)
    measures = {
        "Create a job, ms": ours.create,
        "Claim and ack, as many open events, ms": lambda size: ours.claim_and_ack(size, size, 500),
        "All due at once, ms": ours.burst,
        "Start, ms": lambda size: median(map(ours.start, [ours.filled(size)] * 5)),
        "Memory, MB": ours.memory,
    }
    rows = [(title, *map(measure, sizes)) for title, measure in measures.items()]
    header = ("jobs", *(f"{size:,}" for size in sizes), "10,000 / 1,000")
    table(header, *((*row, row[3] / row[2]) for row in rows))


def commands():
    empty_start = median(floor.start() for _ in range(STARTS))
    size, cpu, late = ours.runner()
    year, hour = ours.catch_up(timedelta(days=365)), ours.catch_up(timedelta(hours=1))
    goals(
        ("`list` / empty server's start", ours.command("list") / empty_start, 0.35),
        ("`hook` / empty server's start", ours.command("hook", "gemini") / empty_start, 0.35),
        ("Idle runner's memory, MB", size, 50),
        ("Idle runner's CPU, % of a core", cpu / IDLE_SECONDS / 10, 0.1),
        ("Memory for each of 20 turns at once, MB", ours.memory_for_a_turn(), 2),
        ("Slot to the start of the runner's command, ms", late, 25),
        ("The runner's CPU for a check that says no, ms", ours.check_that_says_no(), 30),
        ("Catching up after a year / after an hour", year / hour, 2),
    )


def runs():
    goals(*history.measure())


def file_triggers():
    start, idle = files.large_tree()
    alone, among_many = files.many_jobs(1), files.many_jobs(1000)
    table(
        ("", "CPU, s"),
        ("Start to watch 100,000 files", start),
        ("500 writes, with 1 file job", alone),
        ("500 writes, with 1,000 file jobs", among_many),
    )
    goals(("Idle CPU watching 100,000 files, % of a core", idle, 1))


def job_files():
    first, again = applying.measure(1000)
    goals(("Apply 1,000 job files, s", first, 3), ("Apply them again, s", again, 3))


def ui():
    rows = dashboard.measure(dashboard.filled())
    table(("", "the server's CPU, ms"), *((title, cpu) for title, _, cpu, _ in rows))
    goals(*((f"{title}, ms", taken, goal) for title, taken, _, goal in rows))


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (peers, growth, commands, runs, file_triggers, job_files, ui)
    }
    try:
        for name in sys.argv[1:] or parts:
            parts[name]()
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)

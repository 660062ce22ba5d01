"""`python -m benchmarks [PART ...]`, with the parts named at the end: see docs/performance.md."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from statistics import median

from benchmarks import (
    applying,
    chart,
    dashboard,
    files,
    history,
    laptop,
    ours,
    phone,
    recurrence,
    worktrees,
)
from benchmarks.gauges import IDLE_SECONDS, SCRATCH, write_ms
from benchmarks.peers import aps, floor, jolks
from benchmarks.tables import goals, table

OURS, JOLKS, JOLKS_FAST = "mcp-cron", "jolks", "jolks, 10 ms polling"
APS, FLOOR = "APScheduler", "empty SDK server"
STARTS = 15
NOISE = 0.25  # allowed between two figures that should be the same


def _start_ups():
    """In turns, so that a slow minute of the machine falls on all alike."""
    store, their_store = ours.filled(1000), jolks.filled(1000)
    rounds = [(ours.start(store), jolks.start(their_store), floor.start()) for _ in range(STARTS)]
    return dict(zip((OURS, JOLKS, FLOOR), map(median, zip(*rounds, strict=True)), strict=True))


def _idle():
    """At the same time, since each only waits. The last is ours with no jobs."""
    with ThreadPoolExecutor(4) as pool:
        calls = [
            (ours.idle_cpu,),
            (jolks.idle_cpu,),
            (aps.measured, aps.idle_cpu),
            (ours.idle_cpu, 0),
        ]
        return [waiting.result() for waiting in [pool.submit(*call) for call in calls]]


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
    *with_jobs, idle_with_none = _idle()
    idle = dict(zip((OURS, JOLKS, APS), with_jobs, strict=True))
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
        ("Slot to work / jolks", late[OURS] / late[JOLKS], 0.007),
        ("Slot to work / jolks with 10 ms polling", late[OURS] / late[JOLKS_FAST], 1),
        ("Slot to work / APScheduler", late[OURS] / late[APS], 3),
        ("Slot to work under another leader / alone", following / late[OURS], 2),
        ("Due at once / APScheduler", burst[OURS] / burst[APS], 0.05),
        ("Create / (APScheduler + empty call)", create[OURS] / (create[APS] + create[FLOOR]), 1.2),
        ("Idle CPU / jolks", idle[OURS] / idle[JOLKS], 0.1),
        ("Idle CPU, 1,000 jobs / none", idle[OURS] / idle_with_none, 1 + NOISE),
        ("Start / empty server", start[OURS] / start[FLOOR], 1.1),
        ("Memory / empty server", memory[OURS] / memory[FLOOR], 1.1),
    )
    chart.draw(figures, highlight=OURS, path=SCRATCH.with_name("performance.png"))


def limits():
    stores = {
        "Empty": (ours.filled(1, 1), 100, 0),
        "Full, short texts": (ours.filled(1000, 1000, 500), 100, 0),
        "Full, 16 KiB texts": (ours.filled(1000, 1000, 500, ours.LONG_TEXT), 15, ours.LONG_TEXT),
    }
    taken = {title: ours.claim_and_ack(*given) for title, given in stores.items()}
    ratios = {title: ms / taken["Empty"] for title, ms in taken.items()}
    sizes = {title: (store / "state.json").stat().st_size for title, (store, *_) in stores.items()}
    table(
        ("Store", "Snapshot, MB", "Claim and ack, ms", "/ empty", "Two bare writes, ms"),
        *((it, sizes[it] / 1e6, taken[it], ratios[it], 2 * write_ms(sizes[it])) for it in stores),
    )
    goals(("The slowest of these / empty", max(ratios.values()), 10))


def growth():
    sizes = (100, 1000, 10_000)
    measures = {
        "Create a job, ms": ours.create,
        "Claim and ack, ms": lambda size: ours.claim_and_ack(ours.filled(size, size, 500), 30),
        "All due at once, ms": ours.burst,
        "Start, ms": lambda size: median(map(ours.start, [ours.filled(size)] * 5)),
        "Memory, MB": ours.memory,
    }
    rows = [(title, *map(measure, sizes)) for title, measure in measures.items()]
    header = ("jobs", *(f"{size:,}" for size in sizes), "10,000 / 1,000")
    table(header, *((*row, row[3] / row[2]) for row in rows))


def _against_empty_start(*arguments):
    """In turns, so that a slow moment of the machine falls on both alike."""
    store = ours.filled(10)
    return median(ours.command(store, *arguments) / floor.start() for _ in range(STARTS))


def commands():
    size, cpu, late = ours.runner()
    year, hour = ours.catch_up(timedelta(days=365)), ours.catch_up(timedelta(hours=1))
    goals(
        ("`list` / empty server's start", _against_empty_start("list"), 0.2),
        ("`hook` / empty server's start", _against_empty_start("hook", "gemini"), 0.2),
        ("Idle runner's memory, MB", size, 36),
        ("Idle runner's CPU, % of a core", cpu / IDLE_SECONDS / 10, 0.1),
        ("Memory for each of 20 turns at once, MB", ours.memory_for_a_turn(), 2),
        ("Slot to the runner's command, ms", late, 25),
        ("CPU for a check that says no, ms", ours.check_that_says_no(), 30),
        ("Catching up after a year / after an hour", year / hour, 2),
    )


def all_day():
    with_checks, without = laptop.megabytes_a_day()
    goals(
        ("Written in a day by five 5-minute checks that say no, MB", with_checks, 100),
        ("Of that, by an idle runner, MB", without, 100),
        ("Ten turns' CPU, with ten years of runs / a month", laptop.ten_years_to_a_month(), 1.2),
    )


def notices():
    usual, worst = ours.end_to_notice()
    goals(
        ("A run's end to its notice, median, ms", usual, 1000), ("The same, worst, ms", worst, 1000)
    )


def telegram():
    goals(*phone.measure())


def runs():
    goals(*history.measure())


def file_triggers():
    start, late, idle = files.large_tree()
    alone, among_many = files.many_jobs(1), files.many_jobs(1000)
    table(
        ("", "CPU, s"),
        ("Start to watch 100,000 files", start),
        ("500 writes, with 1 file job", alone),
        ("500 writes, with 1,000 file jobs", among_many),
    )
    goals(
        ("Idle CPU watching 100,000 files, % of a core", idle, 1),
        ("Slot to work as it starts, median, ms", median(late), 100),
        ("Slot to work as it starts, worst, ms", max(late), 1000),
    )


def rules():
    goals(
        ("Slowest of seven hard rules, ms", recurrence.slowest_rule(), 200),
        ("A rule ten years old / new", recurrence.old_against_new(), 1 + NOISE),
    )


def job_files():
    first, again = applying.measure(1000)
    goals(("Apply 1,000 job files, s", first, 3), ("Apply them again, s", again, 3))


def fixer():
    rows = list(worktrees.measure())
    table(("Runs so far", "One run, ms", "On disk, MB"), *rows)
    (_, first_ms, first_mb), (_, last_ms, last_mb) = rows[1], rows[-1]
    goals(
        ("A run in a worktree, after 200 / after 40", last_ms / first_ms, 1 + NOISE),
        ("Their disk, after 200 / after 40", last_mb / first_mb, 1 + NOISE),
    )


def ui():
    rows = dashboard.measure(dashboard.filled())
    table(("", "the server's CPU, ms"), *((title, cpu) for title, _, cpu, _ in rows))
    goals(*((f"Dashboard: {title.lower()}, ms", taken, goal) for title, taken, _, goal in rows))


PARTS = (
    peers,
    limits,
    growth,
    commands,
    all_day,
    notices,
    telegram,
    runs,
    file_triggers,
    rules,
    job_files,
    fixer,
    ui,
)

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    try:
        for name in sys.argv[1:] or parts:
            parts[name]()
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)

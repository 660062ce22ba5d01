"""This product, measured from outside. Times are in milliseconds."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import median
from time import monotonic, sleep, time
from uuid import uuid4

import psutil

from benchmarks.gauges import SLOTS, idle_cpu_ms, median_ms, memory_mb, new_folder
from benchmarks.stdio import Server
from tests.support.runner import Receiver
from tests.support.waiting import until

COMMAND = Path(sys.executable).with_name("mcp-cron")
PROMPT = "Review my open pull requests, and tell me which of them need an answer today."
FAR_OFF = {"cron": "0 9 1 7 *", "timezone": "Europe/Berlin", "recurring": True, "durable": True}
LONG_TEXT = 16 * 1024
RESULT_IN_LISTS = 4 * 1024


def serve(store):
    return Server(COMMAND, "--store", store, "--max-jobs", 10**6, "--max-events", 10**6)


def _make_due(store, slot, **schedule):
    """Give every job that next run, by editing the snapshot under its server."""
    state = json.loads((store / "state.json").read_bytes())
    for job in state["jobs"]:
        job["schedule"] |= schedule
        job["progress"]["next_run_at_utc"] = slot
    (store / "edited").write_text(json.dumps(state))
    (store / "edited").replace(store / "state.json")


def _text(size):
    """One that is like no other."""
    return f"{uuid4()} {PROMPT * (size // len(PROMPT))}"[:size]


def _lengthen(state, size):
    """Give every prompt, memory, payload and result that size, or as much as is stored of it."""
    jobs = {job["id"]: job for job in state["jobs"]}
    for job in jobs.values():
        job["turn"] = {"prompt": _text(size), "remember": True}
        job["progress"] |= {"memory": _text(size), "last_result": _text(RESULT_IN_LISTS)}
    for event in state["outbox"]:
        turn, progress = jobs[event["job_id"]]["turn"], jobs[event["job_id"]]["progress"]
        inputs = {"payload": _text(size), "memory": progress["memory"]}
        event |= {"turn": turn, "inputs": inputs | {"previous_result": progress["last_result"]}}
    for run in state["runs"]:
        run |= {"result": _text(RESULT_IN_LISTS), "whole_bytes": size}


def filled(jobs, events=0, runs=0, text=0):
    """A store with copies of one real job, open event and run."""
    store = new_folder()
    with serve(store) as server:
        job_id = server.tool("schedule_cron", prompt=PROMPT, **FAR_OFF)["job"]["id"]
        server.tool("fire_cron", job_id=job_id)
        _claim_and_ack(server)
        server.tool("fire_cron", job_id=job_id)
    state = json.loads((store / "state.json").read_bytes())
    ids = [str(uuid4()) for _ in range(jobs)]
    state["jobs"] = [
        state["jobs"][0] | {"id": one, "turn": {"prompt": f"{PROMPT} {number}"}}
        for number, one in enumerate(ids)
    ]
    for section, size in (("outbox", events), ("runs", runs)):
        state[section] = [
            state[section][0] | {"event_id": str(uuid4()), "job_id": ids[number % jobs]}
            for number in range(size)
        ]
    if text:
        _lengthen(state, text)
    (store / "state.json").write_text(json.dumps(state))
    with serve(store) as server:  # so that the file is as the product writes it
        job_id = server.tool("schedule_timer", prompt=PROMPT, durable=True, after="1h")["job"]["id"]
        server.tool("cancel_cron", job_id=job_id)
    return store


def _claim_and_ack(server, text=0, **options):
    told = {"result": _text(text), "memory": _text(text)} if text else {"result": "Two need one."}
    [event] = server.tool("claim_events", **options)["events"]
    in_hand = time()
    server.tool("ack_event", event_id=event["event_id"], outcome="done", **told)
    return event, in_hand


def _since(utc, moment):
    return (moment - datetime.fromisoformat(utc).timestamp()) * 1000


def lateness(server, slots=SLOTS):
    """From each slot of a new timer until a waiting claim has its event."""
    server.tool("schedule_timer", prompt=PROMPT, durable=True, every="1s", max_runs=slots)
    claims = [_claim_and_ack(server, wait_seconds=50) for _ in range(slots)]
    return [_since(event["slot_at_utc"], in_hand) for event, in_hand in claims]


def slot_to_work(store=None):
    with serve(store or new_folder()) as server:
        return median(lateness(server))


def slot_to_work_as_follower():
    with serve(store := new_folder()):
        sleep(1)
        return slot_to_work(store)


def burst(jobs=1000):
    """Until the notification, which follows the synced write."""
    with serve(store := filled(jobs)) as server:
        slot = f"{datetime.now(UTC) + timedelta(seconds=4 + jobs / 5000):%FT%TZ}"
        _make_due(store, slot)
        server.ask("resources/subscribe", {"uri": "cron://inbox"})
        assert _since(slot, time()) < 0, "the server was not ready in time"
        server.read()
        taken = _since(slot, time())
    assert len(json.loads((store / "state.json").read_bytes())["outbox"]) == jobs
    return taken


def create(beside=500):
    numbers = count()
    with serve(filled(beside)) as server:
        return median_ms(
            lambda: server.tool("schedule_cron", prompt=f"Job {next(numbers)}", **FAR_OFF),
            times=100,
            between=lambda reply: server.tool("cancel_cron", job_id=reply["job"]["id"]),
        )


def claim_and_ack(store, times, text=0):
    with serve(store) as server:
        return median_ms(
            lambda: _claim_and_ack(server, text),
            times,
            between=lambda done: server.tool("fire_cron", job_id=done[0]["job_id"]),
        )


def idle_cpu(jobs=1000):
    with serve(filled(jobs)) as server:
        return idle_cpu_ms(server.pid)


def start(store):
    with serve(store) as server:
        return server.start_ms


def memory(jobs=1000):
    with serve(filled(jobs)) as server:
        server.tool("schedule_cron", prompt=PROMPT, **FAR_OFF)
        server.tool("list_cron")
        return memory_mb(server.pid)


def command(store, *arguments):
    line = [COMMAND, *arguments, "--store", store]
    return median_ms(lambda: subprocess.run(line, input=b"{}", capture_output=True, check=True), 1)


def catch_up(away):
    """The first claim after being away, with 100 jobs that each run every minute."""
    slot = f"{datetime.now(UTC) - away:%FT%H:%M:00Z}"
    taken = []
    for _ in range(5):
        store = filled(100)
        with serve(store) as server:
            server.tool("schedule_cron", prompt=PROMPT, **FAR_OFF)
            _make_due(store, slot, cron="* * * * *")
            taken.append(median_ms(lambda server=server: server.tool("claim_events"), 1))
    return median(taken)


def check_that_says_no(polls=SLOTS):
    """CPU for each poll, in the runner and in all that it starts, which includes `false`."""
    store = new_folder()
    (store / "config.toml").write_text('[checks.no]\ncommand = ["false"]\n')
    command = [COMMAND, "run", "--store", store, "--config", store / "config.toml", "--json"]
    with serve(store) as server:
        server.tool("schedule_timer", prompt=PROMPT, durable=True, every="1s", check="no")
    with subprocess.Popen([*command, "--", "true"], stdout=subprocess.PIPE) as process:

        def seconds_after(count):
            for _ in range(count):
                if json.loads(process.stdout.readline())["status"] != "skipped":
                    raise RuntimeError("a poll was not skipped")
            return sum(psutil.Process(process.pid).cpu_times()[:4])

        before, after = seconds_after(2), seconds_after(polls)
        process.terminate()
    return (after - before) / polls * 1000


def runner():
    """Its memory, its idle CPU, and the time from a slot to the start of its command."""
    store = new_folder()
    turn = ["sh", "-c", f"date +%s.%N >> {store}/starts"]
    with subprocess.Popen(
        [COMMAND, "run", "--store", store, "--", *turn],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        cpu = idle_cpu_ms(process.pid)
        size = memory_mb(process.pid)
        with serve(store) as server:
            server.tool("schedule_timer", prompt=PROMPT, durable=True, every="1s", max_runs=SLOTS)
        sleep(SLOTS + 3)
        process.terminate()
    starts = map(float, (store / "starts").read_text().split())
    return size, cpu, median(moment % 1 * 1000 for moment in starts)


def end_to_notice(runs=10):
    """The median and the longest time from a command's end to its notice's arrival."""
    store = new_folder()
    turn = ["sh", "-c", "date +%s.%N"]
    with Receiver() as receiver:
        flags = ["--notify", receiver.url, "--notify-on", "all"]
        command = [COMMAND, "run", "--store", store, *flags, "--", *turn]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            with serve(store) as server:
                server.tool("schedule_timer", prompt=PROMPT, durable=True, every="2s")
            until(lambda: len(receiver.notices) >= runs)
            process.terminate()
    ends = [float(notice["message"].split()[0]) for notice in receiver.notices]
    ahead = time() - monotonic()
    taken = [
        (arrived + ahead - end) * 1000 for arrived, end in zip(receiver.times, ends, strict=False)
    ]
    return median(taken), max(taken)


def memory_for_a_turn(turns=20):
    """What each of these turns adds to the runner and its watchdog, in MB. Each prints 100 kB."""
    store = new_folder()
    turn = ["sh", "-c", f"yes | head -c 100000; echo >> {store}/starts; exec sleep 600"]
    (store / "starts").touch()
    with subprocess.Popen(
        [COMMAND, "run", "--store", store, "--parallel", str(turns), "--", *turn],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        with serve(store) as server:
            sleep(3)
            idle = memory_mb(process.pid)
            for _ in range(turns):
                server.tool("schedule_timer", prompt=PROMPT, durable=True, after="1s")
        while len((store / "starts").read_text()) < turns:
            sleep(0.2)
        helpers = [it.pid for it in psutil.Process(process.pid).children() if it.name() != "sleep"]
        busy = sum(map(memory_mb, [process.pid, *helpers]))
        process.terminate()
    return (busy - idle) / turns

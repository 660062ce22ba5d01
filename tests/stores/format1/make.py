"""Writes the files beside this one: stores as version 0.1.0 (commit 9bb02ad) left them.

Run it with that version's Python, on an empty database, with pg_dump on the PATH:

    RELEASED/bin/python -P tests/stores/format1/make.py postgresql:///empty
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from mcp_cron.core.advance import advance
from mcp_cron.core.policy import Caller
from mcp_cron.core.triggers import note_changes

from mcp_cron.server.tools import TOOLS
from mcp_cron.service.service import Service
from mcp_cron.stores.folder import FolderStore
from mcp_cron.stores.postgres.store import PostgresStore

HERE = Path(__file__).parent
YEARLY = {"cron": "0 9 1 1 *", "timezone": "Europe/Berlin", "recurring": True}


class User:
    def __init__(self, open_store):
        self.now = datetime.fromisoformat("2026-06-01T08:00:00Z")
        self.service = Service(open_store(lambda: self.now))
        self.caller = Caller(workspace="/srv/project", client="fixture")

    def call(self, name, /, **given):
        tool = TOOLS[name]
        return tool.use_case(self.service, self.caller, tool.arguments.parse(given))

    def job(self, tool, name, **given):
        return self.call(tool, name=name, prompt=f"Do “{name}”\nwell", durable=True, **given)["job"]

    def wait(self, **span):
        self.now += timedelta(**span)
        self.service.store.sweep(partial(advance, limits=self.service.limits))

    def claim(self, event_id, lease=86_400):
        return self.call("claim_events", event_id=event_id, lease_seconds=lease)["events"][0]

    def start(self, name, lease=86_400):
        self.job("schedule_cron", name, remember=True, **YEARLY)
        return self.claim(self.call("fire_cron", job_id=name)["event"]["event_id"], lease)

    def ack(self, event, outcome, result=None):
        report = {"event_id": event["event_id"], "attempt": event["attempt"], "result": result}
        self.call("ack_event", outcome=outcome, **report)


def add_runs(user):
    for outcome in ("done", "failed", "blocked", "delivered"):
        user.ack(user.start(outcome), outcome, f"It was {outcome} ☃")
    event = user.start("dead", lease=1)
    for _ in range(2):
        user.wait(seconds=2)
        user.claim(event["event_id"], lease=1)
    user.job("schedule_timer", "expired", every="1m", expires_at="90s", max_delay="5s")
    user.job("schedule_timer", "cancelled", every="1m")
    user.wait(minutes=2)
    user.call("cancel_cron", job_id="cancelled")
    user.call("fire_cron", event_id=user.call("list_runs", job_id="blocked")["runs"][0]["event_id"])


def add_triggers(user):
    hook = user.job("schedule_trigger", "hook", source="webhook")
    deliver = partial(user.service.receive_webhook, hook["id"], lambda _: True)
    user.ack(user.claim(deliver('{"n": 1}', "first")), "failed", "No network")
    deliver('{"n": 2}', "second")
    files = user.job("schedule_trigger", "files", source="file", path="notes/*.md")

    def change(agenda, now):
        note_changes(agenda, files["id"], ["/srv/project/notes/a.md"], now, now)

    user.service.store.update("default", change)
    user.wait(seconds=3)
    user.service.store.update("default", change)


def add_open_events(user):
    user.job("schedule_timer", "behind", every="1m")
    user.job("schedule_timer", "merged", every="1m", max_delay="1h")
    user.job("schedule_timer", "held", every="1m")
    user.job("schedule_timer", "once", after="1m")
    user.start("lapsed", lease=1)
    user.wait(minutes=1)
    user.claim(user.call("list_runs", job_id="behind")["runs"][0]["event_id"])
    user.call("update_cron", job_id="held", paused=True)
    user.wait(minutes=2)
    user.ack(user.start("running"), "working", "Half way")
    user.ack(user.start("retrying"), "retry", "Rate limit")
    user.ack(user.start("released"), "release")
    user.start("stopping")
    user.call("cancel_cron", job_id="stopping")


def add_jobs(user):
    options = {"misfire": "latest", "overlap": "skip", "jitter": "5m", "priority": "high"}
    ends = {"max_runs": 9, "expires_at": "2090-01-01T00:00:00Z", "deliver": "background"}
    user.job("schedule_cron", "options", repeated_time="first", **YEARLY, **options, **ends)
    user.job("schedule_cron", "next match", **YEARLY | {"recurring": False})
    user.job("schedule_timer", "at", at="2090-03-01 09:00", timezone="Asia/Tokyo")
    user.caller = replace(user.caller, identity="ada")
    user.ack(user.start("done"), "done", "Ada's own")


def fill(open_store, name):
    """Also records what the tools then said."""
    user = User(open_store)
    for add in (add_runs, add_open_events, add_triggers, add_jobs):
        add(user)
    said = {"now": user.now.isoformat()}
    for identity in ("default", "ada"):
        user.caller = replace(user.caller, identity=identity)
        jobs = user.call("list_cron")["jobs"]
        said[identity] = {
            "jobs": [user.call("list_cron", job_id=job["id"])["jobs"][0] for job in jobs],
            "runs": user.call("list_runs", limit=100)["runs"],
        }
    user.caller = replace(user.caller, identity="default")
    claim = TOOLS["claim_events"].arguments(max_events=100)
    said["claimed"] = user.service.rehearsal().claim(user.caller, claim)["events"]
    (HERE / f"{name}.replies.json").write_text(json.dumps(said, ensure_ascii=False) + "\n")
    user.service.store.close()


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(partial(FolderStore, Path(folder)), "folder")
        shutil.copy(Path(folder, "state.json"), HERE)
        export = output_of(sys.executable, "-P", "-m", "mcp_cron", "export", "--store", folder)
        (HERE / "export.json").write_text(export)
    fill(partial(PostgresStore, sys.argv[1]), "postgres")
    dump = output_of("pg_dump", "--data-only", "--inserts", "--schema=mcp_cron", sys.argv[1])
    inserts = [line for line in dump.splitlines(keepends=True) if line.startswith("INSERT")]
    (HERE / "postgres.sql").write_text("".join(inserts))

"""Stores that the last release really wrote: see format1/make.py."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from mcp_cron.agenda.arguments import ClaimEvents
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.postgres import schema
from mcp_cron.stores.postgres.store import PostgresStore
from tests.support.postgres import sql
from tests.support.runs import add_runs
from tests.support.tools import ScriptedClock, ToolCaller

FIXTURES = Path(__file__).with_name("format1")
VIEWS = {
    "jobs": "name, id, kind, state, cron, every, timezone, next_run_at, last_status, prompt",
    "events": "identity, event_id, job_id, name, slot_at, attempt, lease_until",
    "runs": "identity, event_id, job_id, name, slot_at, status, reason, ended_at, result",
}


def replies(name):
    return json.loads((FIXTURES / f"{name}.replies.json").read_bytes())


def load_dump(url):
    dump = (FIXTURES / "postgres.sql").read_text("utf-8")
    tables = schema.MIGRATIONS[0].read_text("utf-8")
    sql(url, f"CREATE SCHEMA mcp_cron; SET mcp_cron.server = 'on'; {tables} {dump}")


@pytest.fixture(params=["folder", "postgres"])
def released(request, tmp_path):
    """A way to open the store, and what the release's tools said of it."""
    said = replies(request.param)
    clock = ScriptedClock(said["now"])
    if request.param == "folder":
        shutil.copy(FIXTURES / "state.json", tmp_path)
        stores = [FolderStore(tmp_path, clock) for _ in range(2)]
    else:
        load_dump(url := request.getfixturevalue("postgres_url"))
        stores = [PostgresStore(url, clock) for _ in range(2)]
    yield [ToolCaller(store, clock).seen_by(workspace="/srv/project") for store in stores], said
    for store in stores:
        store.close()


def as_released(views, old_views):
    """Without the fields that are new."""
    pairs = zip(views, old_views, strict=True)
    return [{name: view[name] for name in old if name != "message"} for view, old in pairs]


def as_stored(run):
    """Without the word that no runner is there, which is worked out as a run is listed."""
    return run | {"reason": None} if run["reason_code"] == "no_consumer" else run


def check(tools, said):
    for identity in ("default", "ada"):
        user, old = tools.seen_by(identity=identity), said[identity]
        jobs = [user.job(job) for job in user.jobs()]
        assert as_released(jobs, old["jobs"]) == old["jobs"]
        assert as_released(map(as_stored, user.runs()), old["runs"]) == old["runs"]
        assert user.list_runs()["totals"]["runs"] == len(old["runs"])


def test_the_tools_say_what_the_release_said_before_and_after_a_write(released):
    (tools, other), said = released
    check(tools, said)
    claimed = tools.service.dry_run().claim(tools.caller, ClaimEvents(max_events=100))["events"]
    assert as_released(claimed, said["claimed"]) == as_released(said["claimed"], said["claimed"])

    for user in (tools, tools.seen_by(identity="ada")):
        user.cancel_cron(job_id=user.timer(after="1h")["id"])
    assert all(run.logged for run in other.agenda.runs)
    check(other, said)


def test_old_runs_can_still_be_replayed_amended_and_recognised(released):
    (tools, other), said = released
    runs = {(run["name"], run["status"]): run for run in said["default"]["runs"]}
    failed = runs["hook", "failed"]
    add_runs(tools, {"id": failed["job_id"]}, 30)
    replay = other.fire_cron(event_id=failed["event_id"])["event"]
    assert (replay["payload"], replay["prompt"]) == ('{"n": 1}', "Do “hook”\nwell")
    webhooks, job_id = other.service.webhooks, failed["job_id"]
    again = webhooks.receive(job_id, webhooks.secret(job_id), "", "first")
    assert again == failed["event_id"]
    assert other.ack(runs["delivered", "delivered"] | {"attempt": 1}) == "done"


def test_the_old_snapshot_is_kept_and_never_overwritten(tmp_path, clock):
    first = (FIXTURES / "state.json").read_bytes()
    second = first.replace(b"well", b"better")  # as after going back to the release for a while
    for content in (first, first, second):
        (tmp_path / "state.json").write_bytes(content)
        tools = ToolCaller(FolderStore(tmp_path, clock), clock)
        tools.runs()
        assert (tmp_path / "state.json").read_bytes() == content
        tools.cron()
        tools.cron(prompt="Another")
    kept = {file.name: file.read_bytes() for file in tmp_path.glob("state.format-*")}
    assert kept == {"state.format-1.json": first, "state.format-1.2.json": second}


def test_the_operators_views_say_what_they_said(postgres_url):
    def viewed():
        selects = (
            f"SELECT {names} FROM mcp_cron.{view} ORDER BY 2" for view, names in VIEWS.items()
        )
        return [sql(postgres_url, select) for select in selects]

    load_dump(postgres_url)
    before, clock = viewed(), ScriptedClock(replies("postgres")["now"])
    with closing(PostgresStore(postgres_url, clock)) as store:
        tools = ToolCaller(store, clock)
        tools.jobs()
        assert viewed() == before
        for job in tools.jobs():
            tools.update_cron(job_id=job["id"], name=job["name"].upper())
            tools.update_cron(job_id=job["id"], name=job["name"])
        assert viewed() == before


def test_a_write_that_an_old_server_began_before_the_migration_is_seen(postgres_url):
    load_dump(postgres_url)
    with closing(PostgresStore(postgres_url)) as store:
        store.read("ada")
        sql(
            postgres_url,
            """SET mcp_cron.server = 'on';
            UPDATE mcp_cron.identities SET revision = gen_random_uuid();
            UPDATE mcp_cron.records SET record = record || '{"prompt": "Late"}'""",
        )
        assert [job.prompt for job in store.read("ada").jobs.values()] == ["Late"]

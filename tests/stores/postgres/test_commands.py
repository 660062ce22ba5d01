"""The commands that people type, with a database as their store."""

import subprocess
from contextlib import ExitStack

import pytest

from tests.support.http import serving
from tests.support.postgres import find_programs, sql
from tests.support.programs import MCP_CRON
from tests.support.waiting import until


@pytest.fixture
def home(home, postgres_url):
    home.env["MCP_CRON_STORE"] = postgres_url
    return home


def store_check(home, **options):
    [check] = [c for c in home.json("doctor", **options)["checks"] if c["check"] == "store"]
    return check["status"], check["message"]


def test_a_jobs_whole_life(home):
    job = home.json("add", "Check ☃", "--cron", "0 9 29 2 *", "--name", "build")["job"]
    assert home.json("pause", "build")["job"]["state"] == "paused"
    assert home.json("resume", "build")["job"]["state"] == "active"
    assert home.json("list", "--identity", "other")["jobs"] == []
    home.run("fire", "build")
    home.run("run", "--once", "--", "printf", r"no\0t \377text")
    [run] = home.json("runs")["runs"]
    assert (run["job_id"], run["status"]) == (job["id"], "done")
    assert run["result"].endswith("text")
    assert home.json("cancel", "build")["job_id"] == job["id"]
    assert home.json("list")["jobs"] == []
    assert not (home.store / "state.json").exists()


def test_jobs_move_from_a_folder_by_export_and_import(home):
    job = home.json("add", "Check", "--cron", "0 9 29 2 *", "--store", home.store)["job"]
    exported = home.write("jobs.json", home.run("export", "--store", home.store).stdout)
    home.run("import", exported, "--enable")
    [moved] = home.json("list")["jobs"]
    for field in ("prompt", "cron", "timezone", "state", "next_run_at_utc"):
        assert moved[field] == job[field]


def test_a_restored_dump_has_the_jobs_and_tokens(home, postgres_server, postgres_url):
    home.run("add", "Check", "--after", "1h")
    home.run("token", "add", "ada")
    restored, dump = postgres_server.new_database(), home / "cron.dump"
    for program, *arguments in (
        ["pg_dump", "--format=custom", "--schema=mcp_cron", "--file", dump, postgres_url],
        ["pg_restore", "--exit-on-error", "--dbname", restored, dump],
    ):
        subprocess.run([find_programs() / program, *arguments], check=True)
    assert home.json("list", "--store", restored)["jobs"] == home.json("list")["jobs"] != []
    assert "ada" in home.run("token", "list", "--store", restored).stdout


@pytest.mark.anyio
async def test_a_token_opens_a_server_until_it_is_revoked(home, postgres_url):
    with serving(postgres_url) as server:
        token = home.run("token", "add", "ada").stdout.strip()
        async with server.connected(token) as tools:
            assert (await tools.job())["identity"] == "ada"
        assert token not in str(sql(postgres_url, "TABLE mcp_cron.shelf"))
        [listed] = home.json("token", "list")["tokens"]
        home.run("token", "revoke", listed["id"])
        assert server.request("POST", "/mcp", token).status_code == 401


def test_doctor_tells_a_sound_database_from_one_that_is_down(home, postgres_server):
    home.run("add", "Check", "--after", "1h")
    status, message = store_check(home)
    assert status == "ok"
    assert "holds 1 job" in message
    with postgres_server.stopped():
        status, message = store_check(home, status=1)
    assert status == "problem"
    assert message.startswith("store_unavailable: ")


def test_doctor_finds_that_an_account_can_only_read(home, postgres_server, postgres_url):
    home.run("list")
    account = postgres_server.new_account("pw")
    [(user,)] = sql(account, "SELECT current_user")
    [(database,)] = sql(postgres_url, "SELECT current_database()")
    sql(postgres_url, f"GRANT pg_read_all_data TO {user}")
    reader = postgres_server.url(database, f"{user}:pw")
    status, message = store_check(home, status=1, MCP_CRON_STORE=reader)
    assert status == "problem"
    assert "permission denied" in message


def test_two_runners_outlast_a_restart_and_run_each_slot_once(home, postgres_server, postgres_url):
    turns = home.write("turns", "")
    command = [MCP_CRON, "run", "--", "sh", "-c", f'echo "$MCP_CRON_EVENT_ID" >>{turns}']

    def ended():
        return [key for (key,) in sql(postgres_url, "SELECT event_id FROM mcp_cron.runs")]

    home.run("add", "Before", "--after", "1s")
    with ExitStack() as stack:
        runners = [stack.enter_context(subprocess.Popen(command, env=home.env)) for _ in range(2)]
        for runner in runners:
            stack.callback(runner.terminate)
        until(ended)
        postgres_server.restart("immediate")
        for number in range(4):
            home.run("add", f"After {number}", "--after", "1s")
        until(lambda: len(ended()) == 5)
        assert [runner.poll() for runner in runners] == [None, None]
    assert sorted(turns.read_text().split()) == sorted(ended())

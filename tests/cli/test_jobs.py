import json
import re

import pytest

from tests.support.stdio import connected
from tests.support.waiting import until


def test_a_job_from_add_to_cancel(anyone):
    added = anyone.run("add", "Review it", "--cron", "0 9 * * 1-5", "--name", "Standup").stdout
    assert added.count("09:00:00 JST (in ") == 3
    assert "mcp-cron setup" in added
    [job] = anyone.jobs()
    assert (job["timezone"], job["durable"], job["recurring"]) == ("Asia/Tokyo", True, True)
    assert anyone.jobs("--identity", "other") == []

    assert anyone.json("pause", "standup")["job"]["state"] == "paused"
    assert anyone.json("fire", job["id"][:4].upper())["event"]["job_id"] == job["id"]
    assert "Resumed 'Standup'" in anyone.run("resume", job["id"][:8]).stdout
    assert "dropped 1 waiting run" in anyone.run("cancel", job["id"]).stdout
    assert "No jobs yet" in anyone.run("list").stdout
    assert "`mcp-cron runs` shows" in anyone.run("pause", "standup", status=1).stderr


def test_the_list_mentions_the_open_run_of_a_job_that_has_ended(anyone):
    anyone.run("add", "Look", "--after", "1s")
    until(lambda: anyone.run("run", "--once") and not anyone.jobs())
    listed = anyone.run("list").stdout
    assert "Still open: 1 run of ended jobs" in listed
    assert "No jobs yet" not in listed


def test_a_try_with_no_agent_says_so(anyone):
    anyone.add("Look", "--name", "look")
    assert "no default profile" in anyone.run("try", "look", status=1).stderr


@pytest.mark.anyio
async def test_json_is_what_the_tools_give(anyone):
    anyone.add("Look", "--name", "look")
    anyone.run("fire", "look")
    async with connected(anyone.store, env={"TZ": anyone.env["TZ"]}) as tools:
        for command, tool in [("list", tools.list_cron), ("runs", tools.list_runs)]:
            # To the server, which has another home folder, the store is not the default one.
            given = json.loads(re.sub(r" --store [^`]+", "", json.dumps(await tool())))
            printed = json.loads(re.sub(r" --store [^`]+", "", json.dumps(anyone.json(command))))
            assert printed | {"now_utc": 0} == given | {"now_utc": 0}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--at", "2100-03-01 09:00"], {"next_run_at_utc": "2100-03-01T00:00:00Z"}),
        (["--at", "2100-03-01 09:00", "--timezone", "utc"], {"at_utc": "2100-03-01T09:00:00Z"}),
        (["--after", "2 hours"], {"kind": "timer", "recurring": False}),
        (["--every", "10m", "--max-runs", "3"], {"every": "10m", "max_runs": 3}),
        (["--cron", "@daily", "--once"], {"kind": "cron", "recurring": False}),
        (["--watch", "inbox", "--workspace", "."], {"kind": "file"}),
        (["--webhook", "--priority", "HIGH"], {"kind": "webhook", "priority": "high"}),
    ],
)
def test_each_way_to_say_when(person, flags, expected):
    assert person.json("add", "Look", *flags)["job"].items() >= expected.items()


def test_a_quoted_glob_may_start_at_home(person):
    job = person.json("add", "Look", "--watch", "~/notes/*.md", "--workspace", "~")["job"]
    assert job["path"] == str(person.folder / "notes" / "*.md")


def test_a_prompt_from_standard_input_is_added_once_and_listed_in_full(person):
    prompt = "First line\n" + "word " * 100 + "end"
    for created in (True, False):
        typed = "\ufeff" + prompt.replace("\n", "\r\n") + "\r\n"
        reply = person.json("add", "-", "--cron", "@daily", stdin=typed)
        assert (reply["created"], reply["job"]["prompt"]) == (created, prompt)
    assert prompt.split("\n")[1] in person.run("list", reply["job"]["id"]).stdout


def test_the_list_is_soonest_first_in_local_time_and_says_how_far_off(person):
    person.run("add", "Later", "--at", "2100-03-01T00:00:00Z")
    person.run("add", "Sooner", "--after", "3h10m")
    listed = person.run("list")
    _, sooner, later = listed.stdout.splitlines()
    assert re.search(r"\(in 3 h\) .* Sooner$", sooner)
    assert "2100-03-01 09:00 (in " in later
    assert "Nothing is there to run 2 jobs" in listed.stderr


def test_the_start_of_an_id_must_be_clear_and_a_name_comes_first(person):
    job = {"cron": "@daily", "timezone": "UTC", "recurring": True}
    ids = [f"{start}-0000-4000-8000-000000000000" for start in ("abcd1111", "abcd2222", "f0000000")]
    jobs = [job | {"id": id, "prompt": id} for id in ids]
    jobs[2]["name"] = "abcd1"
    person.run("import", "-", stdin=json.dumps({"jobs": jobs}))

    ambiguous = person.error("cancel", "abcd")["message"]
    assert ids[0] in ambiguous
    assert ids[1] in ambiguous
    assert "at least 4 characters" in person.error("cancel", "f0")["message"]
    assert person.json("cancel", "abcd1")["job_id"] == ids[2]
    assert [job["id"] for job in person.jobs("abcd2")] == [ids[1]]


def test_explain(person):
    flags = ["30 2 * * *", "--timezone", "America/New_York", "--after", "2027-03-13", "--count", 2]
    assert person.json("explain", *flags)["next_runs_utc"] == [
        "2027-03-13T07:30:00Z",
        "2027-03-14T07:00:00Z",
    ]
    shown = person.run("explain", "0 9 1-7 * 1").stdout
    assert shown.count("09:00 Asia/Tokyo") == 5
    assert "1#1" in shown
    assert person.files() == {}


def test_a_workspace_that_does_not_exist_is_named(person, tmp_path):
    made = person.run("add", "Look", "--every", "1h", "--workspace", tmp_path / "typo")
    assert "typo is not a folder" in made.stdout + made.stderr


def test_a_name_is_not_called_unknown_while_the_file_that_defines_it_has_a_mistake(person):
    config = person.write("config.toml", '[channels]\nphone = "json://localhost"\n[channels]\n')
    said = person.run("add", "Look", "--every=1d", "--channel=phone", "--config", config).stdout
    assert "not valid TOML" in said
    assert "No channel named" not in said


def test_a_new_webhook_says_which_server_it_needs(person):
    assert "mcp-cron serve --transport http" in person.run("add", "Look", "--webhook").stdout


@pytest.mark.parametrize("words", [["add", "Look", "--after=1h"], ["list"], ["runs"], ["ui"]])
def test_with_a_server_named_no_command_uses_this_machines_store_by_mistake(person, words):
    refused = person.run(*words, status=1, MCP_CRON_URL="http://127.0.0.1:1", MCP_CRON_STORE="")
    assert "jobs are on a server" in refused.stderr
    assert person.files() == {}


def test_with_a_server_named_a_named_store_and_this_machines_grants_are_still_reached(person):
    server = {"MCP_CRON_URL": "http://127.0.0.1:1", "MCP_CRON_STORE": ""}
    person.run("add", "Look", "--after=1h", "--store", person.store, **server)
    assert len(person.json("list", MCP_CRON_URL=server["MCP_CRON_URL"])["jobs"]) == 1
    assert person.json("allow", "--list", **server)["grants"] == []

import re
from pathlib import Path

import pytest

from mcp_cron.agenda.caller import Caller
from mcp_cron.cli.serving import open_service


def editor(person, *edits):
    """An editor that makes these changes with sed."""
    script = " ".join(f"-e '{edit}'" for edit in edits)
    person.stand_in("editor", f'sed {script} "$1" >"$1.new" && mv "$1.new" "$1"')
    return {"EDITOR": "editor", "TMPDIR": person.folder}


def test_a_folder_is_exported_edited_applied_and_pruned(anyone):
    job = anyone.add("Look", "--name", "old")
    anyone.run("export", "--to", "jobs")
    old = anyone.project / "jobs/old.md"
    old.write_text(old.read_text().replace("Look", "Listen"))
    hook = anyone.write("project/jobs/hook.md", "---\nsource: webhook\nmax_runs: 2\n---\nAnswer")
    assert "-Look\n      +Listen" in anyone.run("apply", "jobs", "--dry-run").stdout
    applied = anyone.json("apply", "jobs")
    assert (applied["created"], applied["updated"]) == (["hook"], ["old"])
    assert applied["webhooks"][0]["webhook_secret"].startswith("whsec_")
    hook.unlink()
    applied = anyone.json("apply", "jobs", "--prune")
    assert (applied["removed"], applied["unchanged"]) == (["hook"], ["old"])
    assert [(it["id"], it["prompt"]) for it in anyone.jobs()] == [(job["id"], "Listen")]


def test_an_export_is_applied_without_undoing_what_was_changed_since(person):
    person.add("Look", "--name", "a", "--priority", "high")
    person.run("export", "--to", "jobs")
    person.run("edit", "a", "--skip", "2099-01-05", "--priority", "low")
    assert person.json("apply", "jobs")["unchanged"] == ["a"]
    person.run("export", "--to", "jobs")
    file = person.project / "jobs/a.md"
    file.write_text(file.read_text().replace("priority: low", "priority: high"))
    changes = person.json("apply", "jobs")["changes"]
    assert changes == {"a": {"priority": {"from": "low", "to": "high"}}}
    person.run("edit", "a", "--priority", "low")
    assert person.json("apply", "jobs")["unchanged"] == ["a"]


def test_a_file_trigger_gets_its_first_index(person):
    file = person.write("project/a.md", "---\npath: inbox\nworkspace: .\n---\nSum up")
    person.write("project/inbox/old.txt", "")
    person.run("apply", file)

    service = open_service(str(person.store))
    [job] = service.agenda(Caller()).jobs.values()
    assert service.files.indexes.of(job).file.exists()
    service.store.close()


def test_flags_change_only_what_they_name(person):
    job = person.add("Look", "--name", "a", "--max-runs", "3", "--model", "haiku")
    flags = ("--prompt", "Listen", "--clear", "max-runs")
    edited = person.json("edit", "a", *flags, MCP_CRON_WORKSPACE=person.folder)["job"]
    del job["max_runs"]
    assert edited == job | {"prompt": "Listen"}
    edited = person.json("edit", "a", "--watch", "inbox", "--workspace", ".")["job"]
    assert (edited["id"], edited["kind"], edited["model"]) == (job["id"], "file", "haiku")
    assert edited["workspace"] == str(person.project)
    edited = person.json("edit", "a", "--cron", "@daily", "--once", "--clear", "workspace")["job"]
    assert (edited["recurring"], edited["workspace"]) == (False, None)


def test_a_job_that_becomes_a_webhook_keeps_its_days_off_and_shows_its_secret(person):
    person.add("Look", "--name", "a", "--skip", "holidays:US")
    reply = person.json("edit", "a", "--webhook")
    first = reply["webhook_secret"]
    assert reply["job"]["skip"] == "holidays:US"
    assert "webhook_secret" not in person.json("edit", "a", "--webhook")
    assert person.json("edit", "a", "--rotate-secret")["webhook_secret"] != first


def test_a_flag_leaves_a_prompt_that_is_only_a_dash(person):
    person.json("apply", person.write("project/a.md", "---\nevery: 1h\n---\n-"))
    job = person.json("edit", "a", "--priority", "high", stdin="The rest of a script")["job"]
    assert (job["prompt"], job["priority"]) == ("-", "high")


def test_with_no_flags_the_job_opens_in_the_editor(person):
    job = person.add("Look", "--priority", "high")
    assert person.json("edit", job["id"][:8], **editor(person, "s/^$//"))["job"] == job
    changes = editor(person, "s/Look/Listen/", "/^priority/d")
    edited = person.json("edit", job["id"], **changes)["job"]
    assert edited == job | {"prompt": "Listen", "priority": "normal"}
    assert not list(person.folder.glob("mcp-cron-*"))


@pytest.mark.parametrize("mistake", ["s/^cron:/corn:/", "s/^cron: 0/cron: 99/"])
def test_a_mistake_in_the_editor_loses_nothing_typed(person, mistake):
    job = person.add("Look", "--name", "a")
    message = person.error("edit", "a", **editor(person, "s/Look/Much thought/", mistake))[
        "message"
    ]
    assert "job.md, line 3: " in message
    assert "Much thought" in Path(re.search("kept in (.+)\\.$", message)[1]).read_text()
    assert person.jobs() == [job]


def test_a_file_cannot_name_a_conversation(person, tmp_path):
    file = tmp_path / "a.md"
    file.write_text("---\nevery: 1h\ndeliver: conversation\n---\nLook")
    assert "deliver=foreground" in str(person.json("apply", file)["warnings"])
    assert person.json("apply", file)["unchanged"] == ["a"]
    assert person.jobs()[0]["deliver"] == "foreground"

import json

from tests.support.person import Person
from tests.support.programs import PROJECT

CRONTAB = PROJECT / "tests/importers/samples/crontab"
EVERY_OPTION = [
    *("--name", "all", "--max-runs", 9, "--expires-at", "3000d", "--misfire", "latest"),
    *("--max-delay", "1h", "--overlap", "skip", "--jitter", "10m", "--priority", "high"),
    *("--deliver", "background", "--remember", "--repeated-time", "first", "--workspace", "."),
]


def test_a_dry_run_then_an_import_then_enabling(anyone):
    tried = anyone.run("import", CRONTAB, "--dry-run").stdout
    assert "Would import 3 jobs" in tried
    assert "Asia/Tokyo, this machine's zone" in tried
    assert (anyone.jobs(), anyone.files()) == ([], {})

    reply = anyone.json("import", "-", "--timezone", "europe/berlin", stdin=CRONTAB.read_text())
    assert (reply["format"], reply["timezone"]) == ("crontab", "Europe/Berlin")
    assert [job["state"] for job in anyone.jobs()] == ["paused"] * 3

    again = anyone.run("import", CRONTAB, "--timezone", "Europe/Berlin", "--enable").stdout
    assert "Imported 0 jobs" in again
    assert "Resumed 3 jobs" in again
    assert [job["state"] for job in anyone.jobs()] == ["active"] * 3


def test_a_clash_with_the_store_is_named_with_the_other_faults(anyone):
    taken = anyone.add("Mine", "--name", "Domain")
    sample = CRONTAB.with_name("jobs.json").read_text()
    clash = anyone.error("import", "-", stdin=sample)
    assert (clash["code"], clash["message"].count("entry ")) == ("conflict", 1)
    both = anyone.error("import", "-", stdin=sample.replace("0 7 * * *", "0 25 * * *"))["message"]
    assert [line[:10] for line in both.splitlines()[1:]] == ["  entry 1:", "  entry 3:"]
    assert anyone.jobs() == [taken]


def test_a_thousand_jobs_are_one_write(person):
    person.add("Before")
    before = (person.store / "state.json").read_bytes()
    lines = "".join(f"{n % 60} {n % 24} * * * Job {n}\n" for n in range(1000))
    assert person.error("import", "-", stdin=lines)["code"] == "limit_reached"
    assert len(person.json("import", "-", "--max-jobs", 1001, stdin=lines)["jobs"]) == 1000
    # Each write keeps the snapshot that it replaced.
    assert before in person.files().values()


def test_a_task_s_file_is_known_by_its_name(person, tmp_path):
    (tmp_path / "SKILL.md").write_text("# A heading, which a crontab would take for a comment")
    assert "its settings" in person.error("import", tmp_path / "SKILL.md")["message"]


def test_endless_input_is_refused(person):
    assert person.error("import", "/dev/zero")["code"] == "limit_reached"


def test_every_job_goes_to_postgresql_and_back_unchanged(tmp_path, postgres_url):
    person = Person(tmp_path)
    person.add("Café\n\x9b 100%", *EVERY_OPTION)
    person.run("fire", "all")
    person.finish("done", "Remember this")
    person.run("add", "Tick", "--every", "90m", "--name", "tick", "--max-age", "30d")
    person.run("pause", "tick")
    for _ in range(2):
        person.run("add", "Two reminders", "--after", "2d")
    person.run("add", "Files", "--watch", person / "in/*.csv", "--watch-root", person.folder)
    secret = person.json("add", "Hook", "--webhook")["webhook_secret"]
    exported = person.run("export").stdout
    assert secret not in exported
    assert "\x9b" not in exported
    assert "Remember this" in exported

    there, back = ["--store", postgres_url], ["--store", tmp_path / "back"]
    [hook] = person.json("import", "-", *there, stdin=exported)["webhooks"]
    assert hook["webhook_secret"] != secret
    assert person.json("import", "-", *there, stdin=exported)["jobs"] == []
    shown = person.run("import", "-", *back, stdin=person.run("export", *there).stdout).stdout
    assert "new secret, shown only now: whsec_" in shown
    assert person.jobs() == person.jobs(*there) == person.jobs(*back)
    assert len(json.loads(exported)["jobs"]) == 6
    assert person.run("export", *back).stdout == exported


def test_a_follower_without_its_leader_is_named(person, tmp_path):
    follower = {"id": "f", "kind": "job", "follows": "gone", "prompt": "Go on", "durable": True}
    (file := tmp_path / "jobs.json").write_text(json.dumps({"version": 1, "jobs": [follower]}))
    assert "neither in the file nor here" in str(person.json("import", file)["warnings"])


def test_an_export_says_what_stays_behind(person):
    person.add("Look", "--name", "look")
    person.run("fire", "look")
    assert "1 run still waiting" in person.run("export").stderr


def test_an_edited_export_is_taken_and_an_outdated_one_and_a_missing_workspace_are_named(
    person, tmp_path
):
    person.add("Look", "--name", "a", "--workspace", person / "gone")
    exported = person.run("export").stdout
    edited = person.run("import", "-", stdin=exported.replace("Look", "Listen")).stdout
    assert "Updated 'a': prompt." in edited
    [outdated] = person.json("import", "-", stdin=exported)["warnings"]
    assert outdated.startswith("'a': The file has another prompt,")
    assert [job["prompt"] for job in person.json("list")["jobs"]] == ["Listen"]
    [missing] = person.json("import", "-", "--store", tmp_path / "b", stdin=exported)["warnings"]
    assert str(person / "gone") in missing


def test_claude_code_s_tasks_run_in_their_project_and_their_age_and_pace_are_named(person):
    task = {"cron": "*/3 * * * *", "prompt": "Look", "createdAt": 1, "recurring": True}
    file = person.write("project/.claude/scheduled_tasks.json", json.dumps({"tasks": [task]}))
    reply = person.json("import", file)
    assert reply["jobs"][0]["workspace"] == str(person.project)
    age, pace = reply["warnings"]
    assert "past the 7 days" in age
    assert "480 times a day" in pace


def test_a_folder_of_automations_is_one_import(person):
    for name in ("a", "b"):
        text = f'name = "{name}"\nprompt = "Look"\nrrule = "FREQ=DAILY"\n'
        person.write(f"automations/{name}/automation.toml", text)
    bad = person.write("automations/c/automation.toml", 'rrule = "FREQ=DAILY"')
    assert "c/automation.toml: " in person.error("import", person / "automations")["message"]
    bad.unlink()
    assert [job["name"] for job in person.json("import", person / "automations")["jobs"]] == [
        "a",
        "b",
    ]


def test_a_remedy_that_several_jobs_share_is_given_once(person, tmp_path):
    for name in ("a", "b", "c"):
        person.add("Look", "--profile", name)
    exported = person.run("export").stdout
    said = person.run("import", "-", "--store", tmp_path / "other", stdin=exported).stdout
    assert (said.count("Nothing is there"), said.count("Start a runner")) == (3, 1)


def test_an_agent_is_reported_as_lost_only_if_another_will_run_the_job(person):
    config = person.write("config.toml", '[profiles.default]\nagent = "claude-code"\n')
    crontab = '@daily claude -p "Fix it"\n@daily codex exec "Test it"\n'
    [warning] = person.json("import", "-", "--config", config, stdin=crontab)["warnings"]
    assert "The agent 'codex' is not carried over" in warning

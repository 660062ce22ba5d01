"""`try` and `allow --similar`, with a script in the place of Claude Code."""

import json
import os
import re
import signal
import subprocess
import sys
from datetime import timedelta
from hashlib import sha256

import pytest

from mcp_cron.cli.serving import open_service
from mcp_cron.dashboard.permissions import allow
from mcp_cron.dashboard.viewer import Viewer
from tests.runner.test_answering import make_repository
from tests.runner.test_outages import failing
from tests.support.programs import MCP_CRON
from tests.support.runner import HOLD
from tests.support.waiting import until

# Makes the calls that the file `wanted` lists, and is denied those that its flags do not allow.
AGENT = r"""
import json, os, pathlib, sys
home, flags = pathlib.Path(os.environ["HOME"]), sys.argv[1:]
with open(home / "turns", "a") as turns:
    print(json.dumps({"flags": flags, "said": sys.stdin.read(), "cwd": os.getcwd()}), file=turns)
def is_allowed(line):
    words = line.split()
    rules = [f"Bash({' '.join(words[:n])} *)" for n in range(1, 4)] + [f"Bash({line})"]
    return any(rule in flag for rule in rules for flag in flags) and "forbidden" not in line
denied = [line for line in (home / "wanted").read_text().splitlines() if not is_allowed(line)]
text = "I was denied" if denied else "The review"
print(json.dumps({"type": "system", "subtype": "init", "session_id": "c1", "model": "haiku"}))
print(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}))
count = len((home / "turns").read_text().splitlines()) if "--resume" in flags else 1
print(json.dumps({
    "type": "result", "subtype": "success", "is_error": False, "result": text, "session_id": "c1",
    "total_cost_usd": 0.25 * count,
    "permission_denials": [{"tool_name": "Bash", "tool_input": {"command": it}} for it in denied],
}))
"""


@pytest.fixture
def job(site):
    return install_agent_and_job(site)


def install_agent_and_job(site):
    site.configure('[profiles.default]\nagent = "claude-code"')
    site.agent(f'exec {sys.executable} {site.home.write("agent.py", AGENT)} "$@"')
    return site.job(prompt="Review", name="reviews")


def wants(site, *commands):
    site.home.write("wanted", "\n".join(commands))


def command(site, *words, **options):
    return site.home.run(*words, *site.flags, **site.env | options)


def tried(site, answers="", status=0):
    return command(site, "try", "reviews", stdin=answers, status=status).stdout


def turns(site):
    return [json.loads(line) for line in site.text("turns").splitlines()]


def unattended(site, job):
    event = site.fire(job)
    site.once(None, "--profiles", "all")
    return site.run_of(event)


def granted(site):
    return command(site, "allow", "--list").stdout


def start_try(site):
    with (site.home / "tried").open("w") as output:
        process = subprocess.Popen(
            [MCP_CRON, "try", "reviews", *site.flags],
            env=site.home.env | site.env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    site.enter_context(process)
    site.callback(process.kill)
    return process


def test_one_answer_settles_a_job_in_one_run(site, job):
    wants(site, "gh pr list", "gh pr view 12 --json title", "gh pr diff 12")
    shown = tried(site, "y\n")
    assert shown.count("Denied:") == 1
    assert "I was denied" in shown
    assert shown.endswith("The review\n")
    first, second = turns(site)
    assert (second["flags"][-2:], second["cwd"]) == (["--resume", "c1"], first["cwd"])
    assert job["id"][:8] in first["cwd"]
    [run] = site.tools.runs()
    assert (run["status"], run["unread"], run["usage"]["cost_usd"]) == ("done", False, 0.5)

    wants(site, "gh search prs --author @me", "gh pr checks 17")
    assert unattended(site, job)["status"] == "done"
    wants(site, "gh pr merge 17")
    assert unattended(site, job)["status"] == "blocked"


@pytest.mark.parametrize("answers", ["", "n\n", "maybe\ny\n", "e\nrm\n", "e\ngh pr *\n"])
def test_nothing_but_a_yes_allows_anything(site, job, answers):
    wants(site, "gh pr list")
    tried(site, answers, status=1)
    assert (site.statuses(), len(turns(site))) == (["blocked"], 1)
    assert granted(site) == "Nothing is always allowed.\n"


def test_each_answer_has_its_own_reach(site, job):
    wants(site, "touch once", "npm test --silent", "make build", "rm notes")
    shown = tried(site, "O\r\ne\nnpm test\n yes\nn\n", status=1)
    assert shown.count("Denied:") == 4
    assert "rm notes" in turns(site)[1]["said"].partition("do not approve")[2]
    assert len(turns(site)) == 2

    wants(site, "touch once", "npm test -- other", "make build", "make clean")
    denied = [call["input"]["command"] for call in unattended(site, job)["denied"]]
    assert denied == ["touch once", "make clean"]


def test_a_call_that_the_agent_denies_all_the_same_is_not_asked_about_again(site, job):
    wants(site, "gh pr view forbidden")
    shown = tried(site, "y\n" * 5, status=1)
    assert (shown.count("Denied:"), len(turns(site))) == (1, 2)
    assert "deny rule" in shown


def test_a_call_is_shown_as_it_is_and_our_own_command_gets_no_rule(site, job):
    wants(site, "touch a\u200b\x1b[2Kb", "/opt/bin/mcp-cron cancel other")
    shown = tried(site, "n\ny\n", status=1)
    assert r"Denied: touch a\u200b\x1b[2Kb" in shown
    assert "No rule is proposed" in shown
    assert granted(site) == "Nothing is always allowed.\n"


@pytest.mark.parametrize("was_edited", [False, True])
def test_edits_with_a_rule_that_runs_the_projects_code_are_warned_of(site, job, was_edited):
    if was_edited:
        site.tools.update_cron(job_id=job["id"], prompt="Run the tests.")
    site.configure('[profiles.default]\nagent = "claude-code"\nallow = { edits = true }')
    wants(site, "npm test")
    assert "allow anything" in tried(site, "y\n")
    assert "The grant of" in command(site, "doctor").stdout


def test_a_running_service_takes_nothing_and_tells_of_no_denial(site, job, receiver):
    runner = site.start(None, "--profiles", "all", "--notify", receiver.url, "--notify-on", "all")
    until(lambda: "Offering" in site.said)
    site.tools.update_cron(job_id=job["id"], paused=True)
    wants(site, "gh pr list")
    process = start_try(site)
    until(lambda: "[y]" in site.text("tried"))
    assert "running now" in command(site, "try", "reviews", status=1).stderr
    process.communicate(b"y\n")
    assert process.returncode == 0
    until(lambda: receiver.titles)
    site.stop(runner)
    assert (site.statuses(), len(turns(site))) == (["done"], 2)
    assert ["The review" in notice["message"] for notice in receiver.notices] == [True]


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("blocked", None, "done"), ("done", "failed", "failed"), ("failed", "failed", "failed")],
)
def test_an_ack_counts_only_for_the_part_of_the_run_that_made_it(site, job, before, after, status):
    wants(site, "gh pr list")
    site.agent(f'{HOLD}; rm "$HOME/go"; exec {sys.executable} "$HOME/agent.py" "$@"')

    def acknowledge(outcome):
        site.held()
        [run] = site.tools.runs()
        if outcome:
            assert site.tools.ack(run | {"attempt": 1}, outcome, result="No list") == "running"
        site.let_go()

    process = start_try(site)
    acknowledge(before)
    until(lambda: "[y]" in site.text("tried"))
    assert site.statuses() == ["running"]
    process.stdin.write(b"y\n")
    process.stdin.flush()
    acknowledge(after)
    assert process.wait() == (0 if status == "done" else 1)
    [run] = site.tools.runs()
    result = "The review\n\nNo list" if after else "The review"
    assert (run["status"], run["result"]) == (status, result)


@pytest.mark.parametrize("during", ["the turn", "a question"])
def test_ctrl_c_leaves_nothing_to_run(site, job, during):
    wants(site, "gh pr list")
    if during == "the turn":
        site.agent(HOLD)
    process = start_try(site)
    until(lambda: site.text("pid") or "[y]" in site.text("tried"))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    assert "Traceback" not in site.text("tried")
    assert site.statuses() == ["cancelled"]


def test_an_agent_that_cannot_work_leaves_nothing_to_run(site, job):
    site.agent(failing("no_credential"))
    assert "not logged in" in tried(site, status=1)
    assert site.statuses() == ["cancelled"]


def test_it_runs_with_the_flags_and_variables_of_the_service(site, job):
    site.home.stand_in("systemctl")
    site.home.stand_in("launchctl")
    site.home.write("project/turn.sh", '#!/bin/sh\necho "$1 $SHOP"').chmod(0o755)
    install = ["service", "install", *site.flags, "--env", "SHOP", "--", "./turn.sh", "flag"]
    site.home.run(*install, SHOP="variable")
    assert tried(site).endswith("flag variable\n")


def test_a_job_that_the_runner_would_not_take_is_refused(site, job):
    site.tools.update_cron(job_id=job["id"], profile="other")
    assert "the profile 'other'" in command(site, "try", "reviews", status=1).stderr
    assert site.statuses() == []


def test_a_new_job_points_the_person_to_try(site):
    assert "mcp-cron try news" in command(site, "add", "News", "--every=1d", "--name=news").stdout
    reminder = command(site, "add", "Stretch", "--every=1d", "--profile=reminder")
    assert "mcp-cron try" not in reminder.stdout
    added = json.loads(command(site, "add", "Weather", "--every=1d", "--json").stdout)
    assert "Tell the user to type `mcp-cron try" in added["note"]


def test_similar_grants_the_proposal_and_continues_the_run(site, job):
    wants(site, "gh pr view 12")
    run = unattended(site, job)["event_id"]
    said = command(site, "allow", run, "--similar", stdin="y\n").stdout
    assert "gh pr diff ..." in said
    assert re.search(r"^Run \w{8}: done$", said, re.MULTILINE)
    assert site.statuses() == ["blocked", "done"]
    wants(site, "gh pr diff 17")
    assert unattended(site, job)["status"] == "done"
    assert "gh search prs ..." in granted(site)
    command(site, "allow", "--revoke", "reviews")
    assert unattended(site, job)["status"] == "blocked"


def test_an_approved_turn_has_the_grant_unless_a_typed_reply_came_between(site, job):
    wants(site, "gh pr list")
    tried(site, "y\n")
    wants(site, "gh pr list", "touch notes")
    run = unattended(site, job)["event_id"]
    command(site, "allow", run, "--yes")
    assert site.statuses() == ["blocked", "done", "done"]

    wants(site, "touch notes")
    typed = site.tools.fire_cron(event_id=run, reply="Do something else")["event"]["event_id"]
    site.once(None, "--profiles", "all")
    command(site, "allow", typed, "--yes")
    assert "gh pr list" not in str(turns(site)[-1]["flags"])


def test_a_grant_does_not_come_back_with_the_old_prompt(site, job):
    wants(site, "gh pr list")
    tried(site, "y\n")
    for prompt in ("Merge", "Review"):  # as from another machine, which cannot see the grant
        site.tools.update_cron(job_id=job["id"], prompt=prompt)
    assert granted(site) == "Nothing is always allowed.\n"
    assert unattended(site, job)["status"] == "blocked"


def test_a_changed_job_is_not_said_to_be_granted_and_keeps_its_newer_grant(site, job):
    wants(site, "touch notes")
    old = unattended(site, job)["event_id"]
    site.tools.update_cron(job_id=job["id"], prompt="Review.")
    wants(site, "gh pr list")
    tried(site, "y\n")
    assert "only once" in command(site, "allow", old, "--always", "--yes").stderr
    assert ("gh pr list" in granted(site), "touch" in granted(site)) == (True, False)


@pytest.mark.parametrize(
    ("how", "answer"),
    [("flags", "y"), ("flags", "n"), ("flags", None), ("editor", "y"), ("apply", "y")],
)
def test_a_persons_edit_asks_on_a_terminal_and_says_so_elsewhere(site, job, how, answer):
    wants(site, "gh pr list")
    tried(site, "y\n")
    editor = site.home.write("editor", '#!/bin/sh\necho More >>"$1"')
    editor.chmod(0o755)
    file = site.home / "jobs/reviews.md"
    if how == "apply":
        command(site, "export", "--to", file.parent)
        file.write_text(file.read_text() + "More")
    words = {
        "flags": ["edit", "reviews", "--prompt", "Review."],
        "editor": ["edit", "reviews"],
        "apply": ["apply", file],
    }[how]
    keyboard, terminal = os.openpty()
    site.callback(os.close, keyboard)
    site.callback(os.close, terminal)
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        [MCP_CRON, *words, *site.flags],
        env=site.home.env | site.env | {"EDITOR": str(editor)},
        stdin=terminal if answer else subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "ends the job's grant" in done.stdout, done.stderr
    assert ("Keep that grant" in done.stderr) == bool(answer)
    assert ("gh pr list" in granted(site)) == (answer == "y")


def test_a_servers_job_loses_its_grant_for_good_too(remote):
    site = remote
    job = install_agent_and_job(site)
    wants(site, "gh pr list")
    run = unattended(site, job)["event_id"]
    site.home.run("allow", run, "--similar", "--yes", **site.env)
    assert unattended(site, job)["status"] == "done"
    for prompt in ("Merge", "Review"):
        site.tools.update_cron(job_id=job["id"], prompt=prompt)
    assert unattended(site, job)["status"] == "blocked"


def test_a_grant_as_the_last_release_stored_it_holds(site, job):
    terms = sha256(repr(["Review", None, None, None, None]).encode()).hexdigest()
    grant = {"job_id": job["id"], "identity": "default", "title": "reviews", "terms": terms}
    call = {"tool": "Bash", "input": {"command": "touch notes"}}
    grant |= {"url": None, "agent": "claude-code", "calls": [call]}
    site.home.write(site.store / "grants" / f"{job['id']}.json", json.dumps(grant))
    wants(site, "touch notes")
    assert unattended(site, job)["status"] == "done"


def test_a_turn_cannot_restore_a_backup(site):
    refused = command(site, "doctor", "--restore", status=1, MCP_CRON_EVENT_ID="a-run")
    assert "Only a person" in refused.stderr


def test_the_check_and_the_worktree_are_the_runners(site, job):
    make_repository(site.home.project)
    site.configure(
        '[profiles.default]\nagent = "claude-code"\nworktree = true\n'
        '[checks.ready]\ncommand = ["sh", "-c", \'cat "$HOME/news"\']'
    )
    site.job(prompt="Fix", name="fixer", workspace=site.home.project, check="ready")
    assert "skipped" in command(site, "try", "fixer", status=1).stdout
    site.home.write("news", "The gate is broken")
    wants(site, "gh pr list")
    ended = json.loads(command(site, "try", "fixer", "--json", stdin="y\n").stdout)
    first, second = turns(site)
    assert "The gate is broken" in first["said"]
    assert first["cwd"] == second["cwd"] != str(site.home.project)
    assert ended["runs"][0]["result"] == "The review"


def test_a_killed_try_is_not_run_again(site, job):
    wants(site, "gh pr list")
    process = start_try(site)
    until(lambda: "[y]" in site.text("tried"))
    process.kill()
    process.wait()
    later = timedelta(minutes=2)
    service = site.tools.service
    service.store.update("default", lambda agenda, now: service.advance(agenda, now + later))
    assert site.statuses() == ["cancelled"]


def test_the_dashboard_says_always_only_of_what_it_granted(site, job, monkeypatch):
    wants(site, "touch notes")
    old = unattended(site, job)["event_id"]
    site.tools.update_cron(job_id=job["id"], prompt="Review.")
    new = unattended(site, job)["event_id"]
    site.home.enter(monkeypatch)
    monkeypatch.setenv("PATH", site.env["PATH"])
    service = open_service(str(site.store))
    site.callback(service.store.close)
    viewer = Viewer(service, site.tools.caller, own_store=str(site.store))
    answers = [allow(viewer, {"event_id": run, "always": True}) for run in (old, new)]
    assert [answer["always"] for answer in answers] == [False, True]
    site.once(None, "--profiles", "all")
    assert site.statuses() == ["blocked", "blocked", "done", "done"]

"""`reply`, `open` and `allow`, with a script in the place of Claude Code."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from mcp_cron.agenda.arguments import AckEvent
from mcp_cron.agenda.turn_records import TurnDetails
from tests.runner.test_outages import failing
from tests.support.runner import ANSWER

PUSH = {"tool": "Bash", "input": {"command": "git push"}}
ALLOWED = "--allowedTools Bash(git push)"
DENIAL = ANSWER[-1] | {"permission_denials": [{"tool_name": "Bash", "tool_input": PUSH["input"]}]}
# It notes how it was started, and is denied the push that a prompt asks for.
AGENT = f"""
said=$(cat); echo "$PWD $*" >>"$HOME/calls"; echo "$said" >"$HOME/message"
case "$* $(ls "$HOME")" in *--resume*gone*) echo No conversation found >&2; exit 1;; esac
case "$* $said" in *allowedTools*) answer;; *Push*) echo '{json.dumps(DENIAL)}';; *) answer;; esac
"""


def work(site, *flags):
    """Run what is due. Gives the last turn's folder and arguments."""
    site.agent(AGENT)
    site.once(None, *flags, "--agent", "claude-code", "--", "--own-flag")
    return last_call(site)


def last_call(site):
    return site.text("calls").splitlines()[-1]


def command(site, *words, status=0, **options):
    """As on the runner's machine, where nobody names the server again."""
    flags = [] if "--url" in site.flags else site.flags
    return site.home.run(*words, *flags, status=status, **site.env | options)


def blocked(site, **options):
    job = site.job(prompt="Push it", name="pusher", **options)
    event = site.fire(job)
    work(site)
    assert site.run_of(event)["denied"] == [PUSH]
    return job, event["event_id"]


@pytest.mark.parametrize("source", ["site", "remote", "postgres"])
def test_a_run_is_opened_answered_and_allowed(request, source):
    site = request.getfixturevalue(source)
    job, run = blocked(site, workspace=site.home.folder)
    opened = command(site, "open", run[:8], "--print").stdout
    assert opened == f"cd {site.home.folder} && claude --resume c1\n"

    command(site, "reply", run[:8], "Leave it")
    assert work(site).endswith("--resume c1")
    assert "--own-flag" in last_call(site)
    assert "Leave it" in site.text("message")
    assert "Push it" not in site.text("message")
    answered = site.tools.runs()[0]
    assert (answered["status"], answered["reply_to"], answered["reason"]) == ("done", run, None)
    assert answered["usage"]["cost_usd"] == 0  # the script's total for the conversation is the same

    assert "git push" in command(site, "allow", run[:8], stdin="y\n").stdout
    assert last_call(site).startswith(f"{site.home.folder} ")
    assert "--own-flag" in last_call(site)
    assert ALLOWED in last_call(site)
    assert last_call(site).endswith("--resume c1")
    assert site.statuses() == ["blocked", "done", "done"]
    assert [it["approved"] for it in site.tools.runs()] == [[PUSH], None, None]
    assert site.tools.runs()[1]["reply"] == "Leave it"
    site.fire(job)
    assert ALLOWED not in work(site)


def test_open_starts_the_host_in_the_runs_folder(site):
    _, run = blocked(site, workspace=site.home.folder)
    command(site, "open", run)
    assert last_call(site) == f"{site.home.folder} --resume c1"


def make_repository(folder):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)


def test_a_reply_to_a_command_goes_on_in_its_worktree(site):
    make_repository(site.home.project)
    script = json.dumps(["sh", "-c", "printf x >>notes; cat notes"])
    site.configure(f"[profiles.fixer]\ncommand = {script}\nworktree = true")
    first = site.fire(profile="fixer", workspace=site.home.project)
    site.once(None, "--profiles", "fixer")
    reply = site.tools.fire_cron(event_id=first["event_id"], reply="More")["event"]
    site.once(None, "--profiles", "fixer")
    answered = site.run_of(reply)
    assert (answered["result"], answered["branch"]) == ("xx", site.run_of(first)["branch"])


def test_the_result_of_an_allowed_run_is_sent_by_the_next_runner(site, receiver):
    site.configure(f'[channels]\ndefault = "{receiver.url}"')
    run = site.fire(prompt="Push it", name="pusher")["event_id"]
    work(site, "--notify-on", "all")
    command(site, "allow", run, "--yes")
    work(site, "--notify-on", "all")
    assert receiver.titles == ["pusher was blocked", "pusher is done"]


def test_a_removed_worktree_is_made_again(site):
    make_repository(site.home.project)
    site.configure('[profiles.fixer]\nagent = "claude-code"\nworktree = true')
    run = site.fire(prompt="Push it", profile="fixer", workspace=site.home.project)["event_id"]
    folder = Path(work(site, "--profiles", "fixer").split()[0])
    subprocess.run(["git", "-C", site.home.project, "worktree", "remove", folder], check=True)
    command(site, "allow", run, "--yes")
    assert last_call(site).startswith(f"{folder} ")
    assert last_call(site).endswith("--resume c1")
    assert str(folder) in command(site, "open", site.tools.runs()[0]["event_id"], "--print").stdout
    assert (folder / ".git").exists()


def test_a_conversation_that_is_gone_starts_afresh_and_the_run_says_so(site):
    event = site.fire(prompt="Check the build")
    work(site)
    site.home.write("gone", "")
    site.tools.fire_cron(event_id=event["event_id"], reply="And the docs")
    assert "--resume" not in work(site)
    assert all(part in site.text("message") for part in ("Check the build", "Fine", "And the docs"))
    run = site.tools.runs()[0]
    assert (run["status"], run["reason_code"]) == ("done", "conversation_gone")


def test_an_open_conversation_is_not_continued_until_it_has_closed(site):
    _, run = blocked(site)
    record = json.dumps({"pid": os.getpid(), "sessionId": "c1"})
    window = site.home.write(".claude/sessions/1.json", record)
    assert "is open" in command(site, "allow", run, "--yes", status=1).stderr
    reply = site.tools.fire_cron(event_id=run, reply="Leave it")["event"]
    assert "--resume" not in work(site)
    assert "is open" in site.run_of(reply)["reason"]
    assert (site.run_of(reply)["reason_code"], site.run_of(reply)["attempts"]) == ("put_off", 0)
    window.unlink()
    assert "--resume" in work(site)


def test_a_grant_is_for_one_jobs_own_runs_until_it_changes(site):
    job, run = blocked(site, priority="low")
    command(site, "allow", run, "--always", "--yes")
    [grant] = json.loads(command(site, "allow", "--list", "--json").stdout)["grants"]
    assert (grant["job"], grant["calls"]) == ("pusher", [PUSH])

    twin = site.job(prompt="Push it", name="twin", priority="low")
    other, own = site.fire(twin), site.fire(job)
    work(site, "--batch", 5)
    assert [site.run_of(event)["status"] for event in (other, own)] == ["blocked", "done"]
    site.tools.fire_cron(event_id=own["event_id"], reply="Push again")
    assert ALLOWED not in work(site)

    for prompt in ("Push it elsewhere", "Push it"):
        site.tools.update_cron(job_id=job["id"], prompt=prompt)
        site.fire(job)
        assert ALLOWED not in work(site)


def test_a_replay_has_the_grant_only_while_its_job_is_there(site):
    job, run = blocked(site)
    command(site, "allow", run, "--always", "--yes")
    site.tools.fire_cron(event_id=run)
    assert ALLOWED in work(site)
    site.tools.cancel_cron(job_id=job["id"])
    site.tools.fire_cron(event_id=run)
    assert ALLOWED not in work(site)
    assert not json.loads(command(site, "allow", run, "--always", "-y", "--json").stdout)["always"]


def test_an_approval_outlasts_an_outage_which_is_told_once(site, receiver):
    _, run = blocked(site)
    site.configure(f'[channels]\ndefault = "{receiver.url}"')
    site.agent(failing("no_credential"))
    site.fire()
    site.once(None, "--agent", "claude-code")
    command(site, "allow", run, "--yes")
    assert receiver.titles == ["The profile default cannot work"]
    work(site)
    assert ALLOWED in last_call(site)
    assert site.statuses() == ["blocked", "done", "done"]
    assert not list((site.store / "approvals").iterdir())


def test_a_conversation_is_looked_for_where_its_profile_keeps_it(site):
    folder = site.home / "second"
    env = f"env = {{ CLAUDE_CONFIG_DIR = '{folder}', KEY = 'secret' }}"
    site.configure(f"[profiles.second]\nagent = 'claude-code'\n{env}")
    run = site.fire(profile="second")["event_id"]
    work(site, "--profiles", "second")
    opened = command(site, "open", run, "--print").stdout
    assert opened.endswith(f" && CLAUDE_CONFIG_DIR={folder} claude --resume c1\n")
    site.home.write("second/sessions/1.json", json.dumps({"pid": os.getpid(), "sessionId": "c1"}))
    site.tools.fire_cron(event_id=run, reply="Go on")
    assert "--resume" not in work(site, "--profiles", "second")


def test_a_grant_is_revoked(site):
    job, run = blocked(site)
    command(site, "allow", run, "--always", "--yes")
    command(site, "allow", "--revoke", "Pusher")
    site.fire(job)
    assert ALLOWED not in work(site)


def test_nothing_is_allowed_without_a_persons_yes(site):
    _, run = blocked(site)
    command(site, "allow", run, "--always", stdin="n\n", status=1)
    for words in (
        ["allow", run, "--always", "--yes"],
        ["allow", "--revoke", "pusher"],
        ["try", "pusher"],
    ):
        assert "not_allowed" in command(site, *words, status=1, MCP_CRON_EVENT_ID=run).stderr
    assert site.statuses() == ["blocked"]
    assert command(site, "allow", "--list").stdout == "Nothing is always allowed.\n"


def test_what_a_client_reports_is_never_continued_opened_or_allowed(site):
    site.fire()
    run = site.tools.claim()["event_id"]
    told = TurnDetails(conversation={"agent": "claude-code", "id": "private"}, denied=(PUSH,))
    site.tools.service.ack(site.tools.caller, AckEvent(event_id=run, outcome="blocked"), told)
    assert site.tools.runs()[0]["denied"] == [PUSH]
    for words in (["open", run, "--print"], ["allow", run, "--yes"]):
        assert "on this machine" in command(site, *words, status=1).stderr
    site.tools.fire_cron(event_id=run, reply="Go on")
    assert "private" not in work(site)


@pytest.mark.parametrize("source", ["site", "postgres"])
def test_a_shells_job_is_continued_once_its_conversation_has_closed(request, source):
    site = request.getfixturevalue(source)
    add = ["add", "Check the build", "--every=30d", "--deliver=conversation", "--json"]
    shell = {"CLAUDE_CODE_SESSION_ID": "mine"}
    assert json.loads(command(site, *add, **shell).stdout)["job"]["deliver"] == "foreground"
    command(site, "install", "claude-code", "--wake")
    job = json.loads(command(site, *add, **shell).stdout)["job"]
    record = json.dumps({"pid": os.getpid(), "sessionId": "mine"})
    window = site.home.write(".claude/sessions/1.json", record)
    site.agent(AGENT)
    event = site.fire(job)
    site.once(None, "--agent", "claude-code")
    assert (site.run_of(event)["attempts"], site.text("calls")) == (0, "")
    window.unlink()
    assert work(site).endswith("--resume mine")

    site.home.write("gone", "")
    event = site.fire(job)
    assert "--resume" not in work(site)
    assert site.run_of(event)["reason_code"] == "conversation_gone"


def test_a_conversation_that_only_the_store_names_is_not_continued(site):
    job = site.tools.seen_by(conversation="private").timer(every="30d", deliver="conversation")
    site.agent(AGENT)
    event = site.fire(job)
    site.once(None, "--agent", "claude-code")
    assert (site.run_of(event)["status"], site.text("calls")) == ("waiting", "")

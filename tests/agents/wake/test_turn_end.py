import json
import subprocess

import pytest

from mcp_cron.agenda.arguments import AckEvent, ClaimEvents
from mcp_cron.agenda.caller import Caller
from mcp_cron.agents.headless import approvals
from mcp_cron.agents.registry import HOOKS
from mcp_cron.agents.wake.call import TURN_ENDS
from mcp_cron.agents.wake.hook import LONGEST_CHAIN
from tests.support.owner import Owner
from tests.support.programs import MCP_CRON

every_agent = pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])


def added_turn(process):
    output, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (0, "")
    if not output:
        return None
    decision = json.loads(output)
    assert decision["decision"] == "block"
    return decision["reason"]


@pytest.mark.parametrize(("agent", "occasion"), [("codex", "Stop"), ("gemini", "AfterAgent")])
def test_each_ending_turn_takes_one_event(hook, owner, agent, occasion):
    owner.fire("Water the ferns 🌿", priority="high")
    owner.fire("Feed the cat")
    assert added_turn(hook(agent, hook_event_name=occasion)).startswith("[Scheduled] Water the")
    assert owner.statuses() == ["delivered", "waiting"]
    again = {"hook_event_name": occasion, "stop_hook_active": True}
    assert added_turn(hook(agent, **again)).startswith("[Scheduled] Feed the cat")
    assert added_turn(hook(agent, **again)) is None
    assert owner.statuses() == ["delivered", "delivered"]


@pytest.mark.parametrize("raw", ["", "{", "[1]", '{"cwd": 7, "session_id": {}}', b"\xff"])
def test_with_no_usable_input_the_workspace_is_the_current_folder(hook, owner, raw):
    owner.fire("Feed the cat")
    assert added_turn(hook("gemini", raw=raw))


@pytest.mark.parametrize("redirection", ["", "<&-"])
def test_an_input_that_is_silent_or_closed_is_not_waited_for(home, owner, redirection):
    owner.fire("Feed the cat")
    command = ["sh", "-c", f'"$0" hook gemini {redirection}', MCP_CRON]
    with subprocess.Popen(command, cwd=home.project, env=home.env, stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0
    assert owner.statuses() == ["delivered"]


def test_only_the_hosts_own_events_are_taken(hook, home, owner):
    Owner(home.store, home / "elsewhere").fire("Another project's")
    Owner(home.store, home.project, "bob").fire("Another identity's")
    owner.fire("The runner's", deliver="background")
    assert added_turn(hook("codex")) is None
    assert "Another project's" in added_turn(hook("codex", "--workspace", home / "elsewhere"))


def test_a_foreground_only_hook_leaves_other_jobs_to_the_runner(hook, owner):
    owner.fire("Anyone's", priority="high")
    owner.fire("A conversation's", deliver="foreground")
    assert "A conversation's" in added_turn(hook("codex", "--foreground-only"))
    assert added_turn(hook("codex", "--foreground-only")) is None


def test_the_hosts_folder_may_be_a_link(hook, home, owner):
    owner.fire("Feed the cat")
    (home / "link").symlink_to(home.project)
    assert added_turn(hook("codex", cwd=str(home / "link")))


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ("codex", {"hook_event_name": "SessionStart"}),
        ("codex", {"hook_event_name": "UserPromptSubmit"}),
        ("gemini", {"hook_event_name": "BeforeAgent"}),
        ("gemini", {"hook_event_name": "AfterAgent", "prompt_response": "[no response text]"}),
    ],
)
def test_nothing_is_taken_when_no_turn_would_come_of_it(hook, owner, agent, said):
    owner.fire("Feed the cat")
    assert added_turn(hook(agent, **said)) is None
    assert owner.statuses() == ["waiting"]


@every_agent
@pytest.mark.parametrize("variable", ["MCP_CRON_EVENT_ID", "MCP_CRON_DISABLED"])
def test_nothing_is_taken_inside_a_scheduled_turn_or_when_disabled(hook, owner, agent, variable):
    owner.fire("Feed the cat")
    assert added_turn(hook(agent, env={variable: "1"})) is None
    assert owner.statuses() == ["waiting"]


def test_a_chain_of_added_turns_ends_and_the_next_prompt_begins_another(hook, home, owner):
    owner.fire("First")
    assert added_turn(hook("gemini"))
    notes = (home / ".cache/mcp-cron/hooks").iterdir()
    (count,) = (note for note in notes if note.read_text() == "1")
    count.write_text(str(int(count.read_text()) + LONGEST_CHAIN - 2))
    owner.fire("Last of the chain")
    owner.fire("Left for later", priority="low")
    assert added_turn(hook("gemini", stop_hook_active=True))
    assert added_turn(hook("gemini", stop_hook_active=True)) is None
    assert "Left for later" in added_turn(hook("gemini", stop_hook_active=False))


def test_an_event_that_the_host_did_not_read_goes_back(hook, owner):
    owner.fire("Feed the cat")
    process = hook("gemini")
    process.stdout.close()
    process.wait(60)
    assert owner.statuses() == ["waiting"]


@every_agent
def test_a_broken_store_is_mentioned_and_holds_nothing_up(hook, home, agent):
    home.write(home.store / "state.json", "{")
    process = hook(agent)
    output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (0, "")
    assert errors.startswith("mcp-cron: store_unreadable: ")


def imported_by(hook, *arguments, **said):
    process = hook(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, **said)
    errors = process.communicate(timeout=60)[1]
    imported = {line.rpartition("|")[2].strip() for line in errors.splitlines()}
    assert "click" in imported
    return imported


@every_agent
def test_the_sdk_is_never_imported(hook, owner, agent):
    owner.fire("Feed the cat")
    imported = imported_by(hook, agent)
    assert "pydantic" in imported
    assert "mcp" not in imported


@pytest.mark.parametrize("has_jobs", [False, True])
@pytest.mark.parametrize("arguments", [["codex"], ["gemini"], ["claude-code", "--unread"]])
def test_a_hook_with_nothing_to_do_does_not_load_the_engine(hook, owner, arguments, has_jobs):
    if has_jobs:
        owner.fire("Feed the cat")
        assert added_turn(hook("gemini", session_id="another"))
        owner.schedule("Water the ferns", every="1h", expires_at="30d")
    assert not imported_by(hook, *arguments) & {"pydantic", "psutil", "asyncio", "sqlite3"}


def test_a_turn_that_fails_is_settled_though_nothing_else_is_due(hook, owner):
    owner.fire("Feed the cat")
    assert added_turn(hook("gemini"))
    assert added_turn(hook("gemini", prompt_response="[no response text]")) is None
    assert owner.statuses() == ["failed"]


def test_a_job_that_was_made_due_in_an_editor_is_taken(hook, home, owner):
    slot = owner.schedule("Feed the cat", after="30d")["next_run_at_utc"]
    assert added_turn(hook("gemini")) is None
    file = home.store / "state.json"
    file.write_text(file.read_text().replace(slot, "2020-01-01T00:00:00Z"))
    assert "Feed the cat" in added_turn(hook("gemini"))


def test_an_unread_result_is_mentioned(hook, owner):
    owner.fire("Feed the cat")
    runner = Caller(runner=True)
    [event] = owner.service.claim(runner, ClaimEvents())["events"]
    owner.service.ack(runner, AckEvent(event_id=event["event_id"], outcome="done", result="Fed."))
    output = hook("claude-code", "--unread").communicate(timeout=60)[0]
    assert "1 unread result" in json.loads(output)["systemMessage"]


@pytest.mark.parametrize(("command", "is_allowed"), [("ls", True), ("pwd", False)])
def test_a_turns_request_is_allowed_only_if_it_was_approved(hook, command, is_allowed):
    env = approvals.environment("Codex", [{"tool": "Bash", "input": {"command": "ls"}}])
    request = {"tool_name": "Bash", "tool_input": {"command": command}}
    process = hook("codex", env=env, hook_event_name="PermissionRequest", **request)
    output, errors = process.communicate(timeout=60)
    assert ('"allow"' in output, errors) == (is_allowed, "")


def test_the_command_knows_every_agent_with_hooks():
    assert list(TURN_ENDS) == list(HOOKS)


def test_a_hook_runs_the_checks_that_it_has_and_leaves_the_others(hook, home, owner):
    checks = '[checks.no]\ncommand = ["false"]\n[checks.yes]\ncommand = ["pwd"]\n'
    home.write(".config/mcp-cron/config.toml", checks)
    for name in ("unknown", "no", "yes"):
        owner.fire("Feed the cat", check=name)
    # It may stop after the first check, on a slow machine.
    message = added_turn(hook("gemini")) or added_turn(hook("gemini"))
    assert f">\n{home.project}\n</data-" in message
    assert owner.statuses() == ["delivered", "skipped", "waiting"]


def test_the_shell_of_a_delivered_turn_cannot_add_recurring_work(hook, home, owner):
    add = ("add", "Again", "--every", "1d")
    owner.fire("Feed the cat")
    assert added_turn(hook("codex"))
    home.run(*add, status=1, CODEX_THREAD_ID="one")
    home.run(*add, CODEX_THREAD_ID="another")
    assert added_turn(hook("codex")) is None
    home.run(*add, CODEX_THREAD_ID="one")

"""Real runners and a paired chat, with a script in the place of Claude Code."""

import json
import shutil
import socket
import subprocess
from dataclasses import replace
from urllib.request import Request, urlopen

import pytest

from mcp_cron.agenda.arguments import AckEvent, ClaimEvents
from mcp_cron.agenda.turn_records import TurnDetails
from tests.runner.test_trying import command, granted, install_agent_and_job, turns, wants
from tests.support.programs import MCP_CRON, TOOLS, missing, program
from tests.support.runner import Site
from tests.support.telegram import (
    GROUP,
    OWNER,
    STRANGER,
    TOKEN,
    RefusalError,
    Telegram,
    buttons_of,
    chat_of,
    code_from,
    pair,
    start_pairing,
)
from tests.support.waiting import until
from torture.clock import FakeClock, find_library

ALL = ("--profiles", "all")
DENIED = "this was denied"


@pytest.fixture
def telegram():
    with Telegram() as telegram:
        yield telegram


def paired(site, telegram):
    """Pair the site's machine, and give its job."""
    job = install_agent_and_job(site)
    pair(MCP_CRON, site.home.env | site.env, telegram)
    return job


def blocked(site, telegram, job, call):
    """Have a runner that is there be denied a call. Gives the run's id and its notice."""
    wants(site, call)
    event = site.fire(job)
    return event["event_id"], telegram.awaited(f"{DENIED}:\n\u25b8 {call}\n")


def replies(site):
    return [run for run in site.tools.runs() if run["reply_to"]]


def pairing_folder(site):
    [file] = site.home.folder.rglob("pairing.json")
    return file.parent


def test_pairing_takes_the_first_private_chat_with_the_code(site, telegram):
    as_pasted = f'\ufeff"{TOKEN}"\r'
    with start_pairing(MCP_CRON, site.home.env, telegram.url, token=as_pasted) as process:
        code = code_from(process)
        telegram.write("/start guessed", user=STRANGER)
        telegram.write(f"/start {code}", user=STRANGER, chat=GROUP)
        telegram.write(f"/start {code}", user=STRANGER, forward_origin={"type": "user"})
        telegram.write(f"/start {code}")
        telegram.write(f"/start {code}", user=STRANGER)
        said = process.stdout.read()
    assert (process.returncode, "It is the default channel." in said) == (0, True)
    [holder] = (path for path, content in site.home.files().items() if TOKEN.encode() in content)
    assert holder.stat().st_mode & 0o777 == 0o600

    site.fire()
    site.once(f"env >$HOME/env; echo {TOKEN}", "--notify-on", "all")
    assert [it["chat"]["id"] for it in telegram.messages] == [OWNER, OWNER]
    assert "[masked]" in telegram.texts()[1]
    assert TOKEN not in site.text("env") + telegram.texts()[1]

    site.home.run("pair", "telegram", "--remove", status=1, MCP_CRON_EVENT_ID="a-run")
    site.home.run("pair", "telegram", "--remove")
    assert not holder.parent.exists()


def test_a_wrong_token_or_an_expired_code_pairs_nothing(site, telegram):
    flags = ("pair", "telegram", "--api-url", telegram.url)
    refused = site.home.run(*flags, stdin="1:not-the-token\n", status=1).stderr
    assert ("does not accept" in refused, "not-the-token" in refused) == (True, False)

    if not find_library():
        missing("needs libfaketime: run .ci/tools")
    clock = FakeClock(site.home.folder / "clock")
    with start_pairing(MCP_CRON, site.home.env | clock.environment, telegram.url) as process:
        code = code_from(process)
        clock.jump(11 * 60)
        telegram.write(f"/start {code}")
        assert "expired" in process.stdout.read()
    assert (process.returncode, [*site.home.folder.rglob("pairing.json")]) == (1, [])


@pytest.mark.parametrize("place", ["site", "remote"])
def test_each_answer_does_what_it_says_after_a_restart(request, place, telegram):
    site = request.getfixturevalue(place)
    job = paired(site, telegram)
    runner = site.start(None, *ALL)
    _, notice = blocked(site, telegram, job, "gh pr list")
    assert [*buttons_of(notice)] == ["Allow once", "Always", "No"]
    runner.kill()
    runner.wait()
    first, second = telegram.press(notice, "Allow once"), telegram.press(notice, "Always")
    site.start(None, *ALL)
    assert "Allowed once" in telegram.toast(first)
    assert "already" in telegram.toast(second)
    review = telegram.awaited("The review")
    assert [run["approved"][0]["input"] for run in replies(site)] == [{"command": "gh pr list"}]

    # That was once, and typed words are only a reply.
    telegram.write("Allow once", reply_to_message=review)
    notice = telegram.awaited(DENIED, 2)
    assert "Allow once" in turns(site)[-1]["said"]
    assert "Not allowed" in telegram.toast(telegram.press(notice, "No"))

    _, notice = blocked(site, telegram, job, "gh pr view 12")
    assert "gh pr diff ..." in notice["text"]
    assert "later runs" in telegram.toast(telegram.press(notice, "Always"))
    telegram.awaited("The review", 2)
    wants(site, "gh pr diff 13")
    site.awaited(site.fire(job), "done")
    assert len(turns(site)) == 6
    assert not any(map(buttons_of, telegram.messages))


def test_nobody_and_nothing_else_approves(site, telegram):
    job = paired(site, telegram)
    site.start(None, *ALL)

    def refusal(notice, **how):
        return telegram.toast(telegram.press(notice, "Always", **how))

    run, notice = blocked(site, telegram, job, "gh pr list")
    assert "Only the person" in refusal(notice, user=STRANGER)
    assert "Only the person" in refusal(notice, chat=chat_of(GROUP))
    assert "no record" in refusal(notice, message_id=999)
    assert "not as it was sent" in refusal(notice, text="Say hello?", edit_date=1)
    telegram.write("Yes", user=STRANGER, reply_to_message=notice)
    telegram.write("Review now, please")
    telegram.awaited("To answer a run", 2)
    command(site, "dismiss", run)
    assert "dealt with already" in refusal(notice)

    _, notice = blocked(site, telegram, job, "gh pr view 1")
    site.tools.update_cron(job_id=job["id"], prompt="Merge")
    assert "job has changed" in refusal(notice)
    _, notice = blocked(site, telegram, job, "gh pr view 2")
    site.tools.cancel_cron(job_id=job["id"])
    assert "job has changed or ended" in refusal(notice)

    # A consumer with a token reports a denial of its own making.
    service, caller = site.tools.service, replace(site.tools.caller, runner=False)
    event = site.fire(prompt="Made up", deliver="foreground")
    service.claim(caller, ClaimEvents())
    denial = TurnDetails(denied=({"tool": "Bash", "input": {"command": "rm x"}},))
    service.ack(caller, AckEvent(event_id=event["event_id"], outcome="blocked"), denial)
    assert buttons_of(telegram.awaited("Made up")) == {}

    assert (replies(site), len(turns(site))) == ([], 3)
    assert granted(site) == "Nothing is always allowed.\n"
    assert {message["chat"]["id"] for message in telegram.messages} == {OWNER}


def test_a_failure_runs_again_and_a_result_comes_whole_through_a_limit(site, telegram):
    pair(MCP_CRON, site.home.env, telegram)
    lines = [f"*{number}* <b>_a_</b> [x](y) /start \U0001f600" for number in range(300)]
    site.home.write("result", "\n".join(lines))
    site.fire()
    site.start("cat $HOME/result; test -e $HOME/tried || ! touch $HOME/tried", "--notify-on", "all")
    failure = telegram.awaited("Repeat run")
    earlier = len(telegram.messages)
    telegram.faults["getUpdates"] = [RefusalError(502, "Bad Gateway")]
    for method in ("answerCallbackQuery", "sendMessage"):
        telegram.faults[method] = [RefusalError(429, "Too Many Requests", {"retry_after": 1})] * 2
    assert telegram.toast(telegram.press(failure, "Run again")) == "It runs again."
    telegram.awaited("To see the run")
    sent = "\n".join(telegram.texts()[earlier:]).splitlines()
    assert [line for line in sent if line.startswith("*")] == lines
    assert site.statuses() == ["done", "failed"]
    assert not any("parse_mode" in call for call in telegram.calls["sendMessage"])


def test_nothing_is_lost_or_done_twice_when_a_runner_dies_midway(site, telegram, tmp_path):
    """Each state that a kill can leave is made by putting back what had not yet been removed."""
    job = paired(site, telegram)
    wants(site, "gh pr list")
    site.fire(job)
    telegram.faults["after sending"] = [RefusalError(429, "Lost", {"retry_after": 3600})]
    site.once(None, *ALL)  # the notice arrives, and its sender never learns of that
    notice, folder = telegram.awaited(DENIED), pairing_folder(site)
    telegram.press(notice, "Allow once")
    telegram.write("And be brief", reply_to_message=notice)
    updates = telegram.updates.copy()
    # A runner of another store takes both in and confirms them, but cannot carry them out.
    site.home.run("run", "--once", "--store", tmp_path / "other")
    assert (telegram.updates, replies(site)) == ([], [])
    waiting = shutil.copytree(folder / "wishes", tmp_path / "wishes")
    site.once(None, *ALL)
    assert len(replies(site)) == 2

    shutil.copytree(waiting, folder / "wishes", dirs_exist_ok=True)  # done, but not struck off
    site.once(None, *ALL)
    for is_remembered in (True, False):  # taken in, but not confirmed
        if not is_remembered:
            shutil.rmtree(folder / "seen")
        for update in updates:
            telegram.deliver(update)
        site.once(None, *ALL)
    assert (len(replies(site)), len(turns(site))) == (2, 3)


def test_runners_of_two_stores_share_the_bot(site, telegram, tmp_path):
    pair(MCP_CRON, site.home.env, telegram)
    with Site(tmp_path / "other") as other:
        other.home.env = site.home.env
        site.fire(prompt="First")
        poller = site.start("exit 1")
        first = telegram.awaited("First failed")
        other.fire(prompt="Second")
        for _ in range(2):
            other.start("exit 1")
        conflicts = telegram.conflicts
        telegram.toast(telegram.press(telegram.awaited("Second failed"), "Run again"))
        until(lambda: other.statuses() == ["failed", "failed"])
        assert telegram.conflicts == conflicts

        site.stop(poller)
        assert "noted" in telegram.toast(telegram.press(first, "Run again"))
        site.start("exit 0")
        until(lambda: site.statuses() == ["done", "failed"])
        telegram.awaited("It runs again", 2)
        assert other.statuses() == ["failed", "failed"]


def test_only_the_machine_that_approved_runs_the_turn(postgres, telegram, tmp_path):
    job = paired(postgres, telegram)
    wants(postgres, "gh pr list")
    postgres.fire(job)
    postgres.once(None, *ALL)
    telegram.press(telegram.awaited(DENIED), "Allow once")
    postgres.once(None)  # it takes the press, but no turn
    with Site(tmp_path / "elsewhere", postgres.store) as elsewhere:
        elsewhere.once("exit 1")
    assert [run["status"] for run in replies(postgres)] == ["waiting"]
    postgres.once(None, *ALL)
    assert [run["status"] for run in replies(postgres)] == ["done"]


def test_a_blocked_bot_a_revoked_token_and_a_second_machine_are_named(site, telegram):
    job = paired(site, telegram)
    site.start(None, *ALL)
    _, notice = blocked(site, telegram, job, "gh pr list")

    def doctor_says(words):
        done = subprocess.run(
            [MCP_CRON, "doctor", *site.flags], env=site.home.env | site.env, capture_output=True
        )
        return words in " ".join(done.stdout.decode().split())

    telegram.is_blocked = True
    event = site.fire(prompt="Other")
    assert "the bot is blocked" in until(lambda: site.run_of(event)["notice_error"])
    assert doctor_says("the bot is blocked")

    telegram.is_blocked, telegram.token = False, "4242:the-next-token"
    press = telegram.press(notice, "Allow once")
    until(lambda: "bot" in site.troubles())
    assert doctor_says("does not accept the bot's token")
    pair(MCP_CRON, site.home.env | site.env, telegram)
    assert "Allowed once" in telegram.toast(press)
    telegram.awaited("Other")
    until(lambda: "bot" not in site.troubles())
    assert TOKEN not in site.said

    pair(MCP_CRON, site.home.env | site.env, telegram)  # the runner leaves the code to it
    telegram.faults["getUpdates"] = [RefusalError(409, "Conflict")] * 9
    until(lambda: "bot" in site.troubles())
    assert doctor_says("another machine")


def test_with_an_emulator_that_others_wrote(site):
    package = TOOLS / "npm" / "node_modules" / "telegram-test-api"
    if not package.exists():
        missing("needs telegram-test-api: run .ci/tools")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = (
        f"new (require({json.dumps(str(package))}))"
        f"({{host: '127.0.0.1', port: {port}, storeTimeout: 600}}).start().then(console.log)"
    )
    server = site.enter_context(
        subprocess.Popen([program("node"), "-e", script], stdout=subprocess.PIPE)
    )
    site.callback(server.kill)
    server.stdout.readline()
    url, me = f"http://127.0.0.1:{port}", {"from": {"id": OWNER}, "chat": chat_of(OWNER)}

    def phone(path, **fields):
        body = json.dumps({"botToken": TOKEN, "token": TOKEN, **me, **fields}).encode()
        with urlopen(Request(f"{url}/{path}", body, {"Content-Type": "application/json"})) as reply:
            return json.load(reply)["result"]

    def sent(words):
        history = (it for it in phone("getUpdatesHistory") if "chat_id" in it.get("message", {}))
        messages = (it["message"] | {"message_id": it["messageId"]} | me for it in history)
        return next((message for message in messages if words in message["text"]), None)

    job = install_agent_and_job(site)
    with start_pairing(MCP_CRON, site.home.env, url) as process:
        phone("sendMessage", text=f"/start {code_from(process)}")
        assert process.wait() == 0
    wants(site, "gh pr list")
    site.fire(job)
    site.start(None, *ALL)
    notice = until(lambda: sent(DENIED))
    phone("sendCallback", message=notice, data=buttons_of(notice)["Always"])
    phone("sendMessage", text="Be brief", reply_to_message=until(lambda: sent("The review")))
    until(lambda: len(turns(site)) == 3)
    assert "Be brief" in turns(site)[-1]["said"]
    assert "gh pr list" in granted(site)

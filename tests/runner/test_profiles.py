"""Which program runs an event, and how the configuration file is taken up."""

import pytest

from tests.support.runner import HOLD_BY_PROMPT
from tests.support.waiting import until


def says(name, words, more=""):
    return f"[profiles.{name}]\ncommand = ['sh', '-c', '''{words}''']\n{more}\n"


def test_a_runner_offers_only_what_it_is_told_to_and_its_command_is_the_default(site):
    own = "args = ['name', 'arg']\nmodel = 'small'\nmodels = ['big']\nenv = { CI = '1' }"
    site.configure(
        says("default", "echo file")
        + says("Review", "echo $1 $CI $MCP_CRON_MODEL", own)
        + says("other", "echo other")
    )
    plain, other = site.fire(), site.fire(profile="other")
    reviews = [site.fire(profile="review", model=model) for model in (None, "big", "huge")]
    site.once(None)
    assert set(site.statuses()) == {"waiting"}

    site.once("echo flag$MCP_CRON_MODEL", "--profiles", " REVIEW, default", MCP_CRON_MODEL="mine")
    runs = map(site.run_of, (plain, other, *reviews))
    assert [(run["profile"], run["result"]) for run in runs] == [
        (None, "flag"),
        ("other", None),
        ("review", "arg 1 small"),
        ("review", "arg 1 big"),
        ("review", None),
    ]


def test_a_jobs_timeout_only_shortens_its_profiles(site):
    site.configure(
        "parallel = 2\n"
        + says("short", "sleep 600", "timeout = '1s'")
        + says("long", "sleep 600", "timeout = '1h'")
    )
    events = site.fire(profile="short", timeout="1h"), site.fire(profile="long", timeout="1s")
    site.once(None, "--profiles", "all")
    short, long = (site.run_of(event)["result"] for event in events)
    assert short == "The turn timed out after 1 second (the timeout of the profile short)."
    assert long == "The turn timed out after 1 second (the job's timeout)."


def test_a_batch_shares_profile_model_and_timeout(site):
    site.configure(says("a", "grep -o Scheduled | wc -l") + says("b", "echo b"))
    options = [{}, {"model": "big"}, {"timeout": "1m"}, {"profile": "b"}, {}]
    events = [site.fire(**{"profile": "a", "priority": "low"} | each) for each in options]
    site.once(None, "--profiles", "all", "--batch", 5)
    assert [site.run_of(event)["result"].strip() for event in events] == ["2", "1", "1", "b", "2"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[profiles.a]\nagent = 'claude'", "profiles.a.agent 'claude' is unknown"),
        ("parallel = 2\n[profiles.a\n", "line 2"),
        ("", "--profiles names 'a', which it does not define"),
    ],
)
def test_a_mistake_stops_the_runner_at_its_start(site, text, named):
    site.configure(text)
    assert named in site.once(None, "--profiles", "a", status=1).stderr


def test_a_changed_file_is_taken_up_and_a_bad_one_is_not(site, receiver):
    site.configure("")
    runner = site.start(None, "--profiles", "all", "--notify", receiver.url)
    until(lambda: "Offering" in site.said)
    events = [site.fire(prompt=name, profile="a") for name in ("one", "two")]
    site.configure("parallel = 2\n" + says("a", HOLD_BY_PROMPT + "; echo first"))
    site.held("one"), site.held("two")
    site.configure(says("a", "echo second"))
    site.let_go()
    assert [site.awaited(event, "done")["result"] for event in events] == ["first", "first"]
    assert site.awaited(site.fire(profile="a"), "done")["result"] == "second"

    site.configure(says("a", "echo third", "modle = 'x'"))
    assert site.awaited(site.fire(profile="a"), "done")["result"] == "second"
    assert "profiles.a.modle" in receiver.awaited("The configuration file has a mistake")["message"]
    assert list(site.troubles()) == ["config"]
    site.configure(says("a", "echo fourth"))
    until(lambda: not site.troubles())
    site.stop(runner)


def test_old_rules_are_not_used_while_the_file_has_a_mistake(site):
    calls = site.home.stand_in("claude", """echo '{"is_error": false, "result": "Fine"}'""")
    good = says("b", "true") + "[profiles.a]\nagent = 'claude-code'\nallow.commands = ['gh']\n"
    site.configure(good)
    runner = site.start(None, "--profiles", "all")
    until(lambda: "Offering" in site.said)
    site.configure(good.replace("'gh'", "'gh pr view *'"))
    held, other = site.fire(profile="a"), site.fire(profile="b")
    site.awaited(other, "done")
    assert (site.run_of(held)["status"], calls()) == ("waiting", [])
    site.configure(good)
    site.awaited(held, "done")
    site.stop(runner)


def test_a_missing_program_holds_up_only_its_own_events(site):
    program = site.home / "later"
    site.configure(f"[profiles.a]\ncommand = ['{program}']\n" + says("b", "true"))
    held, other = site.fire(profile="a"), site.fire(profile="b")
    runner = site.start(None, "--profiles", "all")
    site.awaited(other, "done")
    assert "later was not found" in site.awaited(held, "waiting")["reason"]
    assert site.troubles()["outage"].subject == "a"
    site.home.write("new", "#!/bin/sh\n").chmod(0o755)
    (site.home / "new").rename(program)
    assert site.awaited(held, "done")["attempts"] == 1
    site.stop(runner)


@pytest.mark.parametrize(("offered", "is_warned"), [("all", False), ("old", True)])
def test_a_new_profile_counts_at_once_if_the_runner_will_take_it_up(site, offered, is_warned):
    site.configure(says("old", "true"))
    runner = site.start(None, "--profiles", offered)
    until(lambda: site.tools.service.presence.has_runner("default"))
    site.freeze(runner)
    site.configure(says("old", "true") + says("new", "true"))
    added = site.home.run("add", "x", "--after", "1h", "--profile", "new", *site.flags, **site.env)
    assert ("Nothing is there to run" in added.stdout + added.stderr) == is_warned

"""What is written to the outbox, and what a sender is given, by a scripted clock."""

from datetime import timedelta

import pytest

from mcp_cron.agenda.limits import FAILURES_THAT_PAUSE
from mcp_cron.notices.order import FEW
from mcp_cron.notices.outbox import LEASE_SECONDS
from mcp_cron.notices.requests import (
    STAND_IN,
    ClaimNotice,
    Offer,
    ProblemNews,
    RecordDelivery,
    ReportProblems,
)
from mcp_cron.runs import notice_causes
from tests.support.problems import problems_of


class Post:
    """A sender that has had its addresses from now on. Each is `channel` or `channel/name`."""

    def __init__(self, tools, *addresses, is_small=False, **settings):
        self.tools, self.settings, self.is_small = tools, settings, is_small
        self.addresses = addresses or ("default",)
        self.started = tools.clock.now
        self.wait_seconds = None
        self.pass_time(0.001)

    def pass_time(self, seconds):
        self.tools.clock.now += timedelta(seconds=seconds)

    def call(self, request):
        return self.tools.service.notices.answer("default", request)

    def claim(self):
        self.pass_time(0.001)
        known = (self.tools.clock.now - self.started).total_seconds()
        offers = [
            Offer(address=it, channel=it.split("/")[0], known_seconds=known, is_small=self.is_small)
            for it in self.addresses
        ]
        answer = self.call(ClaimNotice(offers=offers, **self.settings))
        self.wait_seconds = answer["wait_seconds"]
        return answer["claim"]

    def record(self, claim, outcome="sent", **fields):
        held = {name: claim[name] for name in ("notice_id", "address", "attempt")}
        return self.call(RecordDelivery(outcome=outcome, **held, **fields))["is_held"]

    def send(self, outcome="sent"):
        claims = []
        while claim := self.claim():
            claims.append(claim)
            self.record(claim, outcome, error=None if outcome == "sent" else "Not sent.")
        return claims

    def titles(self):
        return [claim["title"] for claim in self.send()]

    def report(self, *problems, reporter="here"):
        self.call(ReportProblems(reporter=reporter, problems=list(problems)))


@pytest.fixture
def post(tools):
    return Post(tools, "default", "phone")


def job(tools, name="backup", **options):
    return tools.timer(every="3650d", name=name, **options)


def run(tools, name, outcome="done", result="News", **options):
    tools.clock.now += timedelta(milliseconds=1)
    return tools.run(job(tools, name, **options), outcome, result=result)


def test_a_notice_is_written_with_its_cause_and_only_if_it_is_wanted(tools, post):
    run(tools, "usual")
    run(tools, "never", "failed", notify_on="never")
    run(tools, "quiet", result="NO_REPLY", notify_on="all")
    assert tools.agenda.notices == {}
    run(tools, "long", result="x" * 9000, channel="phone")
    [notice] = tools.agenda.notices.values()
    assert len(notice.text) <= 100
    [claim] = post.send()
    assert (claim["address"], claim["run"]["result"]) == ("phone", "x" * 9000)


def test_results_are_written_only_while_a_sender_asks_for_all(tools):
    run(tools, "before")
    wanting = Post(tools, sends_results=True)
    assert wanting.titles() == []
    run(tools, "during")
    assert wanting.titles() == ["during is done"]
    Post(tools).claim()
    run(tools, "after")
    assert wanting.titles() == []


def test_a_job_in_memory_has_its_notices_in_memory(tools, post):
    run(tools, "fleeting", "failed", durable=False)
    assert [notice.durable for notice in tools.agenda.notices.values()] == [False]
    assert post.titles() == ["fleeting failed"]


def test_one_sender_holds_a_notice_and_another_resumes_it_when_the_lease_ends(tools, post):
    other = Post(tools)
    event = run(tools, "backup", "failed")
    first = post.claim()
    post.pass_time(LEASE_SECONDS - 1)
    assert post.record(first, "sending", progress={"topic": 4000})
    post.pass_time(LEASE_SECONDS - 1)
    assert other.claim() is None
    post.pass_time(1)
    second = other.claim()
    assert second["progress"] == {"topic": 4000}
    assert not post.record(first, "delayed")
    other.record(second, message_id="17")
    assert post.claim() is None
    [message] = tools.agenda.runs.get(event["event_id"]).sent_to
    assert (message.address, message.message_id) == ("default", "17")


def test_each_address_gets_it_once_and_a_later_one_not_at_all(tools):
    here, there = Post(tools, "default/a", "default/b"), Post(tools, "default/b", "default/c")
    run(tools, "backup", "failed")
    assert [claim["address"] for claim in here.send()] == ["default/a", "default/b"]
    assert [claim["address"] for claim in there.send()] == ["default/c"]
    here.pass_time(1)
    assert Post(tools, "default/d").send() == []


def test_a_mended_url_gets_what_the_wrong_one_never_did(tools):
    run(tools, "backup", "failed")
    Post(tools, "default/wrong").send("refused")
    assert tools.runs()[0]["notice_error"] == "Not sent."
    assert Post(tools, "default/right").titles() == ["backup failed"]
    assert (problems_of(tools, "undelivered"), tools.runs()[0]["notice_error"]) == ([], None)


@pytest.mark.parametrize("outcome", ["delayed", "refused"])
def test_a_failed_send_is_tried_again_after_five_seconds_doubling(tools, post, outcome):
    run(tools, "backup", "failed")
    waits = []
    for _ in range(10):
        assert len(post.send(outcome)) == 1
        waits.append(round(post.wait_seconds))
        post.pass_time(post.wait_seconds)
    assert waits == [5, 10, 20, 40, 80, 160, 320, 640, 900, 900]


def test_a_notice_is_tried_for_three_days(tools, post):
    run(tools, "backup", "failed")
    days = 0
    while post.send("delayed"):
        post.pass_time(86_401)
        days += 1
    assert (days, tools.agenda.notices, tools.runs()[0]["notice_error"]) == (4, {}, "Not sent.")


def test_retry_after_holds_the_whole_address_even_for_a_new_sender(tools, post):
    run(tools, "first", "failed")
    post.record(post.claim(), "delayed", retry_after=120)
    run(tools, "second", "failed")
    run(tools, "elsewhere", "failed", channel="phone")
    assert post.titles() == ["elsewhere failed"]
    post.pass_time(118)
    assert Post(tools).titles() == []
    post.pass_time(2)
    assert post.titles() == ["first failed", "second failed"]


def test_a_refused_notice_holds_up_no_other(tools, post):
    run(tools, "first", "failed")
    run(tools, "second", "failed")
    post.record(post.claim(), "refused")
    assert post.titles() == ["second failed"]


@pytest.mark.parametrize("seconds_of_outage", [0, 3600])
def test_a_notice_that_the_service_always_fails_on_holds_up_no_other(
    tools, post, seconds_of_outage
):
    for name in ("bad", "second", "third"):
        run(tools, name, "failed")
    works_from = tools.clock.now + timedelta(seconds=seconds_of_outage)
    sent = []
    while tools.clock.now < works_from + timedelta(seconds=60 + 2 * seconds_of_outage):
        while claim := post.claim():
            fails = claim["title"] == "bad failed" or tools.clock.now < works_from
            post.record(claim, "delayed" if fails else "sent")
            sent += [] if fails else [claim["title"]]
        post.pass_time(post.wait_seconds)
    assert sorted(sent) == ["second failed", "third failed"]


def test_after_an_outage_the_question_is_first_and_every_result_follows_in_order(tools, post):
    names = [f"job {number}" for number in range(55)]
    for name in names:
        run(tools, name, notify_on="all")
    assert len(post.send("delayed")) == 1
    run(tools, "backup", "failed")
    run(tools, "review", "blocked")
    post.send("delayed")
    post.pass_time(post.wait_seconds)
    results = [f"{name} is done" for name in names]
    assert post.titles() == ["review was blocked", "backup failed", *results]


def test_a_flood_of_failures_is_a_few_notices_that_name_every_job(tools, post):
    claims = []
    for number in range(120):
        run(tools, f"job {number}", "failed", result="No network")
        claims += post.send()
        post.pass_time(0.5)
    post.pass_time(post.wait_seconds)
    claims += post.send()
    assert FEW < len(claims) < 10
    told = " ".join(f"{claim['title']} {claim['text']}" for claim in claims)
    assert all(told.count(f"job {number} failed") == 1 for number in range(120))
    assert "No network" in claims[-1]["text"]


def test_a_desktop_gets_a_list_of_reminders_which_stay_unread(tools):
    desktop = Post(tools, is_small=True, is_last_round=True)
    for number in range(12):
        tools.fire_cron(job_id=job(tools, f"pill {number}", profile="reminder")["id"])
    assert desktop.titles()[FEW:] == ["7 more notices"]
    assert [run["status"] for run in tools.runs()] == ["done"] * 12
    assert len(tools.runs(unread=True)) == 7


def fail_and_work(tools, post, pattern, pause=300):
    """F is a failure, in words that differ by a number, and a full stop a quiet run."""
    flaky, titles = job(tools), []
    for number, letter in enumerate(pattern):
        if letter == "F":
            tools.run(flaky, "failed", result=f"Timed out after {number} ms")
        else:
            tools.run(flaky, result="NO_REPLY")
        titles += post.titles()
        post.pass_time(pause)
    return [title.removeprefix("backup ") for title in titles]


@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        ("F..", ["failed"]),
        ("FFFF..", ["failed", "works again"]),
        ("FFFFF." * 12, ["failed", "works again", "failed"]),
        ("F." * 36, ["failed", "works again", "failed"]),
        ("FF.FF" + "." * 8, ["failed", "works again"] * 2),
    ],
)
def test_a_failure_that_repeats_is_told_once_and_so_is_its_end(tools, post, pattern, told):
    assert fail_and_work(tools, post, pattern) == told


def test_a_failure_that_lasts_is_told_daily(tools, post):
    assert fail_and_work(tools, post, "F" * 9, pause=6 * 3600) == ["failed"] * 3


def test_a_new_cause_is_told_but_not_each_new_wording(tools, post):
    flaky = job(tools)
    for word in ("one", "one", "two", "three", "four", "five"):
        tools.run(flaky, "failed", result=word)
    assert sorted(claim["run"]["result"] for claim in post.send()) == ["one", "three", "two"]


def test_a_pause_is_told_unless_the_job_is_resumed_first(tools, post):
    for flaky in (job(tools, "left"), job(tools, "resumed")):
        for _ in range(FAILURES_THAT_PAUSE):
            tools.run(flaky, "failed")
    tools.update_cron(job_id="resumed", paused=False)
    assert sorted(post.titles()) == ["left failed", "left is paused", "resumed failed"]


@pytest.mark.parametrize("options", [{}, {"channel": "phone", "notify_on": "failures"}])
def test_the_answer_to_a_reply_goes_where_the_question_went(tools, post, options):
    asked = run(tools, "review", "blocked", **options)
    [question] = post.send()
    tools.fire_cron(event_id=asked["event_id"], reply="Yes")
    tools.ack(tools.claim(), result="Merged")
    [answer] = post.send()
    assert (answer["address"], answer["run"]["result"]) == (question["address"], "Merged")


def test_a_reminder_that_is_cancelled_before_it_is_sent_is_not(tools, post):
    tools.fire_cron(job_id=job(tools, "tea", profile="reminder")["id"])
    post.send("delayed")
    tools.cancel_cron(job_id="tea")
    assert tools.agenda.notices == {}


def outage(*jobs, **fields):
    fields = {"title": "It cannot work", "text": "No login.", "over": "It works"} | fields
    return ProblemNews(code="outage", job_ids=tuple(it["id"] for it in jobs), **fields)


def test_a_problem_is_told_on_its_jobs_channels_once_then_daily_and_so_is_its_end(tools, post):
    held = [job(tools, "a", channel="phone"), job(tools, "b", notify_on="never")]
    told = []
    for hour in range(50):
        post.report(outage(*held, text=f"It is tried again at {hour}."))
        post.report(reporter="another runner")
        told += post.send()
        post.pass_time(3600)
    post.report()
    told += post.send()
    assert [claim["title"] for claim in told] == ["It cannot work"] * 3 + ["It works"]
    assert {claim["address"] for claim in told} == {"phone"}


def test_a_problem_that_ends_in_silence_is_not_told_each_time_it_comes_back(tools, post):
    titles = []
    for problems in ([outage(over=None)], []) * 3:
        post.report(*problems)
        titles += post.titles()
    assert titles == ["It cannot work"]


def test_with_no_sender_the_outbox_is_bounded_keeps_questions_and_expires(tools, monkeypatch):
    monkeypatch.setattr(notice_causes, "MOST_NOTICES", 5)
    run(tools, "review", "blocked")
    for number in range(9):
        run(tools, f"job {number}", notify_on="all")
    kinds = sorted(notice.kind for notice in tools.agenda.notices.values())
    assert kinds == ["question"] + ["result"] * 4
    tools.jump("15d")
    run(tools, "later")
    assert tools.agenda.notices == {}


def test_a_stand_in_repeats_nothing_that_a_runner_has_sent_elsewhere(tools):
    stand_in, runner = Post(tools, "default/screen", is_stand_in=True), Post(tools, "default/url")
    job(tools)
    run(tools, "backup", "failed")
    assert (runner.titles(), stand_in.titles()) == (["backup failed"], [])


def test_a_runner_drops_what_a_stand_in_has_yet_to_tell_of_waiting_prompts(tools):
    stand_in = Post(tools, is_stand_in=True)
    stand_in.report(ProblemNews(code="waiting", title="It waits", text=""), reporter=STAND_IN)
    assert len(stand_in.send("delayed")) == 1
    assert Post(tools, "default/url").titles() == []

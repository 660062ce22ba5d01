"""One person's week after `setup`: what reached their phone, and which turns they paid for.

The hosts, git and mcp-cron are real. The model is scripted and sloppy, the clock is fast, and
systemd, `gh` and Telegram's server are stand-ins.
"""

import json
import os
from collections import Counter

import pytest

from tests.acceptance.laptop import Laptop, moment
from tests.real_hosts.permissions import GH, LIST_PULL_REQUESTS, PULL_REQUESTS, install_gh, set_in
from tests.real_hosts.test_profiles import CONFIG, fixer, shell
from tests.real_hosts.test_turns import usage_limit
from tests.support.real_hosts import write
from tests.support.repositories import Repository, recipe
from tests.support.scripted_model import Call, Say

BRIEF = "Brief me on the day"
APPROVAL = "I approve"
FIX = "Fix one lint warning"
REVIEW = "Review the new commits"
REMIND = "Remind me at three to call the dentist"
QUESTION, ANSWER = "May I drop Python 3.9?", "Yes, drop it"
LOOK = LIST_PULL_REQUESTS["claude-code"]
SEE = "To see the run: mcp-cron runs RUN"
MERGE = (
    "Its branch is mcp-cron/lint-RUN.\n"
    "To merge it: git switch main && git merge mcp-cron/lint-RUN && git branch -d mcp-cron/lint-RUN"
)


@pytest.mark.timeout(900)
def test_a_week():
    with Laptop("Mon 08:00") as laptop:
        gh_ran = install_gh(laptop.sandbox)
        repository = Repository(laptop.project, laptop.home)
        laptop.shell("git clone -q --bare . ~/origin && git remote add origin ~/origin")
        repository.make_dirty()
        write(laptop.project / ".env", "SHOP=1\n")
        os.utime(laptop.project / ".env", (0, 0))  # its true time is later than the whole week
        checkout = repository.checkout()

        monday_setup_and_a_briefing_that_needs_one_tap(laptop, gh_ran)
        monday_evening_more_jobs(laptop)
        tuesday_a_usage_limit_holds_up_the_fix_and_not_the_briefing(laptop)
        tuesday_afternoon_a_reminder(laptop)
        wednesday_a_question_and_its_reply(laptop)
        wednesday_a_failure_and_another_try(laptop)
        thursday_a_holiday(laptop)
        friday_the_laptop_wakes_late(laptop)
        the_weekend_costs_nothing(laptop)

        turns = {BRIEF: 5, APPROVAL: 1, FIX: 3, ANSWER: 1, REVIEW: 2, REMIND: 1}
        assert paid_turns(laptop.model) == turns
        assert len(laptop.model.requests) == 13 + 8 + 1  # eight tools' results, and one refusal
        # The model counts one token a request.
        assert recorded_tokens(laptop) == {"briefing": 6 + 5, "lint": 4 + 2, "commits": 2}
        gh_ran.unlink()
        assert repository.checkout() == checkout
        fixes = [name for name in repository.branches() if name != "main"]
        subjects = [repository.git("log", "--format=%s", f"main..{name}") for name in fixes]
        assert sorted(subjects) == ["Drop-3.9", "Sort-imports"]


def monday_setup_and_a_briefing_that_needs_one_tap(laptop, gh_ran):
    laptop.install_this_version()
    laptop.set_up_with_the_phone()
    paired, test = laptop.phone.read(2)
    assert paired.startswith("[Mon 08h] This chat is paired")
    assert test == lines(
        "[Mon 08h] mcp-cron: Reminder", "mcp-cron is set up. This is a test reminder."
    )
    laptop.shell(f'mcp-cron add "{BRIEF}" --cron "0 9 * * 1-5" --name briefing')

    laptop.model.on(APPROVAL, LOOK, Say("Two meetings.\n\n**TASK_DONE**"))
    laptop.model.on(BRIEF, LOOK, Say("I could not look."))
    laptop.stay_on_until("Mon 09:00")
    [denial] = laptop.phone.read(1)
    assert denial.startswith(lines("[Mon 09h] mcp-cron: briefing was blocked", "I could not look."))
    assert f"this was denied:\n\u25b8 {GH}\n" in denial
    assert not gh_ran.exists()

    laptop.phone.tap("Always")
    assert sorted(laptop.phone.read(2)) == [
        "[Mon 09h] Allowed, also in this job's later runs. The run goes on.",
        briefing("Mon 09h", "Two meetings."),
    ]
    assert PULL_REQUESTS in laptop.model.results(APPROVAL)[0]


def monday_evening_more_jobs(laptop):
    laptop.stay_on_until("Mon 18:00")
    with (laptop.home / CONFIG).open("a") as config:
        config.write(fixer("codex") + recipe("[checks.commits]"))
    for job in (
        f'"{FIX}" --name lint --cron "0 3 * * 1-5" --profile fixer',
        f'"{REVIEW}" --name commits --cron "0 */4 * * *" --check commits',
        '"Stand-up!" --name stand-up --cron "55 9 * * 5" --profile reminder --max-delay 10m',
    ):
        laptop.shell(f"mcp-cron add {job}")

    # To the first poll all is new. Its turn has nothing to say, so nothing is sent.
    laptop.model.on(REVIEW, Say("Nothing is new. `NO_REPLY`"))
    laptop.stay_on_until("Mon 23:00")


def tuesday_a_usage_limit_holds_up_the_fix_and_not_the_briefing(laptop):
    laptop.model.on(FIX, usage_limit("codex", moment("Tue 11:00")))
    laptop.stay_on_until("Tue 03:00")
    [limit] = laptop.phone.read(1)
    assert limit.startswith("[Tue 03h] mcp-cron: The profile fixer cannot work\n")
    assert "has reached a usage limit" in limit
    assert "Its jobs wait, and it is tried again at Tue 2025-11-25 11:01 EST." in limit

    laptop.model.on(FIX, commit("Sort-imports"), Say("I sorted the imports."))
    looking = Call(LOOK.tool, LOOK.arguments, after="Let me look.")
    laptop.model.on(BRIEF, looking, Say("No meetings."))
    laptop.stay_on_until("Tue 09:00")
    assert laptop.phone.read(1) == [briefing("Tue 09h", "No meetings.")]

    laptop.stay_on_until("Tue 11:01")
    works_again, fix = sorted(laptop.phone.read(2))
    assert works_again.startswith("[Tue 11h] mcp-cron: The profile fixer works again\n")
    assert fix == lines(
        "[Tue 11h] mcp-cron: lint is done",
        "I sorted the imports.",
        "It changed Sort-imports.",
        MERGE,
    )


def tuesday_afternoon_a_reminder(laptop):
    timer = {"prompt": "Call the dentist", "profile": "reminder", "durable": True}
    at_three = {"at": "15:00", "timezone": "America/New_York"}
    laptop.model.on(REMIND, Call("schedule_timer", timer | at_three), Say("I will."))
    # In a terminal, Codex would ask the person about the call.
    server = (laptop.home / ".codex/config.toml", "mcp_servers", "mcp-cron")
    set_in(*server, "default_tools_approval_mode", to="approve")
    laptop.shell(f'codex exec "{REMIND}"')
    laptop.stay_on_until("Tue 15:00")
    assert laptop.phone.read(1) == [lines("[Tue 15h] mcp-cron: Reminder", "Call the dentist")]


def wednesday_a_question_and_its_reply(laptop):
    asking = f"**NEEDS_USER**\n\n{QUESTION}"
    laptop.model.on(FIX, Say(asking))
    laptop.stay_on_until("Wed 03:00")
    [question] = laptop.phone.read(1)
    kept = "Caution: Its worktree is kept for up to 30 days"
    assert question.startswith(lines("[Wed 03h] mcp-cron: lint was blocked", QUESTION, kept))
    assert question.endswith("\nTo answer run RUN, reply to this message.")

    laptop.stay_on_until("Wed 07:00")
    laptop.model.on(ANSWER, commit("Drop-3.9"), Say("It is dropped. TASK_DONE."))
    laptop.phone.reply(ANSWER)
    assert sorted(laptop.phone.read(2)) == [
        "[Wed 07h] Your reply is passed on.",
        lines("[Wed 07h] mcp-cron: lint is done", "It is dropped.", "It changed Drop-3.9.", MERGE),
    ]
    assert ("assistant", asking) in laptop.model.turns(ANSWER)[0].history


def wednesday_a_failure_and_another_try(laptop):
    laptop.model.on(BRIEF, Say("TASK_FAILED: The calendar is down."))
    laptop.stay_on_until("Wed 09:00")
    assert laptop.phone.read(1) == [
        lines(
            "[Wed 09h] mcp-cron: briefing failed",
            "The calendar is down.",
            "Repeat run RUN, or reply to this message.",
        )
    ]

    # It reports with a tool that nobody asked for, about a run that it has made up.
    report = Call("ack_event", {"event_id": "0" * 8, "outcome": "done"}, after="One meeting.")
    laptop.model.on(BRIEF, report, Say("NO_REPLY"))
    laptop.phone.tap("Run again")
    assert sorted(laptop.phone.read(2)) == [
        "[Wed 09h] It runs again.",
        briefing("Wed 09h", "One meeting."),
    ]


def thursday_a_holiday(laptop):
    laptop.stay_on_until("Wed 17:00")
    laptop.shell("mcp-cron skip --all holidays:US")  # it is Thanksgiving
    paid = paid_turns(laptop.model)
    laptop.stay_on_until("Thu 22:00")
    assert (laptop.phone.read(0), paid_turns(laptop.model)) == ([], paid)


def friday_the_laptop_wakes_late(laptop):
    """Each job catches up once. The call to the stand-up is of no use any more, and is left out."""
    laptop.shell('mcp-cron add "Put the bins out" --at "tomorrow 7am" --profile reminder')
    laptop.shell("git push -q origin $(git commit-tree -p HEAD -m More HEAD^{tree}):main")
    laptop.model.on(FIX, Say("```\nNO_REPLY\n```"))
    laptop.model.on(REVIEW, Say("One commit, and it is fine."))
    laptop.model.on(BRIEF, LOOK, Say("A quiet day."))
    laptop.sleep_until("Fri 10:30")
    assert sorted(laptop.phone.read(3)) == [
        lines(
            "[Fri 10h] mcp-cron: Reminder",
            "Put the bins out",
            "It was due Fri 2025-11-28 07:00 EST.",
        ),
        briefing("Fri 10h", "A quiet day."),
        lines("[Fri 10h] mcp-cron: commits is done", "One commit, and it is fine.", SEE),
    ]


def the_weekend_costs_nothing(laptop):
    paid = paid_turns(laptop.model)
    laptop.stay_on_until("Sun 20:00")
    briefings = ["blocked", "done", "done", "failed", "done", "skipped", "done"]
    assert statuses(laptop, "briefing") == briefings
    assert statuses(laptop, "lint") == ["done", "blocked", "done", "skipped", "done"]
    assert statuses(laptop, "stand-up") == ["skipped"]
    last_polls = laptop.shell("mcp-cron runs commits --limit 1")
    assert "(and 14 more slots) the output of the check 'commits' has not changed" in last_polls
    assert json.loads(laptop.shell("mcp-cron runs --unread --json"))["runs"] == []
    laptop.shell("mcp-cron doctor")
    laptop.shell("systemctl --user stop mcp-cron")
    assert (laptop.phone.read(0), paid_turns(laptop.model)) == ([], paid)


def briefing(arrival, text):
    return lines(f"[{arrival}] mcp-cron: briefing is done", text, SEE)


def paid_turns(model):
    """By prompt. The one request that met the usage limit cost nothing."""
    prompts = (BRIEF, APPROVAL, FIX, ANSWER, REVIEW, REMIND)
    return Counter({it: len(model.turns(it)) for it in prompts}) - Counter([FIX])


def recorded_tokens(laptop):
    jobs = json.loads(laptop.shell("mcp-cron costs --json"))["jobs"]
    return {job["name"]: job["input_tokens"] for job in jobs if job["input_tokens"]}


def statuses(laptop, job):
    runs = json.loads(laptop.shell(f"mcp-cron runs {job} --json"))["runs"]
    return [run["status"] for run in reversed(runs)]


def commit(subject):
    return shell("codex", f"touch {subject} && git add -A && git commit -m {subject}")


def lines(*each):
    return "\n".join(each)

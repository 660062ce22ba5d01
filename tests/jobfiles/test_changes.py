"""`apply` applies what has changed in a file, and leaves what was changed elsewhere."""

from dataclasses import replace

import pytest

from mcp_cron.agenda.arguments import UpdateCron
from mcp_cron.agenda.lookup import find_job
from mcp_cron.agenda.records import Source
from mcp_cron.errors import CronError

DAILY = "cron: 0 9 * * *"


def test_what_was_changed_elsewhere_stays_until_that_line_changes(repo):
    repo.write("a", "after: 2h\nchannel: mail")
    repo.apply()
    repo.wait(hours=1)
    repo.update("a", after="9h", priority="high", channel="phone")
    edited = repo.job("a")
    assert repo.apply() == {"unchanged": ["a"]}
    repo.write("a", "after: 2h\nchannel: mail", "Reworded")
    assert repo.apply() == {"updated": ["a"]}
    assert repo.job("a") == edited | {"prompt": "Reworded"}
    repo.write("a", "after: 2h", "Reworded")
    repo.apply()
    assert [*repo.outcome.changes.values()] == [{"channel": ("phone", None)}]


def test_days_off_stay_beside_the_days_that_the_file_skips(repo):
    repo.write("a", f"{DAILY}\nskip: 2026-07-01..2026-07-05,holidays:US")
    repo.apply()
    repo.service.update_all(repo.caller, UpdateCron(job_id="*", skip="2026-07-06..2026-07-09,next"))
    repo.write("a", "cron: 30 9 * * *\nskip: 2026-07-02")
    repo.apply()
    assert repo.job("a")["skip"] == "2026-07-02,2026-07-06..2026-07-09"
    repo.write("a", "cron: 30 9 * * *")
    repo.apply()
    assert repo.job("a")["skip"] == "2026-07-06..2026-07-09"
    assert repo.job("a")["next_run_at_utc"] == "2026-06-03T07:30:00Z"


def test_a_next_that_stays_in_the_file_skips_one_run_only(repo):
    repo.write("a", f"{DAILY}\nskip: next")
    repo.apply()
    repo.wait(days=1)
    repo.write("a", f"{DAILY}\nskip: next, 2026-07-01")
    repo.apply()
    job = repo.job("a")
    assert (job["skip"], job["next_run_at_utc"]) == ("2026-07-01", "2026-06-03T07:00:00Z")


def test_a_relative_time_keeps_its_meaning_when_another_line_changes(repo):
    repo.write("a", f"{DAILY}\nstarts_at: 10d\nexpires_at: 90d")
    repo.apply()
    before = repo.job("a")
    repo.wait(days=3)
    repo.write("a", "cron: 0 8 * * *\nstarts_at: 10d\nexpires_at: 90d")
    repo.apply()
    for name in ("starts_at_utc", "expires_at_utc"):
        assert repo.job("a")[name] == before[name]


@pytest.mark.parametrize("prune", [False, True])
def test_a_renamed_file_keeps_its_job_and_its_followers(repo, prune):
    file = repo.write("old", DAILY)
    repo.apply()
    job, follower = repo.job("old"), repo.schedule(follows="old")
    file.rename(file.with_name("new.md"))
    assert repo.apply(prune=prune) == {"updated": ["new"]}
    assert repo.job("new") == job | {"name": "new"}
    assert repo.agenda.jobs.keys() == {job["id"], follower["id"]}


REVIEW = "Review my open pull requests."


@pytest.mark.parametrize("prune", [True, False])
@pytest.mark.parametrize("schedule", ["cron: 0 8 * * *", "every: 1h"])
def test_a_file_that_is_renamed_and_rescheduled_at_once_keeps_its_job(repo, schedule, prune):
    file = repo.write("old", DAILY, REVIEW)
    repo.apply()
    job_id = repo.job("old")["id"]
    file.unlink()
    repo.write("new", schedule, REVIEW)
    assert repo.apply(prune=prune) == {"updated": ["new"]}
    assert [*repo.agenda.jobs] == [job_id]


@pytest.mark.parametrize(
    "files",
    [{"a": (DAILY, "Quite other words")}, {"a": ("every: 1h", REVIEW), "b": ("every: 2h", REVIEW)}],
)
def test_a_file_that_may_have_been_renamed_is_asked_about(repo, files):
    file = repo.write("old", DAILY, REVIEW)
    repo.apply()
    line = f"job_id: {repo.job('old')['id']}"
    file.unlink()
    for name, content in files.items():
        repo.write(name, *content)
    assert line in repo.refusal()
    repo.write("a", f"{files['a'][0]}\n{line}", files["a"][1])
    assert repo.apply()["updated"] == ["a"]


@pytest.mark.parametrize("prune", [True, False])
@pytest.mark.parametrize(
    "new",
    [
        (DAILY, "Review my closed pull requests."),
        ("every: 1h", "Review my team's open pull requests."),
        ("every: 1h", "Open pull requests."),
        (f"{DAILY}\nworkspace: .", REVIEW),
    ],
)
def test_a_file_for_another_subject_or_folder_takes_no_job_unasked(repo, new, prune):
    file = repo.write("old", DAILY, REVIEW)
    repo.apply()
    file.unlink()
    repo.write("new", *new)
    with pytest.raises(CronError, match=f"job_id: {repo.job('old')['id']}"):
        repo.apply(prune=prune)


def test_a_job_that_takes_the_file_of_a_pruned_one_runs_only_once(repo):
    old = repo.write("a", f"{DAILY}\nname: daily")
    new = repo.write("b", "after: 1h\nname: once", REVIEW)
    repo.apply()
    new.replace(old)
    assert repo.apply(prune=True) == {"unchanged": ["once"], "removed": ["daily"]}
    repo.wait(days=1)
    assert repo.apply() == {"ended": ["once"]}


def test_a_file_outlives_the_need_to_name_a_region(repo):
    repo.write("a", f"{DAILY}\nskip: holidays:GB")
    assert repo.apply() == {"created": ["a"]}
    repo.update("a", skip="2026-08-05,holidays:GB")
    assert repo.job("a")["skip"] == "2026-08-05,holidays:GB"


def test_the_file_of_an_ended_job_takes_no_other_files_job(repo):
    repo.write("ended", "after: 1h", REVIEW)
    file = repo.write("gone", DAILY, REVIEW)
    repo.apply()
    repo.wait(days=1)
    file.unlink()
    assert repo.apply(prune=True) == {"ended": ["ended"], "removed": ["gone"]}


def test_a_holiday_that_was_taken_back_outlasts_an_edit_of_the_days_off(repo):
    repo.write("a", f"{DAILY}\nskip: holidays:US")
    repo.apply()
    repo.update("a", unskip="2026-12-25")
    repo.write("a", f"{DAILY}\nskip: 2026-08-05, holidays:US")
    repo.apply()
    assert repo.job("a")["skip"] == "2026-08-05,holidays:US,except:2026-12-25"


def test_a_copy_of_a_file_is_another_job(repo):
    repo.write("a", DAILY)
    repo.apply()
    repo.write("b", DAILY)
    assert repo.apply() == {"created": ["b"], "unchanged": ["a"]}


def test_a_renamed_file_does_not_start_its_ended_job_again(repo):
    file = repo.write("old", "after: 1h")
    repo.apply()
    repo.wait(days=1)
    file.rename(file.with_name("new.md"))
    assert repo.apply() == repo.apply() == {"ended": ["new"]}


@pytest.mark.parametrize(
    "settings", ["source: webhook\nmax_runs: 5", "every: 1h\nmax_runs: 99", "follows: leader"]
)
def test_a_cancelled_job_is_made_again_however_late(repo, settings):
    repo.write("leader", DAILY)
    repo.write("a", settings)
    repo.apply()
    repo.wait(days=1)
    repo.cancel("a")
    repo.wait(days=30)
    assert repo.apply()["created"] == ["a"]


def test_a_follower_that_has_had_its_runs_stays_ended(repo):
    repo.write("leader", DAILY)
    repo.write("a", "follows: leader\nmax_runs: 1")
    repo.apply()
    repo.wait(days=1)
    assert repo.apply()["ended"] == ["a"]


def test_a_job_that_format_2_applied_keeps_its_times_and_later_edits(repo):
    file = repo.write("a", "every: 1d\nafter: 2h")
    repo.apply()
    times = {"after: 2h (Europe/Berlin)": "2026-06-01 16:00"}
    old = replace(find_job(repo.agenda, "a"), source=Source(file=str(file), times=times))
    repo.service.store.update("default", lambda agenda, _: agenda.put_job(old))
    repo.wait(hours=5)
    repo.update("a", channel="phone", skip="2026-07-01")
    before = repo.job("a")
    repo.write("a", "every: 1d\nafter: 2h", "Reworded")
    assert repo.apply() == {"updated": ["a"]}
    assert repo.job("a") == before | {"prompt": "Reworded"}

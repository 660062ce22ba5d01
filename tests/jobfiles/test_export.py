from dataclasses import replace

import pytest

from mcp_cron.agenda.arguments import Options, UpdateCron
from mcp_cron.errors import CronError
from mcp_cron.jobs.settings import arguments_of

EVERY_OPTION = {
    "name": "All",
    "profile": "review",
    "check": "ci",
    "notify_on": "failures",
    "channel": "phone",
    "max_runs": 50,
    "expires_at": "90d",
    "misfire": "latest",
    "max_delay": "1h",
    "overlap": "skip",
    "jitter": "5m",
    "skip": "2026-07-04",
    "priority": "low",
    "deliver": "background",
    "remember": True,
    "model": "haiku",
    "timeout": "10m",
}
NAMES = [
    "no",
    "../../up",
    "a/b",
    "A/B!",
    "README",
    "con",
    ".",
    "*",
    "~",
    "1:30",
    "é" * 200,
    "x: #y",
]
BERLIN = {"timezone": "Europe/Berlin"}


def settings(repo):
    jobs = repo.agenda.jobs.values()
    return sorted(
        (sorted((arguments_of(job) | {"follows": ""}).items()), job.paused) for job in jobs
    )


@pytest.fixture
def busy(repo, tmp_path):
    assert EVERY_OPTION.keys() == Options.model_fields.keys()
    repo.schedule(cron="*/5 * * * *", **BERLIN, **EVERY_OPTION)
    repo.schedule(cron="@yearly", recurring=False, starts_at="tomorrow", **BERLIN)
    repo.schedule(after="30d", prompt="---\ncron: x\n---\nno")
    repo.schedule(at="2026-10-25T01:30:00Z", prompt="When 02:30 comes again", **BERLIN)
    repo.schedule(every="1h", after="10m", jitter="1m")
    repo.schedule(rrule="FREQ=DAILY;INTERVAL=3", repeated_time="first", **BERLIN)
    repo.schedule(rrule="FREQ=DAILY", at="2027-03-28 02:30", **BERLIN)
    repo.schedule(str(repo.root), path="*.txt")
    repo.schedule(follows=repo.schedule(source="webhook")["id"])
    for name in NAMES:
        repo.schedule(name=name, every="9h")
    repo.update("no", paused=True)
    return repo


@pytest.mark.parametrize("home", [".", "elsewhere"], ids=["in the home folder", "outside it"])
def test_exporting_and_applying_changes_nothing(busy, tmp_path, monkeypatch, home):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path.resolve() / home))
    busy.service.watch_roots = [tmp_path.resolve()]
    busy.schedule(path=str(tmp_path / "outside"), prompt="  Padded\r\nlines\n\n")
    busy.service.watch_roots = []
    for folder in (busy.folder, tmp_path.resolve() / "copy", busy.folder):
        written = busy.export(folder)
        assert set(written) == set(folder.iterdir())
        busy.wait(hours=2, seconds=1)
        before = [replace(job, source=None) for job in busy.agenda.jobs.values()]
        assert len(written) == len(before)
        assert busy.apply(folder, prune=True).keys() == {"unchanged"}
        assert [replace(job, source=None) for job in busy.agenda.jobs.values()] == before


def test_an_export_makes_the_same_jobs_in_another_store(busy, new_repository):
    other = new_repository("other")
    busy.export()
    assert other.apply(busy.folder).keys() == {"created"}
    for mine, theirs in zip(settings(busy), settings(other), strict=True):
        assert mine == theirs
    assert other.apply(busy.folder).keys() == {"unchanged"}


def test_an_export_can_be_edited_and_a_copy_of_it_is_not_the_job(repo):
    job = repo.schedule(name="a", every="1h")
    [file] = repo.export()
    text = file.read_text()
    file.write_text(text.replace("name: a", "name: b"))
    assert "If this file is a copy" in repo.refusal()
    file.write_text(text.replace("1h", "2h"))
    assert repo.apply() == {"updated": ["a"]}
    assert (repo.job("a")["id"], repo.job("a")["every"]) == (job["id"], "2h")
    file.with_name("b.md").write_text(text.replace("name: a", "name: b"))
    assert "job_id stands for the same job" in repo.refusal()


@pytest.mark.parametrize(
    "given",
    [
        {"after": "1h"},
        {"cron": "@daily", "recurring": False, **BERLIN},
        {"every": "1h", "max_runs": 1},
        {"every": "1h", "max_runs": 1, "expires_at": "30d"},
    ],
)
def test_a_job_that_ends_after_its_export_stays_ended(repo, given):
    repo.schedule(name="a", **given)
    repo.export()
    repo.wait(days=2)
    assert repo.apply() == {"ended": ["a"]}


def test_an_exported_job_that_is_cancelled_is_made_again_and_can_then_end(repo):
    repo.schedule(name="a", every="1h", max_runs=2)
    repo.export()
    repo.export(repo.root / "copy")
    repo.wait(hours=1)
    repo.cancel("a")
    assert repo.apply() == {"created": ["a"]}
    for _ in range(2):
        repo.wait(hours=1)
    assert repo.apply() == {"ended": ["a"]}


def test_an_exported_follower_stays_ended_with_its_leader(repo):
    repo.schedule(name="a", every="1h", max_runs=1)
    repo.schedule(name="b", follows="a")
    repo.export()
    repo.wait(days=1)
    assert repo.apply() == {"ended": ["a", "b"]}


def test_a_cancelled_export_whose_time_has_passed_holds_up_no_other_file(repo):
    repo.schedule(name="a", after="1h")
    repo.export()
    repo.cancel("a")
    repo.wait(days=1)
    assert repo.apply() == {"ended": ["a"]}


def test_pausing_all_is_not_written_into_the_files(repo):
    repo.schedule(name="a", every="1h")
    repo.export()
    repo.apply()
    repo.service.update_all(repo.caller, UpdateCron(job_id="*", paused=True))
    repo.export()
    repo.service.update_all(repo.caller, UpdateCron(job_id="*", paused=False))
    assert repo.apply() == {"unchanged": ["a"]}


def test_no_file_is_replaced_but_the_jobs_own(repo):
    (notes := repo.folder / "a.md").write_text("My notes")
    repo.schedule(name="A", every="1h")
    assert [file.name for file in repo.export()] == ["A-2.md"]
    assert notes.read_text() == "My notes"


@pytest.mark.parametrize("made_by_file", [True, False])
@pytest.mark.parametrize(
    "edit", [("1h", "2h"), ("Look", "See"), ("every:", "paused: true\nevery:"), ("every:", "[")]
)
def test_an_edit_that_is_not_applied_is_never_overwritten(repo, made_by_file, edit):
    if made_by_file:
        file = repo.write("a", "every: 1h")
        repo.apply()
    else:
        repo.schedule(name="a", every="1h")
        [file] = repo.export()
    file.write_text(edited := file.read_text().replace(*edit))
    repo.schedule(name="b", every="1h")
    with pytest.raises(CronError, match=r"a\.md"):
        repo.export()
    assert [it.read_text() for it in repo.folder.iterdir()] == [edited]


@pytest.mark.parametrize("indent", ["", "  "])
def test_comments_and_order_outlast_an_export(repo, indent):
    settings = [
        "# Why it exists",
        "priority: low  # it can wait",
        "",
        "# When",
        "cron: 0 9 * * 1#1  # early",
        "name: 'PR # 12' # its number",
        "skip:",
        "  - 2026-07-04  # the picnic",
        "max_runs: 5 #for now",
    ]
    file = repo.write("a", "\n".join(indent + line for line in settings))
    repo.apply()
    repo.update("PR # 12", cron="0 8 * * *", skip="2026-08-01", clear="max_runs")
    repo.export()
    assert file.read_text().splitlines()[1:10] == [
        *settings[:4],
        "cron: 0 8 * * *  # early",
        settings[5],
        "skip: 2026-07-04,2026-08-01",
        "# the picnic",
        "# for now",
    ]
    assert repo.apply() == {"unchanged": ["PR # 12"]}

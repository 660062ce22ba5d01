from pathlib import Path

import pytest

SAMPLE = Path(__file__).with_name("samples") / "crontab"


def test_each_line_is_a_job_in_the_zone_set_above_it(bring):
    jobs = bring(SAMPLE.read_bytes())
    assert [(job["cron"], job["timezone"], job["next_run_at_utc"]) for job in jobs] == [
        ("0 9 * * 1-5", "Europe/Berlin", "2026-06-02T07:00:00Z"),
        ("30 7 1,15 * *", "Asia/Tokyo", "2026-06-14T22:30:00Z"),
        ("@weekly", "Asia/Tokyo", "2026-06-06T15:00:00Z"),
    ]
    assert [job["prompt"] for job in jobs] == [
        "Review the café's open pull requests",
        "Is the disk over 90%?\nIf so, say what grew.",
        "Sum up the week # and keep it short",
    ]


@pytest.mark.parametrize(
    "typed",
    ["Run A=1  it\tnow", r"C:\new\table", "`date` $HOME \"x\" 'y'", "a\u2028b\fc", "ends in \\"],
)
def test_the_prompt_is_kept_as_typed(bring, typed):
    assert bring(f"\t0\t9  *\t* *\t{typed} \n")[0]["prompt"] == typed


def test_an_escaped_backslash_does_not_hide_a_percent_sign(bring):
    assert bring(r"@daily a\\%b")[0]["prompt"] == "a\\\\\nb"


@pytest.mark.parametrize(
    ("setting", "zone"),
    [
        ('CRON_TZ = "america/new_york"', "America/New_York"),
        ("'CRON_TZ'='UTC'", "UTC"),
        ("CRON_TZ=Asia/Tokyo\nCRON_TZ=", "Europe/Berlin"),
        ("#CRON_TZ=Asia/Tokyo", "Europe/Berlin"),
    ],
)
def test_the_spellings_of_the_zone(bring, setting, zone):
    assert bring(f"{setting}\n@daily Look")[0]["timezone"] == zone


def test_what_was_probably_meant_otherwise_gets_a_warning(bring):
    jobs = bring("TZ=Asia/Tokyo\n0 9 * * * root Look")
    assert jobs[0]["timezone"] == "Europe/Berlin"
    zone, user = bring.reading.warnings
    assert zone.startswith("line 1: TZ is ignored")
    assert "--format system-crontab" in user


def test_a_system_crontab_has_a_user_column(bring):
    jobs = bring("0 9 * * *\troot\tLook around\n@daily backup Copy it", "system-crontab")
    assert [job["prompt"] for job in jobs] == ["Look around", "Copy it"]
    assert "a user and a prompt" in bring.refusal("0 9 * * * root", "system-crontab")


@pytest.mark.parametrize("days", ["*/2 * 1", "1 * */2", "*/2 * */3", "*,1 * mon"])
def test_days_that_cron_would_and_are_refused(bring, days):
    assert "AND" in bring.refusal(f"0 9 {days} Look")


@pytest.mark.parametrize("days", ["*/2 * *", "* * */2", "1-31/2 * 1", "1,15 * 5"])
def test_days_that_mean_the_same_here_are_taken(bring, days):
    assert bring(f"0 9 {days} Look")[0]["cron"] == f"0 9 {days}"


def test_every_bad_line_is_named_and_the_good_ones_stay_out(bring):
    lines = {
        "0 9 * * * Good": None,
        "@reboot Start": "@reboot is not a time",
        "61 9 * * * Late": "out of range",
        "": None,
        "0 9 * * *": "needs a prompt",
        "CRON_TZ=PST": "America/Los_Angeles",
        "0 9 * *": "4 fields",
        "@daily %": "must say what to do",
        "@daily a\0b": "NUL",
        "@daily " + "x" * 20_000: "16 KiB",
        "@daily Also good": None,
    }
    named = bring.refusal("\r\n".join(lines)).split("\n")[1:]
    causes = {number: cause for number, cause in enumerate(lines.values(), 1) if cause}
    for shown, (number, cause) in zip(named, causes.items(), strict=True):
        assert shown.startswith(f"  line {number}: ")
        assert cause in shown


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("@daily /usr/bin/backup", "shell command"),
        ("@daily www-data /usr/bin/backup", "shell command"),
        ("@daily cd shop && make", "shell command"),
        ("@daily certbot renew --quiet", "shell command"),
        ("@daily backup > /dev/null", "shell command"),
        ("@daily backup.sh", "shell command"),
        ("@daily /backup.sh", "shell command"),
        ("@daily pg_dump shop", "shell command"),
        ("@daily find /tmp", "shell command"),
        ("@daily date > today.log", "shell command"),
        ("@daily systemctl restart nginx", "shell command"),
        ("@daily make clean", "shell command"),
        ("@daily cargo update", "shell command"),
        ("@daily make a plan", None),
        ("@daily www-data php cron.php", "user column"),
        ("@daily deploy /opt/shop/sync", "user column"),
        ("@daily Rscript /opt/report.R", "shell command"),
        ("@daily echo the job has run", "shell command"),
        ("@daily git commit -m the nightly state", "shell command"),
        ("@daily ssh host 'sync and halt'", "shell command"),
        ("@daily python report for today > report.txt", "shell command"),
        ("@daily git branches that are stale: list them", None),
        ("@daily python news of the week", None),
        ("@daily summarize /var/log/syslog for me", None),
        ("@daily run the tests with -v", None),
        ("@daily check if the disk is > 90", None),
        ("@daily Docker logs", None),
        ("@daily /brief today", None),
        ("@daily Check /var/log/syslog for errors", None),
        ("@daily find the slowest test", None),
        ("PATH=/opt/bin", "'PATH' is ignored"),
        ("@daily Review docs/ and sum up - briefly", None),
    ],
)
def test_what_only_a_shell_would_understand_is_left_out(bring, line, cause):
    jobs = bring(line)
    said = [*bring.reading.warnings, *bring.reading.left_out.values()]
    assert cause in str(said) if cause else not said
    assert len(jobs) == (0 if cause else 1)


@pytest.mark.parametrize(
    ("command", "folder", "model"),
    [
        ('cd ~/p && claude -p "Fix the build"', "~/p", None),
        (
            "cd $HOME/p; /usr/bin/claude --model haiku -p 'Fix the build' >> log 2>&1",
            "~/p",
            "haiku",
        ),
        ('cd p && KEY=1 claude -p --verbose "Fix the build" < /dev/null', "~/p", None),
        ('claude --allowedTools "Bash(git *)" --print "Fix the build"', None, None),
        ('codex exec --full-auto -C ~/p --model=o3 "Fix the build"', "~/p", "o3"),
        ('gemini -p "Fix the build" &> out', None, None),
        ('gemini\xa0-p\xa0"Fix the build"', None, None),
        ('opencode run "Fix the build"', None, None),
    ],
)
def test_a_command_that_starts_an_agent_gives_its_prompt_and_folder(bring, command, folder, model):
    [job] = bring(f"@daily {command}")
    workspace = folder and str(Path(folder).expanduser().resolve())
    assert (job["prompt"], job["workspace"], job.get("model")) == (
        "Fix the build",
        workspace,
        model,
    )


@pytest.mark.parametrize(
    "command",
    [
        'claude -p "$(cat prompt.md)"',
        'claude -p "Sum it up" | mail me',
        'git pull && claude -p "Fix it"',
        'claude -p "Sum it up" < notes',
        'claude -p --allowedTools "Bash(git *)"',
        'claude -p "Unclosed',
    ],
)
def test_an_agent_that_needs_the_shell_is_left_out(bring, command):
    assert bring(f"@daily {command}") == []
    assert "shell command" in str(bring.reading.left_out)


@pytest.mark.parametrize("flag", ["--tools", "--disallowedTools", "--disallowed-tools"])
def test_an_agent_that_was_denied_tools_is_left_out(bring, flag):
    assert bring(f'@daily claude -p "Fix the build" {flag} Bash') == []
    assert f"would lose its {flag}" in str(bring.reading.left_out)


def test_a_percentage_cuts_no_prompt(bring):
    assert bring("@daily Is it 90% full?")[0]["prompt"] == "Is it 90% full?"
    assert "%" in bring.reading.warnings[0]


@pytest.mark.parametrize("last", ["*", "?", "1-5", "MON-FRI", "1"])
def test_six_fields_are_refused(bring, last):
    assert "six fields" in bring.refusal(f"0 0 9 * * {last} Look")


def test_a_prompt_may_begin_with_a_number(bring):
    assert bring("0 9 * * * 5 things to do")[0]["prompt"] == "5 things to do"

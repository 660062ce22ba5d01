"""`make test-machine`: the installed product on a virtual machine with systemd and a real disk."""

import json
import random
import shlex
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from torture.guest import INSTALL, Guest, build_disk

RELEASE = "25e16f5"
SLEEP_SECONDS = 45  # longer than a lease
UNIT = "~/.config/systemd/user/mcp-cron.service"
YEARLY = "--cron '0 0 1 1 *'"
CONFIG = """\
[profiles.default]
command = ["sh", "-c", "echo $MCP_CRON_JOB_ID >>~/turns; echo edition ${EDITION:-1}"]
[profiles.patient]
command = ["sh", "-c", "touch ~/began; until rm ~/go-on; do sleep 2; done"]
[profiles.greedy]
command = ["tail", "/dev/zero"]
"""
# One process gives many commands, so that a cut is likely to come during a write.
WRITER = """\
import contextlib, io, itertools, json, sys
from mcp_cron.cli.root import cli

def command(*words):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        cli([*words, "--json"], standalone_mode=False)
    return json.loads(output.getvalue())

def report(*words):
    print(*words, file=port, flush=True)

port = open("/dev/ttyS2", "w")
for number in itertools.count():
    name = f"{sys.argv[1]}-{number}"
    command("add", "Write", "--name", name, "--cron", "0 0 1 1 *")
    report("job", name)
    report("run", command("fire", name)["event"]["event_id"])
    with open("control", "a") as control:
        print(name, file=control)
    report("control", name)
"""


class User:
    """An ordinary user, who logs in for each command and then out again."""

    def __init__(self, guest, name):
        self.guest = guest
        self.name = name
        self.home = f"/home/{name}"

    def run(self, script, check=True):
        script = f"export PATH=~/.local/bin:$PATH UV_OFFLINE=1\n{script}"
        return self.guest.run(f"su --login {self.name} -c {shlex.quote(script)}", check)

    def ask(self, command):
        return json.loads(self.run(f"mcp-cron {command} --json", check=False).stdout)

    def set_up(self):
        folder = "~/.config/mcp-cron"
        self.run(f"mkdir -p {folder} && echo {shlex.quote(CONFIG)} >{folder}/config.toml")
        return self.run("mcp-cron setup --yes").stdout

    def add(self, flags):
        return self.ask(f"add Work {flags}")["job"]["id"]

    def ended_run(self, job, pause=5):
        """Wait for the job's run to end, and give it."""
        runs = []

        def has_ended():
            runs[:] = [run for run in self.ask("runs")["runs"] if run["job_id"] == job]
            return runs and runs[0]["status"] not in ("waiting", "running")

        self.guest.wait_until(has_ended, "a run has ended", pause)
        assert len(runs) == 1, runs
        return runs[0]

    def wait_for(self, test):
        """Wait, without logging in, until a command succeeds in the home folder."""
        script = f"cd {self.home} && {test}"
        self.guest.wait_until(lambda: not self.guest.run(script, False).returncode, test, pause=2)

    def begin_patient_turn(self):
        job = self.add("--after 1s --profile patient")
        self.wait_for("rm began")
        return job

    def runner_id(self):
        return int(self.run("systemctl --user show mcp-cron --value --property=MainPID").stdout)

    def upgrade(self):
        """Follow the upgrade guide, to a version whose runner tells its turns that it is new."""
        mark = "import os; os.environ['EDITION'] = '2'"
        self.run("rm -r ~/mcp-cron && cp -r /opt/this-version ~/mcp-cron")
        self.run(f"echo {shlex.quote(mark)} >>~/mcp-cron/mcp_cron/__init__.py && {INSTALL}")


def setup(ann):
    said = ann.set_up()
    assert "Turned lingering on" in said, said
    assert ann.ended_run(ann.add("--after 1s"))["result"] == "edition 1"


def logout(ann):
    runner, job = ann.runner_id(), ann.add("--after 30s")  # logind waits for 10 s
    ann.wait_for(f"grep {job} turns")
    assert ann.guest.run("loginctl list-sessions --no-legend").stdout == ""
    assert ann.runner_id() == runner

    said = ann.run("loginctl disable-linger; mcp-cron doctor; loginctl enable-linger").stdout
    assert "lingering is off" in said, said


def sudo(ann):
    for command in ("status", "uninstall"):
        script = f"sudo -Hu {ann.name} {ann.home}/.local/bin/mcp-cron service {command}"
        done = ann.guest.run(script, check=False)
        assert done.returncode == 1, done
        assert "cannot reach systemd" in done.stderr, done
    ann.run(f"test -e {UNIT} && mcp-cron service status")


def out_of_memory(ann):
    runner = ann.runner_id()
    run = ann.ended_run(ann.add("--after 1s --profile greedy"))
    assert (run["status"], run["attempts"]) == ("failed", 1), run
    assert "memory ran out" in run["cautions"][0], run
    assert ann.runner_id() == runner


def suspend(ann):
    job = ann.begin_patient_turn()
    due_meanwhile = ann.add(f"--after {SLEEP_SECONDS - 10}s")
    ann.guest.suspend(SLEEP_SECONDS)
    ann.run("touch go-on")
    run = ann.ended_run(job)
    assert (run["status"], run["attempts"]) == ("done", 1), run
    assert ann.ended_run(due_meanwhile)["status"] == "done"


def upgrade(ann):
    job = ann.begin_patient_turn()
    ann.upgrade()
    ann.wait_for("journalctl | grep 'has been upgraded'")
    ann.run("touch go-on")
    run = ann.ended_run(job)
    assert (run["status"], run["attempts"]) == ("done", 1), run
    assert ann.ended_run(ann.add("--after 1s"))["result"] == "edition 2"


def reboot(ann):
    job = ann.begin_patient_turn()
    ann.guest.reboot()
    ann.wait_for("rm began")  # before anybody has logged in
    ann.run("touch go-on")
    run = ann.ended_run(job)
    assert (run["status"], run["attempts"]) == ("done", 2), run


def upgrade_from_release(ben):
    ben.run("loginctl enable-linger")
    ben.set_up()
    earlier = ben.add("--after 1s")
    assert ben.ended_run(earlier)["result"] == "edition 1"
    ben.add(f"{YEARLY} --name kept")
    ben.upgrade()
    ben.wait_for(f"journalctl _UID=$(id -u {ben.name}) | grep 'has been upgraded'")
    assert "service refresh" in ben.run("mcp-cron doctor", check=False).stdout
    assert ben.ended_run(ben.add("--after 1s"))["result"] == "edition 2"
    assert ben.ended_run(earlier)["result"] == "edition 1"
    assert "kept" in [job["name"] for job in ben.ask("list")["jobs"]]


def out_of_memory_under_the_released_unit(ben):
    """That unit lets systemd stop the runner each time, so the run must not come back for ever."""
    ben.run("systemctl --user set-property --runtime mcp-cron MemoryMax=150M")  # saves time
    job = ben.add("--after 1s --profile greedy --name greedy")
    run = ben.ended_run(job, pause=20)
    assert (run["status"], run["reason_code"]) == ("dead", "too_many_stops"), run
    assert any("greedy" in problem["text"] for problem in ben.ask("list")["problems"])
    ben.run(f"mcp-cron service refresh && grep OOMPolicy=continue {UNIT}")


def removal(ben):
    runner = ben.runner_id()
    ben.run("mcp-cron uninstall --all && uv tool uninstall mcp-cron")
    ben.run(f"! kill -0 {runner}")
    assert ben.run("find ~/.config/systemd ~/.local/bin -name '*mcp-cron*'", False).stdout == ""
    ben.run("test -s ~/.local/share/mcp-cron/state.json")


def power_cuts(ann, cuts, seed):
    """Cut the power during writes. All that was acknowledged must be there, and run."""
    guest, chance, told = ann.guest, random.Random(seed), {"job": [], "run": [], "control": []}
    ann.run("mcp-cron service install --profiles all --max-turns-per-day 10000")
    ann.run(f"echo {shlex.quote(WRITER)} >writer.py; touch control; sync")
    for cut in range(1, cuts + 1):
        guest.run("chmod a+w /dev/ttyS2")
        turns = int(guest.run(f"wc -l <{ann.home}/turns").stdout)
        ann.run(f"~/.local/share/uv/tools/mcp-cron/bin/python writer.py cut{cut} >log 2>&1 &")
        # The runner must be at work too, and past the turn that the last cut has interrupted.
        ann.wait_for(f"test $(wc -l <turns) -ge {turns + 2}")
        wanted = len(guest.reports()) + chance.randint(1, 6)
        guest.wait_until(lambda n=wanted: len(guest.reports()) >= n, "the writer has written")
        time.sleep(chance.random())
        guest.cut_power()
        for kind, name in map(str.split, guest.reports()):
            told[kind].append(name)
        guest.switch_on()
        click.echo(f"       cut {cut}: {len(told['job'])} jobs, {len(told['run'])} runs so far")

    assert ann.ended_run(ann.add("--after 1s --priority low"))["status"] == "done"
    assert not set(told["job"]) - {job["name"] for job in ann.ask("list")["jobs"]}
    runs = []

    def all_have_ended():
        runs[:] = ann.ask("runs --limit 10000")["runs"]
        return not any(run["status"] in ("waiting", "running") for run in runs)

    guest.wait_until(all_have_ended, "all runs have ended", pause=5)
    done = Counter(run["event_id"] for run in runs if run["status"] == "done")
    assert not (wrong := {it: done[it] for it in told["run"] if done[it] != 1}), wrong
    lost = set(told["control"]) - set(ann.run("tr -d '\\0' <control").stdout.split())
    assert lost, "The cuts prove nothing, since even a file that was never synced is whole."
    click.echo(f"       An unsynced file lost {len(lost)} of its {len(told['control'])} lines.")


@click.command()
@click.option("--cuts", default=20, type=click.IntRange(min=1), help="How often to cut the power.")
@click.option("--seed", default=1, help="Of the moments of the cuts.")
def main(cuts, seed):
    """Install the last commit on a virtual machine, and go through the trials. Needs root."""
    work = Path(tempfile.mkdtemp(prefix="machine-"))
    guest = Guest(work / "disk")
    ann, ben = User(guest, "ann"), User(guest, "ben")
    click.echo(f"The disk and the console's output are in {work} until all has passed.")
    build_disk(work / "disk", {ann.name: "HEAD", ben.name: RELEASE})
    try:
        guest.switch_on()
        for trial in (setup, logout, sudo, out_of_memory, suspend, upgrade, reboot):
            attempt(trial, ann)
        for trial in (upgrade_from_release, out_of_memory_under_the_released_unit, removal):
            attempt(trial, ben)
        attempt(power_cuts, ann, cuts, seed)
    finally:
        guest.cut_power()
    shutil.rmtree(work)


def attempt(trial, *arguments):
    began = time.monotonic()
    trial(*arguments)
    click.echo(f"ok     {trial.__name__}: {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()

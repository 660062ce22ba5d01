"""`python -m torture`, which `make torture` runs."""

import shutil
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

from tests.support.own_home import move_to_own_home
from torture import isolation
from torture.checker import Facts, check
from torture.checker.slots import slots_run
from torture.faults import CALM, FAULTS
from torture.history import Reader
from torture.notices import run_notice_trial
from torture.planted import BUGS
from torture.stores import STORES
from torture.trial import HISTORY, run_trial

PLANTED, NOTICES = "planted", "notices"
KILLS_AMONG_NOTICES, FEW_KILLS = 20, 2
BESIDE_A_BUG = {FAULTS["kill"]: 2, CALM: 30}
FINDINGS_SHOWN = 10


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*FAULTS, NOTICES, PLANTED]))
@click.option("--store", "stores", multiple=True, default=STORES, type=click.Choice(list(STORES)))
@click.option("--seed", default=1, help="Of the workload and the faults.")
@click.option("--short", is_flag=True, help="A little of each fault, one after another.")
@click.option("--times", type=click.IntRange(min=1), help="How often to apply each fault.")
def main(names, stores, seed, short, times):
    """Run the named faults, or all, on each store, and check what was recorded."""
    isolation.enter()
    move_to_own_home()
    names = names or [*FAULTS, *([] if short else [NOTICES, PLANTED])]
    passed = []
    for store in stores:
        trials = defaultdict(dict)
        for name, fault in FAULTS.items():
            if name in names and store in fault.stores:
                # Faking the clock slows everything, so those faults have a trial of their own.
                mixed = "mixed clocks" if "clock" in fault.needs else "mixed"
                trial = mixed if short else name
                trials[trial][fault] = times or (fault.short if short else fault.full)
        passed += [judge(name, store, faults, seed) for name, faults in trials.items()]
        if NOTICES in names:
            kills = times or (FEW_KILLS if short else KILLS_AMONG_NOTICES)
            passed.append(judge_notices(store, kills, seed))
        for bug in BUGS if PLANTED in names else ():
            passed.append(judge(f"planted {bug!r}", store, BESIDE_A_BUG, seed, bug))
    raise SystemExit(0 if all(passed) else 1)


def judge(name, store, faults, seed, bug=None):
    """Run a trial and report on it. With a planted bug, it passes only if that is found."""
    work, began = _work_folder(), time.monotonic()
    run_trial(work, store, faults, seed, bug)
    facts = Facts(Reader(work / HISTORY).news())
    findings = check(facts)
    kinds = Counter(finding.kind for finding in findings)
    passed = bug in kinds if bug else not findings
    work_done = {
        "jobs": len(facts.jobs),
        "slots": sum(map(len, slots_run(facts).values())),
        "events": len(facts.events),
        "claims": sum(map(len, facts.claims.values())),
        "deliveries and files": len(facts.carriers),
        "edits": sum(map(len, facts.edits.values())),
    }
    words = [f"{finding.kind}: {finding.text}" for finding in findings]
    heading = f"{name}, {store}, seed {seed}: {time.monotonic() - began:.0f} s"
    return _report(heading, passed, (work_done, facts.tally, kinds), words, work)


def judge_notices(store, kills, seed):
    """Run the trial of notices, which has a cluster and a check of its own, and report on it."""
    work, began = _work_folder(), time.monotonic()
    findings, counts = run_notice_trial(work, store, kills, seed)
    heading = f"{NOTICES}, {store}, seed {seed}: {time.monotonic() - began:.0f} s"
    return _report(heading, not findings, [counts], findings, work)


def _work_folder():
    work = Path(tempfile.mkdtemp(prefix="torture-"))
    work.chmod(0o711)  # the database may run as another user
    return work


def _report(heading, passed, tallies, findings, work):
    click.echo(f"{'ok' if passed else 'FAILED':<6} {heading}")
    for counts in filter(None, tallies):
        click.echo(f"       {', '.join(f'{n:,} {what}' for what, n in counts.items())}")
    if passed:
        shutil.rmtree(work)
    else:
        for finding in findings[:FINDINGS_SHOWN]:
            click.echo(f"       {finding}")
        click.echo(f"       The history and the logs are in {work}")
    return passed


main()

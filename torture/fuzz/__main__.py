"""`python -m torture.fuzz`, which `make fuzz` runs."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.support.own_home import move_to_own_home
from torture.fuzz.targets import TARGETS

FOUND = Path("build", "fuzz")
LINES_SHOWN = 4


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", type=click.IntRange(min=1), default=60, help="For each parser.")
@click.option("--seed", type=click.IntRange(min=1), default=1)
def main(names, seconds, seed):
    """Fuzz the named parsers, or all. An input that fails is kept in build/fuzz."""
    move_to_own_home()
    FOUND.mkdir(parents=True, exist_ok=True)
    passed = [fuzz(name, seconds, seed) for name in names or TARGETS]
    raise SystemExit(0 if all(passed) else 1)


def fuzz(name, seconds, seed):
    """libFuzzer ends its process, so each target has its own."""
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", f"-artifact_prefix={FOUND}/{name}-"]
    limits = ["-timeout=25", "-max_len=8192"]
    with TemporaryDirectory() as corpus:
        for number, text in enumerate(TARGETS[name].seeds):
            Path(corpus, str(number)).write_bytes(text.encode())
        command = [sys.executable, "-m", "torture.fuzz.engine", name, corpus, *flags, *limits]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if end := not done.returncode and re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr):
        click.echo(f"ok     {name}: {int(end[1]):,} inputs, {int(end[2]):,} edges covered")
        return True
    click.echo(f"FAILED {name}\n{done.stdout}")
    click.echo("\n".join(line[:200] for line in done.stderr.splitlines()[-LINES_SHOWN:]))
    return False


main()

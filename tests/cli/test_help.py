"""A command's help begins with its own flags, and lists the limits only where people set them."""

import re

import click
import pytest
from click.testing import CliRunner

from mcp_cron.cli.root import SUMMARIES, cli

COMMON = {"--json", "--store", "--identity", "--workspace", "--config", "--help"}
LIMITS = {
    *("--max-jobs", "--max-events", "--min-interval", "--max-age"),
    *("--keep-runs", "--allow-nested", "--watch-root"),
}
COMMANDS = [
    f"{name} {inner}".strip()
    for name in SUMMARIES
    for inner in ["", *getattr(cli.get_command(None, name), "commands", ())]
]


def declared(command):
    found = cli
    for word in command.split():
        found = found.get_command(None, word)
    return [option for option in found.params if isinstance(option, click.Option)]


def listed(command):
    text = CliRunner().invoke(cli, [*command.split(), "--help"]).output
    return re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_own_flags_come_first_and_limits_last(command):
    flags = listed(command)
    assert flags == sorted(flags, key=lambda flag: (flag in LIMITS, flag in COMMON))
    assert set(flags) & LIMITS == (LIMITS if command in ("serve", "run") else set())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_that_is_not_hidden_is_listed_once_and_explained(command):
    shown = [option for option in declared(command) if not option.hidden]
    assert sorted(listed(command)) == sorted(
        ["--help", *(max(option.opts, key=len) for option in shown)]
    )
    assert all(re.match(r"\w.*\.", option.help) for option in shown)


def test_a_limit_that_the_help_leaves_out_still_holds(person):
    assert "--min-interval" not in listed("add")
    refused = person.run("add", "x", "--every", "1m", "--min-interval", "1h", status=1)
    assert "1 hour" in refused.stderr

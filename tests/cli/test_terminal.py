"""What holds for every command: help, errors, completion, colour and pipes."""

import json
import re
import subprocess
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from mcp_cron.cli.root import SECTIONS, cli
from tests.support.programs import MCP_CRON, program

FOR_PEOPLE = [*SECTIONS["Jobs"], "run"]


@pytest.mark.parametrize("command", FOR_PEOPLE)
def test_help_has_an_example_and_offers_json(command):
    shown = CliRunner().invoke(cli, [command, "--help"]).output
    assert re.search(rf"Examples?:\n.*mcp-cron {command}\b", shown)
    assert "--json" in shown


def test_ui_gives_its_address_as_json(person):
    with person.started("ui", "--no-browser", "--json") as process:
        assert json.loads(process.stdout.readline())["url"].startswith("http://127.0.0.1:")


def test_the_version(person):
    assert version("mcp-cron") in person.run("--version").stdout


@pytest.mark.parametrize(
    ("args", "status", "code", "cause"),
    [
        (["add", "x", "--cron", "0 9 * *"], 1, "invalid_cron", "--cron '0 9 * *'"),
        (["add", "x", "--after", "20"], 1, "invalid_argument", "--after '20' has no unit"),
        (["add", "x", "--at", "2020-01-01 09:00"], 1, "in_the_past", "--at, "),
        (["add", "x", "--every", "1h", "--timezone", "EST"], 1, "invalid_timezone", "New_York"),
        (["add", "x", "--watch", "inbox"], 1, "not_allowed", "--workspace PROJECT"),
        (["add", "\udcff", "--after", "1h"], 1, "invalid_argument", "the prompt"),
        (["list", ""], 1, "invalid_argument", "empty"),
        (["resume", "nobody"], 1, "not_found", "mcp-cron list"),
        (["runs", "abcdef"], 1, "not_found", "No job or run"),
        (["import", "missing"], 1, "not_found", "'missing'"),
        (["import", "."], 1, "invalid_argument", "is a folder"),
        (["add", "x"], 2, "invalid_argument", "Say when"),
        (["add", "x", "--cron", "@daily", "--every", "1h"], 2, "invalid_argument", "together"),
        (["explain", "0", "9", "a", "b", "c"], 2, "invalid_argument", "quotes"),
        (["list", "--colour"], 2, "invalid_argument", "--colour"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(person, args, status, code, cause):
    error = person.error(*args, status=status)
    assert error.keys() == {"code", "message"}
    assert error["code"] == code
    assert cause in error["message"]
    assert not list(person.folder.rglob("state.json"))


@pytest.mark.parametrize(
    ("name", "valid"), [("a" * 255, True), ("a" * 256, False), ("ada ", False), ("", False)]
)
def test_the_flag_and_a_token_take_the_same_identities(person, name, valid):
    person.run("token", "add", name, status=0 if valid else 1)
    person.run("list", "--identity", name, status=0 if valid else 2)


def test_explain_names_no_flag_that_it_lacks(person):
    assert person.error("explain", "0 9 * *")["message"].startswith("'0 9 * *': it has 4 fields")


def test_without_json_a_mistake_goes_to_standard_error(person):
    refused = person.run("cancel", "nobody", status=1)
    assert (refused.stdout, refused.stderr[:11]) == ("", "not_found: ")
    assert "Did you mean 'list'?" in person.run("lst", status=2).stderr
    assert "after the command" in person.run("--store", "here", "list", status=2).stderr


@pytest.mark.parametrize("args", [["list"], ["export"], ["add", "x", "--after", "1h"]])
def test_a_damaged_store_is_named_and_left_alone(person, args):
    state = person.write(person.store / "state.json", "{")
    assert person.error(*args)["code"] == "store_unreadable"
    assert state.read_text() == "{"


def test_colour_is_for_a_terminal_and_a_prompt_never_drives_it(person):
    person.add("\x1b[2Jwiped\nsecond line", "--name", "look")
    person.run("pause", "look")
    coloured = person.on_terminal("list", columns=200)
    assert "\x1b[33mpaused" in coloured
    assert r"\x1b[2Jwiped second line" in coloured
    assert "\x1b" not in person.on_terminal("list", NO_COLOR="1")
    assert "\x1b" not in person.run("list").stdout + person.run("list", "look").stdout


@pytest.mark.parametrize("command", ["doctor", "demo"])
def test_no_color_holds_beyond_the_tables(person, command):
    assert "\x1b[" in person.on_terminal(command)
    assert "\x1b" not in person.on_terminal(command, NO_COLOR="1")


def test_rows_fit_a_terminal_and_are_whole_in_a_pipe(person):
    prompt = "日本語の長い説明 " * 15 + "end"
    person.add(prompt, "--name", "a rather long name for a job")
    person.run("fire", "a rather long name for a job")
    person.finish("delivered", prompt)
    for command, columns in [("list", 80), ("list", 120), ("runs", 80)]:
        rows = person.on_terminal(command, columns=columns, NO_COLOR="1").splitlines()
        assert columns - 1 <= max(map(cell_len, rows)) <= columns
        assert ("SCHEDULE" in rows[0]) == (columns == 120)
    assert prompt in person.run("list").stdout


def test_a_closed_pipe_ends_it_quietly(person):
    with person.started("explain", "* * * * *", "--count", 20_000) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("res", "resume"), ("pause st", "standup"), ("import - --format op", "openclaw")],
)
def test_bash_completes_commands_jobs_and_choices(person, typed, offered):
    person.add("Look", "--name", "standup")
    script = f"""
        eval "$(_MCP_CRON_COMPLETE=bash_source "$0")"
        COMP_WORDS=(mcp-cron {typed}) COMP_CWORD={len(typed.split())}
        _mcp_cron_completion "$0"; echo "${{COMPREPLY[*]}}"
    """
    done = subprocess.run(
        [program("bash"), "-c", script, MCP_CRON], env=person.env, capture_output=True, text=True
    )
    assert done.stdout.split() == [offered]


@pytest.mark.parametrize(
    "args", [["list"], ["runs"], ["add", "x", "--after", "1h"], ["import", "-"], ["--help"]]
)
def test_commands_for_people_do_not_load_the_sdk(person, args):
    report = person.run(*args, PYTHONPROFILEIMPORTTIME=1).stderr
    packages = set(re.findall(r"\| +(\w+)", report))
    assert "click" in packages
    assert not packages & {"mcp", "mcp_types", "starlette"}

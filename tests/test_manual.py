"""The manual's commands run, its links lead somewhere, and its reference is the product's."""

import json
import re
import shlex
import subprocess
import sys
from typing import get_args

import click
import pytest
from mcp import Client, StdioServerParameters

from mcp_cron.cli.root import cli
from mcp_cron.core.arguments import Options
from mcp_cron.core.records import Outcome, Status
from mcp_cron.errors import Code
from mcp_cron.server.resources import RESOURCES
from mcp_cron.server.tools import TOOLS
from tests.support.home import Home
from tests.support.programs import MCP_CRON, PROJECT

README = PROJECT / "README.md"
PAGES = [README, PROJECT / "CONTRIBUTING.md", *sorted((PROJECT / "docs").rglob("*.md"))]
REFERENCE = (PROJECT / "docs" / "reference.md").read_text("utf-8")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page, program):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(program)]


def flags_of(command):
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from flags_of(command.get_command(context, name))
    options = (option for option in command.params if not getattr(option, "hidden", False))
    yield from (flag for option in options for flag in option.opts if flag.startswith("--"))


def row(first_cell):
    return re.search(rf"^\| `{first_cell}` \|(.*?)\|", REFERENCE, re.MULTILINE)[1]


@pytest.mark.skipif(sys.platform == "win32", reason="stands in with shell scripts")
@pytest.mark.parametrize("page", [README, PROJECT / "docs" / "recipes.md"], ids=lambda p: p.stem)
def test_the_commands_work_in_order_for_a_new_user(tmp_path, page):
    home = Home(tmp_path)
    home.stand_in("claude")
    for manager in ("systemctl", "launchctl"):
        home.stand_in(manager, "echo active")
    # In place of the service, for the test reminder.
    with subprocess.Popen([MCP_CRON, "run"], env=home.env) as runner:
        try:
            for arguments in commands(page, "mcp-cron "):
                home.run(*arguments, stdin="y\n")
        finally:
            runner.kill()
    assert len(home.json("list")["jobs"]) == page.read_text("utf-8").count("\nmcp-cron add ") > 0


@pytest.mark.anyio
async def test_the_readme_s_host_configuration_starts_the_server(tmp_path):
    [entry] = json.loads(blocks(README, "json")[0])["mcpServers"].values()
    env = {"MCP_CRON_STORE": str(tmp_path)}
    async with Client(StdioServerParameters(command=MCP_CRON, args=entry["args"], env=env)) as host:
        assert len((await host.list_tools()).tools) == len(TOOLS)


@every_page
def test_every_make_target_and_every_flag_of_an_example_exists(page):
    makefile = (PROJECT / "Makefile").read_text()
    for target in re.findall(r"(?:`|^)make ([a-z-]+)", page.read_text("utf-8"), re.MULTILINE):
        assert f"\n{target}:" in makefile
    for name, *words in commands(page, "mcp-cron "):
        own = words[: words.index("--")] if "--" in words else words
        takers = [name, "run"] if name == "service" else [name]
        known = {flag for one in takers for flag in flags_of(cli.get_command(None, one))}
        assert {word for word in own if word.startswith("--")} <= known | {"--help"}


@every_page
def test_every_link_leads_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    as_options = {
        "--" + name.replace("_", "-") for name in [*Options.model_fields, "repeated_time"]
    }
    assert set(flags_of(cli)) - set(re.findall(r"--[a-z-]+", manual)) <= as_options


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_the_reference_gives_each_tool_s_arguments(tool):
    documented = row(tool.name)
    options = Options.model_fields if "options" in documented else ()
    schema = tool.definition.input_schema
    assert {*re.findall(r"`(\w+)`", documented), *options} == schema["properties"].keys()
    assert set(re.findall(r"\*\*`(\w+)`", documented)) == set(schema.get("required", ()))


def test_the_reference_names_every_option_code_status_and_resource():
    words = [*Options.model_fields, *get_args(Code), *get_args(Outcome), *get_args(Status)]
    assert [word for word in [*words, *RESOURCES] if f"`{word}`" not in REFERENCE] == []

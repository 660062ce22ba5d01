"""The manual's commands run, its links lead somewhere, and its reference is the product's."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from typing import get_args

import click
import pytest
from mcp import Client, StdioServerParameters

from mcp_cron import protocol
from mcp_cron.agenda.arguments import Options
from mcp_cron.agenda.reasons import ReasonCode
from mcp_cron.agenda.records import Outcome, Status
from mcp_cron.cli.pair import USUAL_NAME
from mcp_cron.cli.root import SUMMARIES, cli
from mcp_cron.config import Allow, Check, Config, ConfigFile, Profile
from mcp_cron.errors import Code
from mcp_cron.server.subscriptions import RESOURCES
from mcp_cron.server.tools import TOOLS
from mcp_cron.service.replies import RunView, UsageView
from tests.support.home import Home
from tests.support.programs import MCP_CRON, PROJECT
from tests.support.repositories import Repository
from tests.support.runner import ANSWER, Receiver

README = PROJECT / "README.md"
DOCS = PROJECT / "docs"
PAGES = [README, PROJECT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
START = DOCS / "getting-started.md"
REFERENCE = "".join(page.read_text("utf-8") for page in sorted(DOCS.glob("reference/*.md")))
GUIDES_TO_A_JOB = [
    *("briefing", "reviewer", "fixer", "polling"),
    *("reminders", "calendars", "triggers", "job-files"),
]
ADD_UNDER = re.compile(r"# Add under (\[.*?\])")
MOST_WORDS = 23_000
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


def configuration(page):
    return [text for text in blocks(page, "toml") if "[[rule]]" not in text]  # Gemini CLI's own


def printing(lines):
    return "echo '{}'".format("\n".join(map(json.dumps, lines)))


def paste(text, file):
    """Put a block of TOML where its first line says, or else at the end of the file."""
    old = file.read_text("utf-8")
    if text.startswith("# Add at the top:"):
        new = text + old
    elif under := ADD_UNDER.match(text):
        heading = f"\n{under[1]}\n"
        start, _, rest = old.partition(heading)
        new = start + heading + text + rest
    else:
        new = f"{old}\n{text}"
    file.write_text(new, "utf-8")


def follow(home, page, but=None):
    before = len(home.json("list")["jobs"])
    for arguments in commands(page, "mcp-cron "):
        if arguments[0] != but:
            home.run(*arguments, stdin="y\n")
    made = page.read_text("utf-8").count("\nmcp-cron add ") + len(blocks(page, "markdown"))
    assert len(home.json("list")["jobs"]) - before == made > 0


def test_the_manual_is_within_its_budget():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= MOST_WORDS


def test_the_readme_leads_to_every_page():
    linked = {PROJECT / path for path in re.findall(r"\]\(([^)#]*)", README.read_text("utf-8"))}
    assert set(PAGES) - linked == {README}


@pytest.mark.skipif(sys.platform == "win32", reason="stands in with shell scripts")
@pytest.mark.parametrize("page", [README, START], ids=lambda page: page.stem)
def test_the_first_commands_work_in_order_for_a_new_user(tmp_path, page):
    home = Home(tmp_path)
    home.stand_in("claude", printing(ANSWER))
    for manager in ("systemctl", "launchctl"):
        home.stand_in(manager, "echo active")
    # In place of the service, which `setup` waits for.
    with subprocess.Popen([MCP_CRON, "run"], env=home.env) as runner:
        try:
            follow(home, page)
        finally:
            runner.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="stands in with shell scripts")
def test_the_guides_work_one_after_another_in_one_home(tmp_path):
    home = Home(tmp_path)
    Repository(home.project, home.folder)
    home.stand_in("npm")
    home.stand_in("claude", printing(ANSWER))
    home.env["MCP_CRON_CONFIG"] = str(home / "config.toml")
    with Receiver() as chat:
        home.run("setup", stdin=f"y\nurl\n{chat.url}\n", status=1)  # with no service manager
        for page in [START, *(DOCS / "guides" / f"{name}.md" for name in GUIDES_TO_A_JOB)]:
            for text in configuration(page):
                paste(text.replace("ntfys://TOPIC", chat.url), home / "config.toml")
            for job in blocks(page, "markdown"):
                home.write("project/jobs/todos.md", job)
            follow(home, page, but="setup")
    listed = home.json("list")
    defined = {kind: {it["name"] for it in its} for kind, its in listed["available"].items()}
    for option in ("profile", "check", "channel"):
        assert {job[option] for job in listed["jobs"] if option in job} <= defined[f"{option}s"]
    assert USUAL_NAME not in defined["channels"]  # a phone can still be paired


@every_page
def test_every_example_can_be_pasted_into_the_file_that_setup_writes(tmp_path, page):
    file = tmp_path / "config.toml"
    template = (PROJECT / "mcp_cron/cli/config_template.toml").read_text("utf-8")
    default = '[profiles.default]\nagent = "codex"\n[profiles.default.allow]'
    file.write_text(template.replace("$default", default), "utf-8")
    for text in configuration(page):
        before = ConfigFile(file).read()
        paste(text, file)
        assert ConfigFile(file).read() != before


@pytest.mark.anyio
async def test_the_host_configuration_to_paste_starts_the_server(tmp_path):
    [entry] = json.loads(blocks(START, "json")[0])["mcpServers"].values()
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
    schema = tool.definition().input_schema
    assert {*re.findall(r"`(\w+)`", documented), *options} == schema["properties"].keys()
    assert set(re.findall(r"\*\*`(\w+)`", documented)) == set(schema.get("required", ()))


def keys_of(*tables):
    return [field.alias or name for table in tables for name, field in table.model_fields.items()]


def keys_of_meta():
    return [value for value in vars(protocol).values() if str(value).startswith("mcp-cron/")]


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(Options.model_fields, id="options"),
        pytest.param([*get_args(Code), *get_args(ReasonCode)], id="codes"),
        pytest.param([*get_args(Outcome), *get_args(Status)], id="outcomes and statuses"),
        pytest.param(RESOURCES, id="resources"),
        pytest.param([*RunView.__annotations__, *UsageView.__annotations__], id="run fields"),
        pytest.param(keys_of(Config, Profile, Allow, Check), id="keys"),
        pytest.param(SUMMARIES, id="commands"),
        pytest.param(keys_of_meta(), id="metadata"),
    ],
)
def test_the_reference_names_all_the(names):
    assert names
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


def test_the_reference_names_every_variable_and_route():
    source = "".join(file.read_text("utf-8") for file in (PROJECT / "mcp_cron").rglob("*.py"))
    variables = re.findall(r'"(MCP_CRON_[A-Z_]+)"', source)
    routes = re.findall(r'Route\(\s*f?"(/[^"{]*)', source)
    assert variables
    assert routes
    assert [name for name in [*variables, *routes] if name.removesuffix("/") not in REFERENCE] == []


def test_the_table_of_packages_is_the_layers_that_lint_holds():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (DOCS / "architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    assert [set(re.findall(r"\w+", cell)) for cell in rows] == [
        set(re.findall(r"\w+", layer)) for layer in layers
    ]


def test_the_pages_that_the_code_names_exist():
    for folder in ("mcp_cron", "benchmarks", "torture", "client_examples"):
        for file in (PROJECT / folder).rglob("*.py"):
            for path in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8")):
                assert (PROJECT / path).exists(), file

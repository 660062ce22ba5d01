"""The bundle for Claude Desktop, built, unpacked and started as the app would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.support.home import Home
from tests.support.programs import PROJECT, TOOLS, program, tools_path

PATH = os.pathsep.join([str(Path(sys.executable).parent), tools_path()])

# The official library's reading of the manifest, which is the one that the app uses.
LAUNCH_SETTINGS = """
import { readFileSync } from "node:fs";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
const [extensionPath, chosen] = process.argv.slice(1);
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`));
const options = { extensionPath, manifest, userConfig: JSON.parse(chosen), pathSeparator: "/" };
console.log(JSON.stringify(await getMcpConfigForManifest(options)));
"""


def run(*command, **options):
    env = os.environ | {"PATH": PATH}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    mcpb = program("mcpb")
    folder = tmp_path_factory.mktemp("bundle")
    extension = folder / "Claude Extensions" / "mcp-cron"
    run(sys.executable, PROJECT / "bundle/build.py", folder / "mcp-cron.mcpb")
    run(mcpb, "unpack", folder / "mcp-cron.mcpb", extension)
    run("uv", "sync", "--quiet", "--directory", extension)
    return extension


def test_the_official_tool_validates_the_manifest(extension):
    assert b"passes" in run("mcpb", "validate", extension / "manifest.json")


@pytest.mark.anyio
@pytest.mark.parametrize("folder", [None, "my jobs"])
async def test_a_job_made_through_the_bundle_is_seen_by_the_command(extension, tmp_path, folder):
    home = Home(tmp_path)
    chosen = {"store": str(home / folder)} if folder else {}
    node = ["node", "--input-type=module", "-e", LAUNCH_SETTINGS, extension, json.dumps(chosen)]
    launch = json.loads(run(*node, cwd=TOOLS / "npm"))
    launch["env"] |= {"HOME": str(home.folder), "PATH": PATH, "UV_OFFLINE": "1"}

    async with Client(StdioServerParameters(**launch, cwd="/")) as client:
        arguments = {"prompt": "Stretch", "after": "1h", "durable": True}
        await client.call_tool("schedule_timer", arguments)

    flags = ["--store", home / folder] if folder else []
    assert "holds 1 job" in home.run("doctor", *flags).stdout

"""Programs that others wrote to judge an MCP server, and their clients of every age."""

import json
import os
import subprocess
from uuid import uuid4

import pytest

from tests.support.http import serving
from tests.support.programs import MCP_CRON, TOOLS, tools_path


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("judges") / "store") as server:
        yield server


@pytest.fixture
def token(server):
    return server.token(uuid4().hex)


@pytest.fixture
def environment(tmp_path):
    modules = TOOLS / "npm" / "node_modules"
    return os.environ | {"PATH": tools_path(), "HOME": str(tmp_path), "NODE_PATH": str(modules)}


@pytest.fixture
def run(tmp_path, environment):
    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200
        )

    return run


@pytest.fixture
def target(server, token, tmp_path):
    """How a client script is told to reach a server by `stdio`, `mcp` or `sse`."""

    def target(transport):
        if transport == "stdio":
            return json.dumps({"command": MCP_CRON, "args": ["--store", str(tmp_path / "store")]})
        headers = {"Authorization": f"Bearer {token}"}
        return json.dumps({"url": f"{server.url}/{transport}", "headers": headers})

    return target

"""Agent frameworks as hosts, against the scripted model."""

import socket
import subprocess
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest

from tests.support.owner import Owner
from tests.support.programs import MCP_CRON, PROJECT, frameworks_python
from tests.support.scripted_model import Call, Say, ScriptedModel
from tests.support.waiting import until

HOSTS = {
    "pydantic-ai": (PROJECT / "client_examples" / "pydantic_ai_host.py", "openai-chat:scripted"),
    "openai-agents": (Path(__file__).with_name("openai_agents_host.py"), "scripted"),
}


@pytest.fixture
def model():
    with closing(ScriptedModel(socket.create_server(("127.0.0.1", 0)))) as model:
        yield model


@pytest.fixture
def host(framework, model, tmp_path):
    environment = {
        "HOME": str(tmp_path),
        "PATH": str(Path(MCP_CRON).parent),
        "PYTHONPATH": str(PROJECT),
        "MCP_CRON_STORE": str(tmp_path / "store"),
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": "dummy-key-for-the-scripted-model",
    }
    command = [frameworks_python(), *HOSTS[framework], "Set things up"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as host:
        yield host
        host.kill()


def offered(request, tool):
    functions = (definition["function"] for definition in request.body["tools"])
    return next(function for function in functions if function["name"] == tool)


def call(tool, **wanted):
    """A call that the offered schema allows: any other argument that it requires is null."""

    def step(request):
        schema = offered(request, tool)["parameters"]
        arguments = dict.fromkeys(schema["required"]) | wanted
        jsonschema.validate(arguments, schema)
        return Call(tool, arguments)

    return step


@pytest.mark.parametrize("framework", HOSTS)
def test_a_framework_schedules_pauses_and_runs_a_due_event(framework, model, host, tmp_path):
    daily = {"cron": "0 9 * * *", "timezone": "Europe/Berlin", "recurring": True, "durable": True}
    model.on(
        "Set things up",
        call("schedule_cron", name="review", prompt="Review", priority="high", **daily),
        call("update_cron", job_id="review", paused=True),
        call("schedule_timer", prompt="Stretch", durable=True, after="1s"),
        Say("All set."),
    )
    model.on("[Scheduled] Stretch", Say("Time to stretch."))
    assert host.stdout.readline().strip() == b"All set."

    owner = Owner(tmp_path / "store", tmp_path, framework)
    until(lambda: owner.statuses() == ["done"])
    assert owner.runs()[0]["result"] == "Time to stretch."
    [job] = owner.jobs()
    assert (job["state"], job["priority"], job["cron"]) == ("paused", "high", "0 9 * * *")
    assert "max_runs" not in job

    if framework == "openai-agents":
        tools = [definition["function"] for definition in model.requests[0].body["tools"]]
        assert [tool["strict"] for tool in tools] == [True] * 10

"""Sets each real host up in a sandbox as a user who has logged in, with the scripted model."""

import json
import os
from subprocess import PIPE
from threading import Thread
from unittest.mock import patch

from mcp_cron.agents.acp import agent_for
from mcp_cron.agents.headless import TurnOptions
from mcp_cron.agents.registry import AGENTS
from tests.support.owner import Owner
from tests.support.programs import MCP_CRON, program
from tests.support.scripted_model import Say
from tests.support.terminal import Terminal
from tests.support.waiting import until

DUMMY_KEY = "dummy-key-for-the-scripted-model"
TRUST_HOOKS = "Trust all and continue"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def claude_code(sandbox, url):
    program("claude")
    sandbox.environment |= {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "MCP_CONNECT_TIMEOUT_MS": "60000",  # for a server with `alwaysLoad`, on a busy machine
    }
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
    }
    write(sandbox.home / ".claude.json", answers)


def codex(sandbox, url):
    program("codex")
    sandbox.environment |= {"SCRIPTED_KEY": DUMMY_KEY}
    write(
        sandbox.home / ".codex" / "config.toml",
        f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0

[projects."{sandbox.project}"]
trust_level = "trusted"
""",
    )


def gemini(sandbox, url):
    program("gemini")
    sandbox.environment |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY}
    settings = {
        "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        "model": {"name": "gemini-2.5-flash"},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    write(sandbox.home / ".gemini" / "settings.json", settings)
    trusted = {str(sandbox.project): "TRUST_FOLDER"}
    write(sandbox.home / ".gemini" / "trustedFolders.json", trusted)


def opencode(sandbox, url):
    program("opencode")
    sandbox.environment |= {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY},
        "models": {"scripted": {}, "small": {}},
    }
    settings = {"model": "scripted/scripted", "provider": {"scripted": provider}}
    write(sandbox.home / ".config" / "opencode" / "opencode.json", settings)


def copilot(sandbox, url):
    program("copilot")
    sandbox.environment |= {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_MODEL": "claude-haiku-4.5",  # it warns of an unknown one, in its answer
    }


def qwen(sandbox, url):
    program("qwen")
    sandbox.environment |= {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_MODEL": "scripted",
    }


SET_UP = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "copilot": copilot,
    "qwen": qwen,
}
ACP_COMMANDS = {
    "copilot": ["copilot", "--acp"],
    "qwen": ["qwen", "--acp", "--auth-type", "anthropic", "--approval-mode", "default"],
}
DRIVERS = AGENTS | {name: agent_for(command) for name, command in ACP_COMMANDS.items()}


def _read_lines(stream, *sinks):
    with stream:
        for line in stream:
            for sink in sinks:
                sink(line)


class Host:
    """One real host, and what its user does with it."""

    def __init__(self, agent, sandbox, model):
        self.agent, self.sandbox, self.model = agent, sandbox, model
        self.owner = Owner(sandbox.home / ".local/share/mcp-cron", sandbox.project)
        self.driver = DRIVERS[agent]
        self.terminals = []
        SET_UP[agent](sandbox, model.url)

    def mcp_cron(self, *words, **options):
        done = self.sandbox.run(MCP_CRON, *words, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, prompt, *flags):
        """One headless turn that the user starts."""
        with patch.dict(os.environ, self.sandbox.environment, clear=True):
            words = self.driver.launch(TurnOptions(flags)).words
            text = self.driver.write_input(prompt, prompt, TurnOptions(folder=self.sandbox.project))
        # Or opencode exits while retrying an install, and its next start waits out the lock.
        done = self.sandbox.run(*words, input=text, env={"npm_config_fetch_retries": "0"})
        assert done.returncode == 0, done.stdout + done.stderr

    def turn(self, prompt, *, cwd=None, until_outage=False, **options):
        """One headless turn, started and read as a runner does. Gives its report."""
        agent, environment = self.driver, self.sandbox.environment
        options.setdefault("folder", cwd or self.sandbox.project)
        with patch.dict(os.environ, environment, clear=True):
            chosen = TurnOptions(env=environment, **options)
            words, env, _ = agent.launch(chosen)
            text = agent.input_for(prompt, prompt, chosen)
        process = self.sandbox.start(*words, env=env, cwd=cwd, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        with process.stdin:
            process.stdin.write(text)
        reader, log = agent.reader(), []
        threads = [
            Thread(target=_read_lines, args=[process.stdout, reader.feed]),
            Thread(target=_read_lines, args=[process.stderr, reader.feed_log, log.append]),
        ]
        for thread in threads:
            thread.start()
        until(lambda: process.poll() is not None or (until_outage and reader.outage), seconds=150)
        if process.poll() is None:
            process.kill()  # what it started ends with the sandbox
        else:
            output, errors = threads
            output.join()
            errors.join(10)  # an ACP agent's own child may keep it open
        reader.read_files({"CODEX_HOME": str(self.sandbox.home / ".codex")})
        return reader.report(process.wait(), "".join(log)[-3800:].strip())

    def run_due(self, *flags):
        """Let the runner start this host for what is due, and give the latest run."""
        self.mcp_cron("run", "--once", "--agent", self.agent, *flags)
        return self.owner.runs()[0]

    def open(self, *flags):
        """The host in a terminal, ready for a prompt."""
        program, ready = {
            "claude-code": ("claude", "for agents"),
            "codex": ("codex", "for agents"),
            "gemini": ("gemini", "Type your message"),
        }[self.agent]
        terminal = Terminal(self.sandbox, program, *flags)
        self.terminals.append(terminal)
        if TRUST_HOOKS in terminal.wait_for(ready, TRUST_HOOKS):
            # It drops the keys that come as the question appears.
            until(lambda: terminal.press("2") or f"\u203a 2. {TRUST_HOOKS}" in terminal.screen())
            terminal.press("Enter")
            terminal.wait_for(ready)
        return terminal

    def chat_until_it_has_our_tools(self, terminal):
        """Claude Code takes prompts while a server is still starting."""

        def has_them():
            number = len(self.model.requests)
            self.model.on(f"Ping {number}.", Say(f"Pong {number}."))
            terminal.submit(f"Ping {number}.")
            terminal.wait_for(f"Pong {number}.")
            return any(tool.endswith("list_cron") for tool in self.model.requests[-1].tools)

        until(has_them, seconds=120)

    def hooks(self):
        """The ids of the hooks' processes that are running."""
        return self.sandbox.run("pgrep", "-f", "python.* .*mcp-cron hook").stdout.split()

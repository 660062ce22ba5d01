"""Where each host keeps its MCP servers, and how it spells one."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from mcp_cron.hosts.files import codex_folder, folder_in, gemini_folder, xdg_config_home
from mcp_cron.hosts.install.config_file import Settings
from mcp_cron.hosts.launch import TOKEN_VARIABLE
from mcp_cron.protocol import TURN_VARIABLES


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    # The files that it reads, given the project folder. The last is made if none exists.
    files: Callable[[Path], list[Path]]
    section: str
    local: Callable[[list[str]], Settings]
    remote: Callable[[str], Settings] | None
    # The `--workspace` that names whichever project the host is opened in.
    workspace: str | None
    # What the host would take for a variable in a command or argument.
    variable: str = r"\$\{.*\}"
    # Set for a local server unless the user has chosen otherwise.
    defaults: Settings = field(default_factory=dict)
    headless: bool = True


def _claude_desktop_files(_project: Path) -> list[Path]:
    if sys.platform == "win32":
        # The packaged app sees a private copy of the roaming folder first.
        local = folder_in("LOCALAPPDATA") or Path.home() / "AppData/Local"
        roaming = folder_in("APPDATA") or Path.home() / "AppData/Roaming"
        folders = [*local.glob("Packages/Claude_*/LocalCache/Roaming"), roaming]
    elif sys.platform == "darwin":
        folders = [Path.home() / "Library/Application Support"]
    else:
        folders = [xdg_config_home()]
    return [folder / "Claude/claude_desktop_config.json" for folder in folders]


def _command(words: list[str]) -> Settings:
    return {"command": words[0], "args": words[1:]}


def _stdio(words: list[str]) -> Settings:
    return {"type": "stdio", **_command(words)}


def _http(url: str, token: str) -> Settings:
    return {"url": url, "headers": {"Authorization": f"Bearer {token}"}}


_HOSTS = (
    Host(
        name="claude-code",
        title="Claude Code",
        files=lambda _: [(folder_in("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"],
        section="mcpServers",
        local=_stdio,
        remote=lambda url: {"type": "http", **_http(url, f"${{{TOKEN_VARIABLE}}}")},
        workspace=".",
        # Otherwise a first turn waits only about 2 s for the server, and goes on without its tools.
        defaults={"alwaysLoad": True},
    ),
    Host(
        name="claude-desktop",
        title="Claude Desktop",
        files=_claude_desktop_files,
        section="mcpServers",
        local=_command,
        remote=None,
        workspace=None,
        headless=False,
    ),
    Host(
        name="codex",
        title="Codex",
        files=lambda _: [codex_folder() / "config.toml"],
        section="mcp_servers",
        # It hands a server only the variables that are listed.
        local=lambda words: {**_command(words), "env_vars": list(TURN_VARIABLES)},
        remote=lambda url: {"url": url, "bearer_token_env_var": TOKEN_VARIABLE},
        workspace=".",
        # Otherwise the server starts, and watches files, only once one of its tools is called.
        defaults={"required": True},
    ),
    Host(
        name="cursor",
        title="Cursor",
        files=lambda _: [Path.home() / ".cursor/mcp.json"],
        section="mcpServers",
        local=_stdio,
        remote=lambda url: _http(url, f"${{env:{TOKEN_VARIABLE}}}"),
        workspace="${workspaceFolder}",
        headless=False,
    ),
    Host(
        name="gemini",
        title="Gemini CLI",
        files=lambda _: [gemini_folder() / "settings.json"],
        section="mcpServers",
        local=_command,
        remote=lambda url: {"type": "http", **_http(url, f"${{{TOKEN_VARIABLE}}}")},
        workspace=".",
        variable=r"\$\{.*\}|\$\w+",
    ),
    Host(
        name="opencode",
        title="opencode",
        files=lambda _: [
            xdg_config_home() / "opencode" / name for name in ("opencode.jsonc", "opencode.json")
        ],
        section="mcp",
        local=lambda words: {"type": "local", "command": words},
        remote=lambda url: {"type": "remote", **_http(url, f"{{env:{TOKEN_VARIABLE}}}")},
        workspace=".",
        variable=r"\{(env|file):.*\}",
    ),
    Host(
        name="vscode",
        title="VS Code",
        files=lambda project: [project / ".vscode/mcp.json"],
        section="servers",
        local=_stdio,
        remote=lambda url: {"type": "http", **_http(url, f"${{env:{TOKEN_VARIABLE}}}")},
        workspace="${workspaceFolder}",
        headless=False,
    ),
)
HOSTS = {host.name: host for host in _HOSTS}

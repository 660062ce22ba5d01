"""Which of this program's own files are hidden from Codex's sandbox, as they hold secrets."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from mcp_cron.agents.codex.conversations import codex_folder
from mcp_cron.agents.codex.protected import WILDCARDS
from mcp_cron.agents.codex.refusals import SHELL
from mcp_cron.agents.headless import TurnOptions
from mcp_cron.config import default_path
from mcp_cron.protocol import STORE_VARIABLE
from mcp_cron.stores.opening import database_url, folder_for

SYSTEM_FOLDER = Path("/etc/codex")


def hidden_paths(options: TurnOptions) -> list[Path]:
    """The paths to hide from a turn whose sandbox is read-only.

    While anything is hidden, Codex gives no command the network, not even an allowed one. So
    nothing is hidden from a turn in which a command may leave the sandbox. On Windows, its simpler
    sandbox would refuse every command. Nor can it read a folder within a hidden one, so the store
    stays readable if it holds the turn's own.
    """
    if os.name == "nt" or _may_leave_the_sandbox(options):
        return []
    own, paths = options.folder.resolve(), [path.resolve() for path in _with_secrets(options)]
    return [
        path
        for path in paths
        if path.exists() and not own.is_relative_to(path) and WILDCARDS.isdisjoint(str(path))
    ]


def _may_leave_the_sandbox(options: TurnOptions) -> bool:
    """Whether a rule, an approval or one of the user's own rules may allow that."""
    has_command_rule = bool(options.rules and options.rules.commands)
    if has_command_rule or any(call["tool"] == SHELL for call in options.allowed):
        return True
    projects = [place / ".codex" for place in (options.folder, *options.folder.parents)]
    folders = [codex_folder(options.env), SYSTEM_FOLDER, *projects]
    has_own_rules = any(any(folder.glob("rules/*.rules")) for folder in folders)
    return has_own_rules and "--ignore-rules" not in options.args


def _with_secrets(options: TurnOptions) -> Iterator[Path]:
    """The configuration with its pairings, and the store or its password file."""
    config = default_path()
    yield config.parent
    if not config.resolve().is_relative_to(config.parent.resolve()):  # a link, as to dotfiles
        yield config
    store = options.env.get(STORE_VARIABLE, "")
    if url := database_url(store):
        settings = (setting.partition("=") for setting in url.settings)
        yield from (Path(unquote(value)) for name, _, value in settings if name == "passfile")
    elif store:
        yield folder_for(store)

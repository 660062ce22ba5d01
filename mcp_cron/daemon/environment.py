"""The variables that the runner takes along from the shell in which it was installed."""

import os
from pathlib import Path

# So that the agent finds the configuration and login that the user has in this shell.
_FOLDERS = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def runner_environment(settings: list[str]) -> dict[str, str]:
    """PATH, the hosts' folders, and those of the variables in `settings` that are set."""
    # A relative entry would find programs in whichever project a turn runs in.
    path = dict.fromkeys(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    kept = {name: os.environ[name] for name in (*_FOLDERS, *settings) if os.environ.get(name)}
    return {"PATH": os.pathsep.join(path), **kept}

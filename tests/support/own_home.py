"""Keeps tests, trials and benchmarks away from the files of whoever runs them."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

UV_CACHE = Path(__file__).parents[2] / "build" / "uv-cache"  # or each run would download anew
# Not taken from the product, which must not be loaded into a process that measures a peer.
OUTSIDE_FOLDERS = {
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
}


def move_to_own_home():
    """Give this process, and all that it starts, an empty home and none of the user's settings.

    It is never undone, so it holds for wider fixtures and for threads that outlive their test.
    """
    _keep_the_registries()
    for name in list(os.environ):
        is_setting = name.startswith("MCP_CRON_") and not name.startswith("MCP_CRON_TEST_")
        if is_setting or name in OUTSIDE_FOLDERS:
            del os.environ[name]
    home = Path(tempfile.mkdtemp(prefix="home-")).resolve()
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ["HOME"] = str(home)
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # or notices would be shown
    if os.name == "nt":
        os.environ["USERPROFILE"] = str(home)
        for name, folder in [("APPDATA", "Roaming"), ("LOCALAPPDATA", "Local")]:
            (home / "AppData" / folder).mkdir(parents=True)
            os.environ[name] = str(home / "AppData" / folder)
        # platformdirs asks Windows itself, unless these are set.
        os.environ["WIN_PD_OVERRIDE_APPDATA"] = os.environ["APPDATA"]
        os.environ["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = os.environ["LOCALAPPDATA"]


def _keep_the_registries():
    """Let npm and uv go on reading where the user gets packages from."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = {
        "NPM_CONFIG_USERCONFIG": Path.home() / ".npmrc",
        "UV_CONFIG_FILE": settings / "uv" / "uv.toml",
    }
    for name, file in files.items():
        if file.exists():
            os.environ.setdefault(name, str(file))
    os.environ.setdefault("UV_CACHE_DIR", str(UV_CACHE))

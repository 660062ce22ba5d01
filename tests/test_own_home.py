"""No test, trial or benchmark has the home of whoever runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from mcp_cron.config import default_path
from mcp_cron.install.files import FOLDER_VARIABLES
from mcp_cron.stores.opening import default_store

pwd = pytest.importorskip("pwd")

PROJECT = Path(__file__).parents[1]
HOME_AT_IMPORT = Path.home()
PRINT_PLACES = """
import os, pathlib, platformdirs as usual
print(pathlib.Path.home(), usual.user_config_dir(), usual.user_data_dir(), usual.user_cache_dir())
print(*os.environ.values())
"""


def test_the_home_is_another_before_any_test_is_imported():
    assert Path(pwd.getpwuid(os.getuid()).pw_dir) != HOME_AT_IMPORT
    assert default_path().is_relative_to(HOME_AT_IMPORT)
    assert Path(default_store()).is_relative_to(HOME_AT_IMPORT)


@pytest.mark.parametrize("package", ["tests.conftest", "benchmarks"])
def test_no_variable_leads_back_to_the_real_home(package, tmp_path):
    names = ["HOME", "XDG_CACHE_HOME", "MCP_CRON_STORE", *FOLDER_VARIABLES]
    env = {"PATH": os.defpath} | dict.fromkeys(names, str(tmp_path))
    command = [sys.executable, "-c", f"import {package}{PRINT_PLACES}"]
    printed = subprocess.check_output(command, cwd=PROJECT, env=env, text=True)
    assert str(tmp_path) not in printed
    assert not Path(printed.split()[0]).exists()  # it goes with its process

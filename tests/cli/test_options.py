"""Values as hosts and shells really pass them."""

import sys
from pathlib import Path

import click
import platformdirs
import pytest

from mcp_cron.cli import main
from mcp_cron.cli.add import add_command
from mcp_cron.cli.serve import serve_command
from mcp_cron.doctor.machine.services import check_other_stores
from mcp_cron.stores.opening import default_store

APP_DATA = "Local/mcp-cron"
PACKAGED = "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Local/mcp-cron"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path.resolve()


def parsed(*arguments):
    return serve_command.make_context("serve", list(arguments)).params


@pytest.mark.parametrize("given", ["${workspaceFolder}", "${workspaceFolder}/app", "/"])
def test_what_a_host_gives_with_no_project_open_is_no_workspace(given, monkeypatch):
    assert parsed("--workspace", given)["workspace"] is None
    monkeypatch.setenv("MCP_CRON_WORKSPACE", given)
    assert parsed()["workspace"] is None


def test_a_tilde_in_a_folder_is_the_home_folder(home):
    options = parsed("--workspace", "~/x", "--watch-root", "~")
    assert (options["workspace"], options["watch_root"]) == (home / "x", (home,))


def test_windows_arguments_are_taken_as_typed(monkeypatch):
    given = {}
    monkeypatch.setattr(add_command, "callback", given.update)
    monkeypatch.setattr(sys, "argv", ["mcp-cron", "add", "Print $PATH", "--watch", "*"])
    monkeypatch.setattr(click.core, "os", type(sys)("os"))
    vars(click.core.os).update(vars(sys.modules["os"]), name="nt")
    with pytest.raises(SystemExit):
        main()
    assert "Print $PATH" in given.values()
    assert "*" in given.values()


@pytest.fixture
def windows_store(home, monkeypatch):
    """Pass for Windows. Gives a function that makes a store in a folder."""
    usual = str(home / APP_DATA)
    monkeypatch.setattr(platformdirs, "user_data_dir", lambda *_, **__: usual)
    monkeypatch.setattr(sys, "platform", "win32")

    def make(folder):
        (home / folder).mkdir(parents=True)
        (home / folder / "state.json").touch()

    return make


@pytest.mark.parametrize("existing", [None, APP_DATA, PACKAGED])
def test_on_windows_a_new_store_is_outside_app_data_and_an_old_one_is_found(
    home, windows_store, existing
):
    if existing:
        windows_store(existing)
    assert Path(default_store()) == home / (existing or ".mcp-cron")
    assert list(check_other_stores(default_store())) == []


def test_on_windows_a_second_store_is_pointed_out(home, windows_store):
    windows_store(APP_DATA)
    windows_store(PACKAGED)
    (found,) = check_other_stores(default_store())
    assert str(home / PACKAGED) in found.text

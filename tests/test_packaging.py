"""The package works outside the checkout, however it got there."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from tests.support.programs import PROJECT, program

PACKAGED = ["mcp_cron", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]
PYPROJECT = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))
FOR_DEVELOPERS = {"test", "test-all", "bench", "fuzz", "lint"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(source):
    run(find_uv_bin(), "build", "--out-dir", "dist", cwd=source)  # through the sdist
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Package"]):
        run(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("delivered", [as_wheel, as_git_url])
def test_an_installed_copy_has_every_file_and_runs_the_demo(tmp_path, delivered):
    (source := tmp_path / "source").mkdir()
    for name in PACKAGED:
        copy = shutil.copytree if (PROJECT / name).is_dir() else shutil.copy
        copy(PROJECT / name, source / name)
    run(find_uv_bin(), "venv", "--python", sys.executable, cwd=tmp_path)
    run(find_uv_bin(), "pip", "install", "--python", ".venv", delivered(source), cwd=tmp_path)

    def files(package):
        found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
        return {path for path in found if "__pycache__" not in path.parts}

    assert files(next(tmp_path.glob(".venv/**/site-packages/mcp_cron"))) == files(
        source / "mcp_cron"
    )
    assert "[Scheduled] " in run(next(tmp_path.glob(".venv/*/mcp-cron*")), "demo", cwd=tmp_path)


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("platform", ["x86_64-apple-darwin", "aarch64-apple-darwin", "windows"])
def test_an_install_needs_no_compiler(tmp_path, platform, python):
    """The versions are chosen first, since `--only-binary` would go back to older ones."""
    resolve = [find_uv_bin(), "pip", "compile", "--python", sys.executable]
    resolve += ["--python-platform", platform, "--python-version", python]
    extras = PYPROJECT["project"]["optional-dependencies"].keys() - FOR_DEVELOPERS
    flags = [f"--extra={name}" for name in extras]
    run(*resolve, PROJECT / "pyproject.toml", *flags, "-o", "chosen.txt", cwd=tmp_path)
    run(*resolve, "chosen.txt", "--only-binary", ":all:", cwd=tmp_path)


def test_the_registry_entry_is_of_this_version():
    entry, project = json.loads((PROJECT / "server.json").read_bytes()), PYPROJECT["project"]
    [package] = entry["packages"]
    assert (package["identifier"], package["version"]) == (project["name"], project["version"])
    assert (entry["description"], entry["version"]) == (project["description"], project["version"])

"""Sorts the tests into a quick tier, which needs only Python, and a slow one.

A test is slow if it uses PostgreSQL, if it is marked `slow`, or if its file starts programs: that
is, if the file or its folder's conftest.py imports `tests.support.programs`, however indirectly.
"""

import ast
from functools import cache
from pathlib import Path

TESTS = Path(__file__).parents[1]
PROGRAMS = TESTS / "support" / "programs.py"
# These start no program but mcp-cron and Python, and give the quick tier some real processes.
QUICK_ANYWAY = [
    TESTS / "cli" / "test_demo.py",
    TESTS / "server" / "test_stdio.py",
    TESTS / "test_end_to_end.py",
    TESTS / "test_manual.py",
]


def pytest_addoption(parser):
    parser.addoption("--tier", choices=["quick", "slow"], help="run one tier of the tests")


def pytest_ignore_collect(collection_path, config):
    """Slow files are not even imported, since their libraries may not be installed."""
    if config.getoption("tier") != "quick" or TESTS not in collection_path.parents:
        return None
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    return all(is_slow_file(path) for path in files if path.suffix == ".py") or None


def pytest_collection_modifyitems(config, items):
    if tier := config.getoption("tier"):
        config.hook.pytest_deselected(items=[item for item in items if tier_of(item) != tier])
        items[:] = [item for item in items if tier_of(item) == tier]


def tier_of(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    slow = (
        is_slow_file(item.path)
        or item.get_closest_marker("slow")
        or "postgres_server" in item.fixturenames
        or "postgres" in parameters
    )
    return "slow" if slow else "quick"


@cache
def is_slow_file(path):
    conftests = [folder / "conftest.py" for folder in path.parents if TESTS in folder.parents]
    return path not in QUICK_ANYWAY and any(map(imports_programs, [path, *conftests]))


@cache
def imports_programs(path):
    if not path.exists():
        return False
    return path == PROGRAMS or any(map(imports_programs, imported_test_modules(path)))


def imported_test_modules(path):
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and f"{node.module}".startswith("tests."):
            for name in [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]:
                yield TESTS.parent.joinpath(*name.split(".")).with_suffix(".py")

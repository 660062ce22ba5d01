"""A real PostgreSQL server of our own, in a temporary folder and on a Unix socket only.

Tests use the fixtures. Scripts write `with PostgresServer() as server: server.new_database()`.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from tests.support.programs import missing

USER = "cron"


def find_programs():
    """The folder of initdb and pg_ctl. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


def sql(url, statement, parameters=None):
    """Run a statement as an operator would, and give its rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


class PostgresServer:
    def __init__(self, *, fsync=True, env=None):
        self._programs = find_programs()
        if not self._programs:
            raise FileNotFoundError("PostgreSQL's initdb is not installed")
        self._fsync = fsync
        self._env = env or {}
        self._numbers = count(1)
        self._owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pg-"))  # a socket's path must be short
        self._data = self.folder / "data"
        if self._owner:
            shutil.chown(self.folder, self._owner)
        try:
            self._run("initdb", "-U", USER, "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
            with (self._data / "postgresql.conf").open("a") as settings:
                settings.write(
                    f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\n"
                    f"fsync = {self._fsync}\n"
                )
            (self._data / "pg_hba.conf").write_text(
                f"local all {USER} trust\nlocal all all scram-sha-256\n"
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.running:
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, "-D", self._data, *arguments],
            user=self._owner,
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C", **self._env},
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")

    @property
    def running(self):
        return (self._data / "postmaster.pid").exists()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log")

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    @contextmanager
    def stopped(self, mode="fast"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def become_standby(self):
        """With no primary to follow, it just answers reads."""
        (self._data / "standby.signal").touch()
        self.restart()

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    @property
    def postmaster(self):
        return psutil.Process(int((self._data / "postmaster.pid").read_text().split()[0]))

    @contextmanager
    def frozen(self):
        """Connections stay open and new ones queue, but nothing is answered."""
        postmaster = self.postmaster
        postmaster.suspend()
        children = postmaster.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in [*children, postmaster]:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def url(self, database="postgres", user=USER):
        return f"postgresql://{user}@/{database}?host={quote(str(self.folder))}&port=5432"

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"cron_{next(self._numbers)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def new_account(self, password):
        """The URL of an empty database, for an owner with a password and no other rights."""
        name = f"user_{next(self._numbers)}"
        sql(self.url(), SQL("CREATE USER {} PASSWORD {}").format(Identifier(name), password))
        sql(self.url(), f"CREATE DATABASE {name} OWNER {name}")
        return self.url(name, f"{name}:{quote(password, safe='')}")


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by the tests of one process, so a test that stops it must start it again."""
    if not find_programs():
        missing("needs PostgreSQL: run .ci/tools")
    with PostgresServer(fsync=False) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    url = postgres_server.new_database()
    yield url
    name = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
    sql(postgres_server.url(), f"DROP DATABASE {name} WITH (FORCE)")

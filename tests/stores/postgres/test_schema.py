from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from mcp_cron.errors import CronError
from mcp_cron.stores.postgres import schema
from tests.support.postgres import sql
from tests.support.tools import ToolCaller
from tests.support.waiting import until

VERSIONS = "SELECT version FROM mcp_cron.migrations ORDER BY version"
NEWEST = schema.VERSION
WAITING = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"


def test_first_starts_at_once_queue_for_the_lock_and_migrate_once(postgres_url, connect):
    stores = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool, psycopg.connect(postgres_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(%s)", [schema.ADVISORY_LOCK])
        starts = [pool.submit(store.summaries) for store in stores]
        until(lambda: holder.execute(WAITING).fetchone() == (4,))
        holder.commit()
        assert [start.result() for start in starts] == [{}] * 4
    assert sql(postgres_url, VERSIONS) == [(number + 1,) for number in range(NEWEST)]


def add_migration(monkeypatch, tmp_path, text):
    (tmp_path / "next.sql").write_text(text)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, tmp_path / "next.sql"])
    monkeypatch.setattr(schema, "VERSION", NEWEST + 1)


def test_an_upgrade_applies_what_is_missing_and_keeps_the_jobs(
    postgres_url, tools, other, monkeypatch, tmp_path
):
    job = tools.cron()
    add_migration(monkeypatch, tmp_path, "CREATE TABLE mcp_cron.next AS SELECT 1")
    assert other.jobs() == [job]
    assert sql(postgres_url, "TABLE mcp_cron.next") == [(1,)]
    assert sql(postgres_url, VERSIONS)[-1] == (NEWEST + 1,)


def test_an_upgrade_that_fails_leaves_nothing_behind(
    postgres_url, tools, other, monkeypatch, tmp_path
):
    job = tools.cron()
    add_migration(monkeypatch, tmp_path, "DELETE FROM mcp_cron.records; SELECT 1 / 0")
    with pytest.raises(CronError, match=r"store_unavailable.*division by zero"):
        other.jobs()
    assert tools.jobs() == [job]
    assert sql(postgres_url, VERSIONS)[-1] == (NEWEST,)


def test_a_newer_schema_stops_running_and_starting_servers_alike(postgres_url, tools, other):
    tools.cron()
    sql(postgres_url, "INSERT INTO mcp_cron.migrations VALUES (%s)", [NEWEST + 1])
    everything = "SELECT to_jsonb(i), record FROM mcp_cron.identities i, mcp_cron.records"
    before = sql(postgres_url, everything)
    tools.jump("1d")
    for server in (tools, other):
        for use in (server.jobs, server.cron, server.store.poll):
            with pytest.raises(CronError, match=r"store_too_new.*Upgrade mcp-cron"):
                use()
    assert sql(postgres_url, everything) == before


def test_a_schema_made_beforehand_needs_no_right_to_create_one(postgres_server, connect):
    url = postgres_server.new_account("pw")
    [(user,)] = sql(url, "SELECT current_user")
    as_admin = postgres_server.url(user)
    sql(as_admin, f"ALTER DATABASE {user} OWNER TO current_user")
    with pytest.raises(CronError, match=r"store_unavailable.*permission denied for database"):
        connect(url).summaries()
    sql(as_admin, f"CREATE SCHEMA mcp_cron AUTHORIZATION {user}")
    assert ToolCaller(connect(url)).cron()


def test_a_database_that_cannot_hold_every_prompt_is_refused(postgres_server, connect):
    url = postgres_server.new_database("TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(CronError, match="encoding must be UTF8"):
        connect(url).summaries()

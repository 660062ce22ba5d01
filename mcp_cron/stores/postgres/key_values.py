"""The PostgreSQL key-value store: a row for each document."""

from psycopg.types.json import Jsonb

from mcp_cron.stores.base import Document
from mcp_cron.stores.postgres.database import Database, is_storable
from mcp_cron.stores.run_log import LAST_CHARACTER

GET = "SELECT document FROM mcp_cron.shelf WHERE kind = %s AND key = %s"
ITEMS = "SELECT key, document FROM mcp_cron.shelf WHERE kind = %s AND key BETWEEN %s AND %s"
PUT = """
    INSERT INTO mcp_cron.shelf VALUES (%s, %s, %s)
    ON CONFLICT (kind, key) DO UPDATE SET document = excluded.document
"""
PUT_UNSYNCED = PUT + "RETURNING set_config('synchronous_commit', 'off', true)"
DELETE = "DELETE FROM mcp_cron.shelf WHERE kind = %s AND key = %s"


class PostgresKeyValues:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: str, key: str) -> Document | None:
        rows = self._database.query(GET, [kind, key]) if is_storable(key) else []
        return rows[0][0] if rows else None

    def items(self, kind: str, prefix: str = "") -> dict[str, Document]:
        return dict(self._database.query(ITEMS, [kind, prefix, prefix + LAST_CHARACTER]))

    def put(self, kind: str, key: str, document: Document, *, synced: bool = True) -> None:
        self._database.query(PUT if synced else PUT_UNSYNCED, [kind, key, Jsonb(document)])

    def delete(self, kind: str, key: str) -> None:
        if is_storable(key):
            self._database.query(DELETE, [kind, key])

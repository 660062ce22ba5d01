"""The PostgreSQL store's run log. `statements.WRITE` adds to it, together with the agenda."""

from collections.abc import Collection, Sequence
from typing import Any

from mcp_cron.stores.postgres import statements
from mcp_cron.stores.postgres.database import Database, is_storable
from mcp_cron.stores.run_log import RunLog


class PostgresLog(RunLog):
    def __init__(self, database: Database) -> None:
        self._database = database
        self.location = f"in {database.location}"

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        if not all(is_storable(value) for value in values if isinstance(value, str)):
            return []
        return self._database.query(statement.replace("?", "%s"), values)

    def delete(self, identity: str, event_ids: Collection[str]) -> None:
        self._database.query(statements.DELETE_RUNS, [identity, [*event_ids]])

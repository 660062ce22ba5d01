"""Reading and writing any number of agendas, in one round trip each way."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from mcp_cron.clock import system_clock
from mcp_cron.core.agenda import Agenda
from mcp_cron.errors import CronError
from mcp_cron.stores.postgres import statements
from mcp_cron.stores.postgres.cache import Cache, Versioned
from mcp_cron.stores.postgres.clock import DatabaseClock
from mcp_cron.stores.postgres.database import Connection
from mcp_cron.stores.postgres.feed import Feed
from mcp_cron.stores.postgres.rows import change_between, decode_agenda, encode_changes
from mcp_cron.stores.postgres.schema import check_version

UNWRITTEN = Versioned(None, Agenda())


class Reading(NamedTuple):
    now: datetime
    versions: dict[str, Versioned]
    unreadable: dict[str, CronError]

    def of(self, identity: str) -> Versioned:
        if identity in self.unreadable:
            raise self.unreadable[identity]
        return self.versions[identity]


class Agendas:
    def __init__(self, location: str, clock: DatabaseClock, feed: Feed) -> None:
        self._location = location
        self._clock = clock
        self._feed = feed
        self._cache = Cache()

    def read(self, connection: Connection, identities: Iterable[str]) -> Reading:
        known = {identity: self._cache.get(identity) or UNWRITTEN for identity in identities}
        wanted = {identity: versioned.revision for identity, versioned in known.items()}
        asked_at = system_clock()
        cursor = connection.execute(statements.READ, [json.dumps(wanted, ensure_ascii=False)])
        found = defaultdict(list)
        for row in cursor.fetchall():
            found[row[0]].append(row)
        [(*_, time, version)] = found.pop(None)
        check_version(version, self._location)

        reading = Reading(self._clock.heard(time, asked_at), {}, {})
        for identity, versioned in known.items():
            rows = found[identity]
            if (revision := rows[0][1] if rows else None) != versioned.revision:
                records = (row[2:5] for row in rows if row[2])
                try:
                    versioned = Versioned(
                        revision, decode_agenda(identity, records, self._location)
                    )
                except CronError as fault:
                    reading.unreadable[identity] = fault
                    continue
                self._cache.put(identity, versioned)
            reading.versions[identity] = versioned
        return reading

    def write(
        self, connection: Connection, reading: Reading, drafts: Mapping[str, Agenda]
    ) -> dict[str, Versioned]:
        """Write each draft whose agenda is still as it was read, and return those."""
        changes = {
            identity: change_between(identity, reading.of(identity), draft)
            for identity, draft in drafts.items()
        }
        accepted = connection.execute(statements.WRITE, [encode_changes([*changes.values()])])
        return {
            identity: Versioned(changes[identity].revision, drafts[identity])
            for (identity,) in accepted.fetchall()
        }

    def committed(self, versions: Mapping[str, Versioned]) -> None:
        for identity, versioned in versions.items():
            self._cache.put(identity, versioned)
            self._feed.note(identity, versioned.revision)

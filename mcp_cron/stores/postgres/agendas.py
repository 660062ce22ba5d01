"""Reading and writing any number of agendas, in one round trip."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.clock import system_clock
from mcp_cron.errors import CronError
from mcp_cron.stores.postgres.database import Connection, DatabaseClock
from mcp_cron.stores.postgres.feed import Feed
from mcp_cron.stores.postgres.rows import (
    Cache,
    Versioned,
    change_between,
    decode_agenda,
    encode_changes,
)
from mcp_cron.stores.postgres.schema import check_version
from mcp_cron.stores.run_log import ON_CONFLICT

# For each identity, a row with its revision and renewals. If the revision is not the known one, a
# row for each record instead, whose text is left out if its stamp is known. With no known stamps,
# not even {}, no records are wanted.
READ = """
    SELECT wanted.identity, identities.revision::text, renewals::text,
        found.kind, found.id, found.stamp, found.record, NULL::timestamptz, NULL::integer
    FROM jsonb_to_recordset(%s::jsonb) AS wanted (identity text, revision uuid, stamps jsonb)
    JOIN mcp_cron.identities USING (identity)
    LEFT JOIN LATERAL (
        SELECT kind, id, coalesce(stamp::text, '') AS stamp,
            CASE WHEN stamps ->> id = coalesce(stamp::text, '') THEN NULL ELSE record::text END
                AS record
        FROM mcp_cron.records
        WHERE identity = wanted.identity AND stamps IS NOT NULL
            AND identities.revision IS DISTINCT FROM wanted.revision
        OFFSET 0
    ) AS found ON true
    UNION ALL
    SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, clock_timestamp(), max(version)
    FROM mcp_cron.migrations
"""
# Applies each change whose base is still what the agenda has, and names those identities.
WRITE = f"""
    WITH change AS MATERIALIZED (
        SELECT identity, base, base_renewals, revision, renewals, change.jobs AS new_jobs, events,
            runs, notices, logged, dropped, summary.*
        FROM jsonb_to_recordset(%s::jsonb) AS change (
            identity text, base uuid, base_renewals jsonb, revision uuid, renewals jsonb,
            summary jsonb, jobs jsonb, events jsonb, runs jsonb, notices jsonb, logged jsonb,
            dropped jsonb
        ), jsonb_to_record(change.summary) AS summary (
            wake_at timestamptz, dated timestamptz, jobs integer, open_events integer,
            watches_files boolean, zone_data text[]
        )
    ), accepted AS (
        INSERT INTO mcp_cron.identities AS stored
        SELECT identity, revision, wake_at, dated, jobs, open_events, watches_files, zone_data,
            renewals
        FROM change
        WHERE base IS NULL
            OR base = (SELECT revision FROM mcp_cron.identities WHERE identity = change.identity)
        ORDER BY identity  -- so that two of these cannot deadlock
        ON CONFLICT (identity) DO UPDATE SET
            revision = excluded.revision, wake_at = excluded.wake_at, dated = excluded.dated,
            jobs = excluded.jobs, open_events = excluded.open_events,
            watches_files = excluded.watches_files, zone_data = excluded.zone_data,
            renewals = excluded.renewals
        WHERE (stored.revision, stored.renewals)
            = (SELECT base, base_renewals FROM change WHERE identity = stored.identity)
        RETURNING identity
    ), applied AS (
        SELECT * FROM change WHERE identity IN (SELECT identity FROM accepted)
    ), written AS (
        INSERT INTO mcp_cron.records
        SELECT identity, kind, record ->> key, record, revision
        FROM applied, LATERAL (
            VALUES ('job', 'id', new_jobs), ('event', 'event_id', events),
                ('run', 'event_id', runs), ('notice', 'id', notices)
        ) AS section (kind, key, records), jsonb_array_elements(records) AS record
        ON CONFLICT (identity, kind, id) DO UPDATE
        SET record = excluded.record, stamp = excluded.stamp
    ), logging AS (
        INSERT INTO mcp_cron.run_log
        SELECT run.* FROM applied, jsonb_populate_recordset(NULL::mcp_cron.run_log, logged) AS run
        {ON_CONFLICT}
    ), deleted AS (
        DELETE FROM mcp_cron.records WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM mcp_cron.records
                WHERE (identity, kind, id) = (applied.identity, gone ->> 0, gone ->> 1)
            ) FROM applied, jsonb_array_elements(dropped) AS gone
        ))
    )
    SELECT identity FROM accepted
"""
# It locks the identity first, as a write does, so that the two cannot deadlock over the totals.
DELETE_RUNS = """
    DELETE FROM mcp_cron.run_log
    WHERE identity = (SELECT identity FROM mcp_cron.identities WHERE identity = %s FOR UPDATE)
        AND event_id = ANY (%s)
    RETURNING event_id
"""
LOCK = "SELECT FROM mcp_cron.identities WHERE identity = %s FOR UPDATE"
# Takes a batch of due agendas by putting off their wake time, which the sweep's write then sets
# right. No lock outlasts the statement, and to lose it in a crash does no harm.
TAKE_DUE = """
    WITH overdue AS (
        SELECT identity, jobs + open_events AS size FROM mcp_cron.identities
        WHERE wake_at <= %(now)s ORDER BY wake_at LIMIT %(agendas)s FOR UPDATE SKIP LOCKED
    ), misdated AS (
        SELECT identity, jobs + open_events AS size FROM mcp_cron.identities
        WHERE dated > %(far_ahead)s ORDER BY dated LIMIT %(agendas)s FOR UPDATE SKIP LOCKED
    ), due AS (
        SELECT identity, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS records_before
        FROM (TABLE overdue UNION ALL TABLE misdated) AS either
    )
    UPDATE mcp_cron.identities SET wake_at = %(until)s, dated = NULL
    WHERE identity = ANY (ARRAY(SELECT identity FROM due WHERE records_before < %(records)s))
        AND (SELECT max(version) FROM mcp_cron.migrations) = %(version)s
    RETURNING identity, jobs + open_events, set_config('synchronous_commit', 'off', true)
"""
PUT_OFF = """
    UPDATE mcp_cron.identities SET wake_at = %(until)s
    WHERE identity = %(identity)s AND wake_at = %(taken_until)s
"""
HORIZON = """
    SELECT min(wake_at), max(dated), clock_timestamp(),
        (SELECT max(version) FROM mcp_cron.migrations)
    FROM mcp_cron.identities
"""
SUMMARIES = """
    SELECT identity, wake_at, dated, jobs, open_events, watches_files, zone_data
    FROM mcp_cron.identities
    WHERE EXISTS (SELECT FROM mcp_cron.records WHERE identity = identities.identity OFFSET 0)
"""
WATCHING_FILES = "SELECT identity FROM mcp_cron.identities WHERE watches_files"
OWNER = "SELECT identity FROM mcp_cron.records WHERE kind = 'job' AND id = %s LIMIT 1"
UNWRITTEN = Versioned.of(None, Agenda(), {})


class Found(NamedTuple):
    """A row of `READ`."""

    revision: str
    renewals: str
    kind: str
    id: str
    stamp: str
    record: str | None


class Reading(NamedTuple):
    """The agendas of one read, those that were unreadable, and the database's time."""

    now: datetime
    versions: dict[str, Versioned]
    unreadable: dict[str, CronError]

    def of(self, identity: str) -> Versioned:
        """One identity's agenda. If it was unreadable, this raises its fault."""
        if identity in self.unreadable:
            raise self.unreadable[identity]
        return self.versions[identity]


class Agendas:
    """Reads and writes agendas through a cache."""

    def __init__(self, location: str, clock: DatabaseClock, feed: Feed) -> None:
        self._location = location
        self._clock = clock
        self._feed = feed
        self._cache = Cache()

    def read(self, connection: Connection, identities: Iterable[str]) -> Reading:
        """Read these agendas, fetching only the records that the cache lacks."""
        known = {identity: self._cache.get(identity) or UNWRITTEN for identity in identities}
        # Most calls find what they know, so its stamps are sent only when they do not.
        found, now = self._fetch(connection, known, stamps=False)
        stale = {
            identity: known[identity]
            for identity, rows in found.items()
            if known[identity].revision not in (None, rows[0].revision)
        }
        if stale:
            changed, now = self._fetch(connection, stale, stamps=True)
            found |= {identity: changed[identity] for identity in stale}

        reading = Reading(now, {}, {})
        for identity, was in known.items():
            try:
                versioned = self._updated(identity, was, found[identity])
            except CronError as fault:
                reading.unreadable[identity] = fault
                continue
            if versioned is not was:
                self._cache.put(identity, versioned)
            reading.versions[identity] = versioned
        return reading

    def _fetch(
        self, connection: Connection, known: Mapping[str, Versioned], *, stamps: bool
    ) -> tuple[defaultdict[str, list[Found]], datetime]:
        wanted = [
            {
                "identity": identity,
                "revision": was.revision,
                "stamps": was.stamps_by_id() if stamps or not was.revision else None,
            }
            for identity, was in known.items()
        ]
        asked_at = system_clock()
        cursor = connection.execute(READ, [json.dumps(wanted, ensure_ascii=False)])
        found = defaultdict(list)
        for identity, *columns, time, version in cursor.fetchall():
            if identity is None:
                check_version(version, self._location)
                now = self._clock.heard(time, asked_at)
            else:
                found[identity].append(Found(*columns))
        return found, now

    def _updated(self, identity: str, was: Versioned, rows: list[Found]) -> Versioned:
        if not rows:
            return UNWRITTEN
        if rows[0].revision != was.revision:
            stamps = {(row.kind, row.id): row.stamp for row in rows if row.kind}
            records = ((row.kind, row.id, row.record) for row in rows if row.kind)
            agenda = decode_agenda(identity, records, was.stored, self._location)
            was = Versioned.of(rows[0].revision, agenda, stamps)
        return was.renewed(json.loads(rows[0].renewals))

    def write(
        self, connection: Connection, reading: Reading, drafts: Mapping[str, Agenda]
    ) -> dict[str, Versioned]:
        """Write each draft whose agenda is still as it was read, and return those."""
        changes = {
            identity: change_between(identity, reading.of(identity), draft)
            for identity, draft in drafts.items()
        }
        encoded = encode_changes([change for change, _ in changes.values()])
        accepted = connection.execute(WRITE, [encoded])
        return {identity: changes[identity][1] for (identity,) in accepted.fetchall()}

    def committed(self, versions: Mapping[str, Versioned]) -> None:
        """Put committed versions in the cache, and tell the feed of them."""
        for identity, versioned in versions.items():
            self._cache.put(identity, versioned)
            self._feed.note(identity, versioned.revision)

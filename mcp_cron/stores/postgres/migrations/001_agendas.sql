CREATE TABLE mcp_cron.migrations (
    version integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- One row an agenda, with its summary. The revision is random, not a count, so that no cached
-- agenda can pass for one in a database restored from a backup.
CREATE TABLE mcp_cron.identities (
    identity text COLLATE "C" PRIMARY KEY,
    revision uuid NOT NULL DEFAULT gen_random_uuid(),
    wake_at timestamptz,
    dated timestamptz,
    jobs integer NOT NULL DEFAULT 0,
    open_events integer NOT NULL DEFAULT 0,
    watches_files boolean NOT NULL DEFAULT false,
    zone_data text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON mcp_cron.identities (wake_at);
CREATE INDEX ON mcp_cron.identities (dated);
CREATE INDEX ON mcp_cron.identities (identity) WHERE watches_files;

CREATE TABLE mcp_cron.records (
    identity text COLLATE "C",
    kind text COLLATE "C" CHECK (kind IN ('job', 'event', 'run')),
    id text COLLATE "C",
    record jsonb NOT NULL,
    PRIMARY KEY (identity, kind, id)
);
CREATE INDEX ON mcp_cron.records (id) WHERE kind = 'job';

CREATE TABLE mcp_cron.shelf (
    kind text COLLATE "C",
    key text COLLATE "C",
    document jsonb NOT NULL CHECK (jsonb_typeof(document) = 'object'),
    PRIMARY KEY (kind, key)
);

CREATE FUNCTION mcp_cron.announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('mcp_cron', NEW.revision || ' ' || NEW.identity);
    RETURN NULL;
END $$;

CREATE TRIGGER announce_new AFTER INSERT ON mcp_cron.identities
    FOR EACH ROW EXECUTE FUNCTION mcp_cron.announce();
CREATE TRIGGER announce_change AFTER UPDATE OF revision ON mcp_cron.identities
    FOR EACH ROW WHEN (OLD.revision <> NEW.revision) EXECUTE FUNCTION mcp_cron.announce();

-- A record edited by hand puts every cache out of date, and the next sweep mends the summary.
CREATE FUNCTION mcp_cron.notice_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO mcp_cron.identities (identity, wake_at)
    SELECT DISTINCT edited, timestamptz 'epoch'
    FROM unnest(ARRAY[OLD.identity, NEW.identity]) AS edited WHERE edited IS NOT NULL
    ON CONFLICT (identity) DO UPDATE SET revision = excluded.revision, wake_at = excluded.wake_at;
    RETURN NULL;
END $$;

CREATE TRIGGER notice_edit AFTER INSERT OR UPDATE OR DELETE ON mcp_cron.records
    FOR EACH ROW WHEN (current_setting('mcp_cron.server', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION mcp_cron.notice_edit();

-- For operators. A record leaves out the fields that have their default, and these views leave
-- out webhook secrets.
CREATE VIEW mcp_cron.jobs AS
SELECT identity, id,
    record ->> 'name' AS name,
    coalesce(record ->> 'kind', 'cron') AS kind,
    coalesce(record ->> 'state', 'active') AS state,
    record ->> 'cron' AS cron,
    record ->> 'every' AS every,
    record ->> 'timezone' AS timezone,
    (record ->> 'next_run_at_utc')::timestamptz AS next_run_at,
    record ->> 'last_status' AS last_status,
    record ->> 'prompt' AS prompt,
    record - 'secret' AS record
FROM mcp_cron.records WHERE kind = 'job';

CREATE VIEW mcp_cron.events AS
SELECT identity, id AS event_id,
    record ->> 'job_id' AS job_id,
    record ->> 'name' AS name,
    (record ->> 'slot_at_utc')::timestamptz AS slot_at,
    (record ->> 'attempt')::integer AS attempt,
    (record ->> 'lease_until_utc')::timestamptz AS lease_until,
    record
FROM mcp_cron.records WHERE kind = 'event';

CREATE VIEW mcp_cron.runs AS
SELECT identity, id AS event_id,
    record ->> 'job_id' AS job_id,
    record ->> 'name' AS name,
    (record ->> 'slot_at_utc')::timestamptz AS slot_at,
    record ->> 'status' AS status,
    record ->> 'reason' AS reason,
    (record ->> 'ended_at_utc')::timestamptz AS ended_at,
    record ->> 'result' AS result,
    record
FROM mcp_cron.records WHERE kind = 'run';

-- No row is rewritten here, so this takes the same time whatever the database holds. The runs of
-- an earlier version count as staged, and go to the log with their identity's next write.

-- The leases that were renewed since the revision, by event id. A renewal announces nothing.
ALTER TABLE mcp_cron.identities ADD renewals jsonb NOT NULL DEFAULT '{}';

-- New whenever the record is, so that a server fetches only the records that it lacks.
ALTER TABLE mcp_cron.records ADD stamp uuid;
CREATE FUNCTION mcp_cron.restamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.stamp = gen_random_uuid();
    RETURN NEW;
END $$;
CREATE TRIGGER restamp BEFORE INSERT OR UPDATE ON mcp_cron.records
    FOR EACH ROW WHEN (
        current_setting('mcp_cron.server', true) IS DISTINCT FROM 'on'  -- edited by hand
        OR NEW.stamp IS NULL  -- by an older server, which read just before this migration
    )
    EXECUTE FUNCTION mcp_cron.restamp();

-- The same tables as in stores/run_log.sql. Times are microseconds since 1970.
CREATE TABLE mcp_cron.run_log (
    identity text COLLATE "C",
    event_id text COLLATE "C",
    job_id text COLLATE "C" NOT NULL,
    folded_name text COLLATE "C",
    status text COLLATE "C" NOT NULL,
    reason text,  -- in words, for the view
    slot_at bigint NOT NULL,
    created_tick bigint NOT NULL,
    ended_at bigint NOT NULL,
    delivery_key text COLLATE "C",
    unread boolean NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    nanodollars bigint NOT NULL,
    record_bytes integer NOT NULL,
    details_bytes integer NOT NULL,
    record text NOT NULL,
    details text,
    PRIMARY KEY (identity, event_id)
);
CREATE INDEX ON mcp_cron.run_log (identity, slot_at, created_tick, event_id);
CREATE INDEX ON mcp_cron.run_log (identity, job_id, slot_at, created_tick, event_id);
CREATE INDEX ON mcp_cron.run_log (identity, status, slot_at, created_tick, event_id);
CREATE INDEX ON mcp_cron.run_log (identity, ended_at, event_id);
CREATE INDEX ON mcp_cron.run_log (identity, folded_name) WHERE folded_name IS NOT NULL;
CREATE INDEX ON mcp_cron.run_log (identity, slot_at, created_tick, event_id) WHERE unread;
CREATE INDEX ON mcp_cron.run_log (identity, job_id, delivery_key) WHERE delivery_key IS NOT NULL;

CREATE TABLE mcp_cron.run_totals (
    identity text COLLATE "C",
    job_id text COLLATE "C",
    status text COLLATE "C",
    runs bigint,
    input_tokens bigint,
    output_tokens bigint,
    nanodollars bigint,
    bytes bigint,
    PRIMARY KEY (identity, job_id, status)
);
CREATE INDEX ON mcp_cron.run_totals (identity) WHERE job_id = '';

-- Once a statement, since to update a row again and again in one transaction is slow.
CREATE FUNCTION mcp_cron.add_to_totals() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    factor integer = TG_ARGV[0];
BEGIN
    INSERT INTO mcp_cron.run_totals AS total
    SELECT identity, job, status, factor * count(*), factor * sum(input_tokens),
        factor * sum(output_tokens), factor * sum(nanodollars),
        factor * sum(record_bytes + details_bytes)
    FROM changed, unnest(ARRAY[job_id, '']) AS job
    GROUP BY identity, job, status
    ON CONFLICT (identity, job_id, status) DO UPDATE SET
        runs = total.runs + excluded.runs,
        input_tokens = total.input_tokens + excluded.input_tokens,
        output_tokens = total.output_tokens + excluded.output_tokens,
        nanodollars = total.nanodollars + excluded.nanodollars,
        bytes = total.bytes + excluded.bytes;
    IF factor < 0 THEN
        DELETE FROM mcp_cron.run_totals
        WHERE runs = 0 AND (identity, job_id) IN (SELECT identity, job_id FROM changed);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER inserted AFTER INSERT ON mcp_cron.run_log REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION mcp_cron.add_to_totals('1');
CREATE TRIGGER deleted AFTER DELETE ON mcp_cron.run_log REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION mcp_cron.add_to_totals('-1');
CREATE TRIGGER updated_from AFTER UPDATE ON mcp_cron.run_log REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION mcp_cron.add_to_totals('-1');
CREATE TRIGGER updated_to AFTER UPDATE ON mcp_cron.run_log REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION mcp_cron.add_to_totals('1');

CREATE OR REPLACE VIEW mcp_cron.events AS
SELECT identity, id AS event_id,
    record ->> 'job_id' AS job_id,
    record ->> 'name' AS name,
    (record ->> 'slot_at_utc')::timestamptz AS slot_at,
    (record ->> 'attempt')::integer AS attempt,
    coalesce(renewals ->> id, record ->> 'lease_until_utc')::timestamptz AS lease_until,
    record
FROM mcp_cron.records LEFT JOIN mcp_cron.identities USING (identity) WHERE kind = 'event';

CREATE OR REPLACE VIEW mcp_cron.runs AS
SELECT identity, event_id,
    record ->> 'job_id' AS job_id,
    record ->> 'name' AS name,
    (record ->> 'slot_at_utc')::timestamptz AS slot_at,
    record ->> 'status' AS status,
    reason,
    (record ->> 'ended_at_utc')::timestamptz AS ended_at,
    coalesce(details::jsonb ->> 'result', record ->> 'result') AS result,
    record
FROM (
    SELECT identity, event_id, reason, record::jsonb, details FROM mcp_cron.run_log
    UNION ALL
    SELECT identity, id, record ->> 'reason', record, NULL FROM mcp_cron.records
    WHERE kind = 'run' AND NOT record ? 'logged'
) AS every_run;

-- A job now has parts. Rows of format 1 are flat.
CREATE OR REPLACE VIEW mcp_cron.jobs AS
SELECT identity, id,
    record ->> 'name' AS name,
    coalesce(schedule ->> 'kind', 'cron') AS kind,
    coalesce(progress ->> 'state', 'active') AS state,
    schedule ->> 'cron' AS cron,
    schedule ->> 'every' AS every,
    schedule ->> 'timezone' AS timezone,
    (progress ->> 'next_run_at_utc')::timestamptz AS next_run_at,
    progress ->> 'last_status' AS last_status,
    coalesce(record -> 'turn', record) ->> 'prompt' AS prompt,
    (record - 'secret') #- '{schedule,secret}' AS record
FROM mcp_cron.records,
    coalesce(record -> 'schedule', record) AS schedule,
    coalesce(record -> 'progress', record) AS progress
WHERE kind = 'job';

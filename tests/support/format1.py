"""A store of format 1, whose few fields are the easiest to write by hand."""

JOB = {
    "id": "0b5e7c1d-52aa-4f0e-8d3b-91c4a6e2f7d8",
    "identity": "default",
    "cron": "0 9 * * *",
    "timezone": "UTC",
    "prompt": "Check the build",
    "recurring": True,
    "durable": True,
    "next_run_at_utc": "2026-06-01T09:00:00Z",
    "last_slot_at_utc": None,
}


def state(*jobs):
    return {"version": 1, "jobs": jobs, "outbox": []}

"""What is kept of a file's job once it has ended or been cancelled, for the next `apply`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from mcp_cron.agenda.records import Job


@dataclass(frozen=True, kw_only=True)
class EndingRecord:
    """The record that outlives a file's job, if that job can end by itself."""

    file: str

    timing: str
    """The file's settings that decide when the job runs and ends."""

    prompt: str | None = None
    """A digest, by which the file is known again when it has been renamed."""

    leader: str | None = None
    """The id of the job that it followed. With another leader, a follower starts again."""

    job_id: str | None = None
    cancelled: bool = False

    not_before: float | None = None
    """Format 2 had this in place of `cancelled`: the job's earliest end, in seconds since 1970."""


EndingRecords = Mapping[str, EndingRecord]
"""One identity's, by `ending_key`."""


def with_cancelled(endings: EndingRecords, job: Job) -> dict[str, EndingRecord]:
    """The records, once this job has been cancelled."""
    file = job.source and job.source.file
    return dict(endings) | {
        key: replace(it, cancelled=True)
        for key, it in endings.items()
        # Another job may have its file by now, so that counts only in a record with no id.
        if (it.job_id == job.id if it.job_id else it.file == file)
    }

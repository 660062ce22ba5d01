"""Reading job files."""

import os
from collections.abc import Iterable
from pathlib import Path

from mcp_cron.agenda.argument_values import name_meant
from mcp_cron.agenda.arguments import UpdateCron
from mcp_cron.errors import CronError
from mcp_cron.install.files import repository_of
from mcp_cron.jobfiles import front_matter
from mcp_cron.jobfiles.definitions import JobFile, fault_at, refusal
from mcp_cron.jobfiles.front_matter import Document, FormatError
from mcp_cron.jobs.requests import ARGUMENTS
from mcp_cron.text import UNPRINTABLE, NotTextError, decode, quoted

SUFFIXES = (".md", ".markdown")
MOST_BYTES = 100_000
KEYS = [*ARGUMENTS, "workspace", "job_id", "paused"]
# What flags of `add`, and other schedulers, call our keys.
OTHER_NAMES = {
    "enabled": "paused",
    "cwd": "workspace",
    "watch": "path",
    "once": "recurring: false",
    "webhook": "source: webhook",
}


def files_in(folder: Path) -> list[Path]:
    """The job files of a folder, in order.

    Subfolders, hidden files such as editors leave, and a README are passed over.
    """
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.is_dir()
        if not file.name.startswith(".") and file.stem.lower() != "readme"
    )


def misnamed_in(folder: Path) -> list[Path]:
    """The files to whose `.md` an editor has added an ending of its own, as Notepad does."""
    endings = tuple(suffix + added for suffix in SUFFIXES for added in (".txt", ".rtf"))
    return sorted(file for file in folder.iterdir() if file.name.lower().endswith(endings))


def read_all(files: Iterable[Path], workspace: str | None) -> list[JobFile]:
    """Read job files, or raise one error that lists the faults of all.

    `workspace` is for a file that names none, and lies in no git repository.
    """
    job_files, faults = [], []
    folders: dict[Path, tuple[Path, str | None]] = {}
    for file in files:
        if file.parent not in folders:
            real = file.parent.resolve()
            folders[file.parent] = real, repository_of(real) or workspace
        folder, default = folders[file.parent]
        try:
            job_files.append(parse(content_of(file), folder / file.name, str(file), default))
        except CronError as error:
            faults.append(error)
    if faults:
        raise refusal(faults)
    return job_files


def content_of(file: Path) -> bytes:
    """The bytes of a job file. One that is unreadable or too large is a `CronError`."""
    if not file.is_file():
        raise CronError("invalid_argument", f"{file}: This is not a file that can be read.")
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise CronError("invalid_argument", f"{file}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        message = f"{file}: The file is over {MOST_BYTES:,} bytes. A prompt has at most 16 KiB."
        raise CronError("invalid_argument", message)
    return content


def parse(content: bytes, file: Path, shown: str, workspace: str | None) -> JobFile:
    """Read one job file. `file` is absolute, and `workspace` is the default."""
    try:
        if UNPRINTABLE.search(str(file)):
            raise FormatError(1, "The file's path holds a control character, or is not UTF-8.")
        document = front_matter.parse(decode(content))
        given = _arguments(document)
        if "workspace" in document.values:
            workspace = _workspace(given.pop("workspace", ""), file, document.lines["workspace"])
    except NotTextError as error:
        message = "This is not UTF-8. Save the file as UTF-8."
        raise fault_at(shown, error.line, CronError("invalid_argument", message)) from None
    except FormatError as error:
        raise fault_at(shown, error.line, CronError("invalid_argument", error.message)) from None
    # An export says with an empty `name` that its job has none.
    if not ("job_id" in given and "name" in document.values):
        given.setdefault("name", file.stem.strip())
    job_id, lines = given.pop("job_id", ""), {"prompt": document.body_line} | document.lines
    try:
        paused = UpdateCron.parse({"job_id": job_id, "paused": given.pop("paused", None)}).paused
    except CronError as error:
        raise fault_at(shown, lines.get("paused") or lines["job_id"], error) from None
    return JobFile(
        file=str(file),
        shown=shown,
        given=given,
        lines=lines,
        workspace=workspace,
        job_id=job_id.lower() or None,
        paused=paused,
    )


def _arguments(document: Document) -> dict[str, str]:
    for key, line in document.lines.items():
        if key not in KEYS:
            meant = OTHER_NAMES.get(key) or name_meant(key, KEYS)
            advice = f"Is it {meant}?" if meant else f"Known: {', '.join(sorted(KEYS))}."
            raise FormatError(line, f"{quoted(key)} is not a setting. {advice}")
        if document.values[key] is None:
            raise FormatError(line, f"{key} takes one value, as text. Put it in 'single quotes'.")
    given = {key: value for key, value in document.values.items() if value}
    if "prompt" in given and document.body:
        raise FormatError(document.lines["prompt"], "The prompt is below the settings already.")
    if not given.setdefault("prompt", document.body):
        raise FormatError(document.body_line - 1, "The prompt is missing. It goes below this line.")
    return given


def _workspace(text: str, file: Path, line: int) -> str | None:
    if UNPRINTABLE.search(text):
        raise FormatError(line, "workspace holds a control character.")
    # Unlike those of pathlib, these two raise nothing for an unknown user or a loop of links.
    folder = Path(os.path.realpath(file.parent / os.path.expanduser(text)))  # noqa: PTH111
    return str(folder) if text and folder != folder.parent else None

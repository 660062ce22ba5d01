"""Jobs' private folders in a backup."""

import os
import shutil
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from mcp_cron.agents.job_folders import job_folder, job_folders
from mcp_cron.stores.files import make_private_folder
from mcp_cron.stores.folder.backup import is_backup

PREFIX = "folders/"


def add_folders(archive: ZipFile, job_ids: Iterable[str], leave_out: Container[Path]) -> list[str]:
    """Add the folders of these jobs, and give a warning for each file that cannot be read."""
    warnings = []
    for folder in sorted(map(job_folder, job_ids)):
        for path in _paths_in(folder):
            name = PREFIX + path.relative_to(job_folders()).as_posix()
            try:
                if path not in leave_out:
                    add_path(archive, path, name)
            except (FileNotFoundError, PermissionError, UnicodeError):
                warnings.append(f"This backup lacks {path}, which could not be read.")
    return warnings


def _paths_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            yield Path(parent, name)


def add_path(archive: ZipFile, path: Path, name: str) -> None:
    """Add a file, an empty folder or a link as it is, unless it is an earlier backup."""
    name.encode()  # an archive cannot hold a name that is not text
    if path.is_symlink():
        link = ZipInfo(name)
        link.external_attr = path.lstat().st_mode << 16
        archive.writestr(link, bytes(path.readlink()))
    elif path.is_dir() or (
        path.is_file() and not (path.suffix == ".zip" and path.stat().st_size and is_backup(path))
    ):
        archive.write(path, name)


def restore_folders(archive: ZipFile) -> list[str]:
    """Put back each folder that is missing or empty here, and say what was done."""
    members: dict[str, list[ZipInfo]] = {}
    for member in archive.infolist():
        parts = PurePosixPath(member.filename).parts
        if member.filename.startswith(PREFIX) and len(parts) > 2:
            members.setdefault(parts[1], []).append(member)
    lines = []
    for job_id, own in members.items():
        folder = job_folder(job_id)
        if any(folder.glob("*")):
            lines.append(f"Left {folder} as it is. The archive has its earlier files.")
            continue
        make_private_folder(folder)
        for member in own:
            try:
                extract(archive, member, folder)
            except OSError as error:  # such as a link, or a name that this system refuses
                lines.append(f"Could not restore {member.filename}: {error.strerror}.")
    return lines


def extract(archive: ZipFile, member: ZipInfo, folder: Path) -> None:
    """Unpack a member into this folder, which stands for the first two parts of its name."""
    path = folder.joinpath(*PurePosixPath(member.filename).parts[2:])
    if not path.resolve().is_relative_to(folder.resolve()):
        raise BadZipFile(f"{member.filename} leads out of its folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = member.external_attr >> 16
    if member.is_dir():
        path.mkdir(exist_ok=True)
    elif stat.S_ISLNK(mode):
        path.symlink_to(os.fsdecode(archive.read(member)))
    else:
        with archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        path.chmod(mode & 0o777)

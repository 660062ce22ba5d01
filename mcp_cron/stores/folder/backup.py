"""A folder store as one zip archive: the snapshot, the run log, and the key-value documents."""

import re
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from mcp_cron.errors import CronError
from mcp_cron.stores import files
from mcp_cron.stores.folder.layout import SNAPSHOT
from mcp_cron.stores.folder.run_log import FileLog
from mcp_cron.stores.folder.store import FolderStore

MEMBER = re.compile(r"state\.json|runs(\.spare)?\.sqlite|[\w-]+/[\w%.~-]+\.json", re.ASCII)
LACKS_RUNS = b"The run log was damaged or lost."  # as an archive's comment


def back_up(
    store: FolderStore, target: Path, add_more: Callable[[ZipFile], list[str]] = lambda _: []
) -> list[str]:
    """Write the archive, and give a warning for what it lacks. A damaged run log is left out.

    Servers wait only while the snapshot is read, however large the log is. `add_more` adds what
    lies outside the store, and gives its own warnings.
    """
    store.summaries()
    if not store.state_file.exists():
        raise CronError("not_found", f"There is nothing to back up in {store.folder}.")
    if target.exists() and not is_backup(target):
        raise CronError("conflict", f"{target} exists and is not a backup. Choose another name.")
    damage = {log.file: fault for log in store.logs.in_use() if (fault := _damage_in(log))}
    warnings = [f"{fault.message} This backup lacks its runs." for fault in damage.values()]
    lacks_runs = bool(damage) or _has_lost_runs(store)
    with (
        _explained(f"Cannot write {target}"),
        files.replacing(target) as temporary,
        ZipFile(temporary, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
        TemporaryDirectory(prefix=".backup.", dir=store.folder) as scratch,
    ):
        copies = _copy_together(store, Path(scratch), without=damage)
        _check(FolderStore(Path(scratch)), store.folder, "Nothing was backed up.")
        for copy in copies:
            archive.write(copy, copy.name)
        for document in store.folder.glob("*/*.json"):
            name = document.relative_to(store.folder).as_posix()
            if MEMBER.fullmatch(name) and (content := files.read_if_there(document)):
                archive.writestr(name, content)
        warnings += add_more(archive)
        if lacks_runs:
            archive.comment = LACKS_RUNS
            warnings += _keep_whole_backup(target, store)
    return warnings


def _damage_in(log: FileLog) -> CronError | None:
    try:
        log.check()
    except CronError as fault:
        return fault if fault.code == "store_unreadable" else None
    return None


def _has_lost_runs(store: FolderStore) -> bool:
    main = store.logs.main
    if not main.is_missing():
        return main.record_of_loss() is not None
    agendas = store.read_many(store.summaries()).values()
    return any(run.logged for agenda in agendas for run in agenda.runs)


def _keep_whole_backup(target: Path, store: FolderStore) -> list[str]:
    """The archive that is about to be replaced may be the only copy of the older runs."""
    if not (target.exists() and target.stat().st_size):
        return []
    with ZipFile(target) as earlier:
        if earlier.comment == LACKS_RUNS:
            return []
    kept = target.with_stem(f"{target.stem}.until-{store.now():%Y%m%dT%H%M%S}")
    shutil.copy(target, kept)
    return [f"The earlier backup has older runs than this one, so it is kept as {kept}."]


def _copy_together(store: FolderStore, scratch: Path, without: Container[Path]) -> list[Path]:
    with ExitStack() as held:
        with store.locked():
            (scratch / store.state_file.name).write_bytes(store.current_snapshot())
            logs = [
                log for log in store.logs.in_use() if not (log.is_missing() or log.file in without)
            ]
            sources = {log.file.name: held.enter_context(log.held_still()) for log in logs}
        for name, source in sources.items():
            with closing(sqlite3.connect(scratch / name)) as copy:
                source.backup(copy)
    return sorted(scratch.iterdir())


def is_backup(file: Path) -> bool:
    """Whether the file is an earlier backup, or empty."""
    try:
        with ZipFile(file) as archive:
            return SNAPSHOT in archive.namelist()
    except BadZipFile:
        return not file.stat().st_size  # as `mktemp` leaves it
    except OSError:
        return False


@contextmanager
def unpacking(store: FolderStore, source: Path) -> Iterator[tuple[ZipFile, FolderStore]]:
    """Open a backup, check all of it, and unpack its store into a temporary folder."""
    with _explained(f"Cannot restore {source}"), ZipFile(source) as archive:
        names = [name for name in archive.namelist() if MEMBER.fullmatch(name)]
        if SNAPSHOT not in names:
            raise BadZipFile("it holds no state.json")
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} is damaged")
        files.make_private_folder(store.folder)
        with TemporaryDirectory(prefix=".restore.", dir=store.folder) as scratch:
            unpacked = FolderStore(Path(scratch))
            for name in names:
                files.make_private_folder((unpacked.folder / name).parent)
                with files.replacing(unpacked.folder / name) as file, file.open("wb") as stream:
                    shutil.copyfileobj(archive.open(name), stream)
            _check(unpacked, source, "Nothing was restored.")
            yield archive, unpacked


def swap_in(store: FolderStore, unpacked: FolderStore) -> Path | None:
    """Put an unpacked backup in the store's place, and say where the replaced files are.

    Documents come back only where the store has none of their kind, so that a token that was
    revoked since stays revoked.
    """
    kept = store.folder / f"replaced.{store.now():%Y%m%dT%H%M%S-%f}"
    logs = (store.logs.main, store.logs.spare)
    log_files = [file for log in logs for file in (log.file, log.journal, log.loss)]
    with store.locked():
        for file in filter(Path.exists, [store.state_file, *log_files]):
            files.make_private_folder(kept)
            if file == store.state_file:  # readers take no lock, so it must never be absent
                files.write_new(kept / file.name, file.read_bytes())
            else:
                files.move_over(file, kept / file.name)
        for file in sorted(unpacked.folder.iterdir()):
            if not (file.is_dir() and (store.folder / file.name).exists()):
                files.move_over(file, store.folder / file.name)
        files.sync_folder(store.folder)
    return kept if kept.exists() else None


def _check(unpacked: FolderStore, source: Path, consequence: str) -> None:
    try:
        unpacked.summaries()
        for log in unpacked.logs.in_use():
            log.check()
    except CronError as error:
        cause = error.message.replace(str(unpacked.folder), str(source)).partition(". It has")[0]
        raise CronError(error.code, f"{cause.rstrip('.')}. {consequence}") from None


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        message = f"{failure}: it is not a whole archive from `mcp-cron backup` ({error})."
        raise CronError("invalid_argument", message) from None
    except OSError as error:
        raise CronError("invalid_argument", f"{failure}: {error.strerror or error}.") from None

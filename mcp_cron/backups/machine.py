"""A backup of all that a user's jobs need: the store, and what lies beside it on the machine."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from time import time_ns
from typing import Any
from zipfile import BadZipFile, ZipFile

from mcp_cron.agenda.kinds.file import FileTrigger
from mcp_cron.agenda.records import Job
from mcp_cron.agents.install import toml
from mcp_cron.backups.job_folders import add_folders, restore_folders
from mcp_cron.backups.paths import Move, Places
from mcp_cron.backups.services import add_services, restore_services
from mcp_cron.backups.worktrees import add_work, restore_work
from mcp_cron.config import ConfigFile, default_path
from mcp_cron.errors import CronError
from mcp_cron.install.files import read_file, write_file
from mcp_cron.install.launch import shell_line
from mcp_cron.permissions.grants import Allowance, visible
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.problems.problem import name_of
from mcp_cron.stores.files import write_whole
from mcp_cron.stores.folder.backup import back_up, swap_in, unpacking
from mcp_cron.stores.folder.store import FolderStore
from mcp_cron.stores.opening import default_store
from mcp_cron.text import decode

PLACES = "places.json"
CONFIG = "config.toml"
GRANTS = "grants"


def places_here() -> Places:
    """This machine's folders."""
    return Places(
        home=str(Path.home()),
        real_home=str(Path.home().resolve()),
        data=str(Path(default_store()).resolve()),
        config=str(default_path().parent),
        separator=os.sep,
    )


def back_up_machine(store: FolderStore, config: Path, target: Path) -> list[str]:
    """Write the archive, and give a warning for what it lacks. It never holds a pairing."""

    def add_the_rest(archive: ZipFile) -> list[str]:
        archive.writestr(PLACES, json.dumps(asdict(places_here())))
        content = read_file(config)
        if content is not None:
            archive.writestr(CONFIG, content)
        agendas = store.read_many(store.summaries()).values()
        job_ids = {job_id for agenda in agendas for job_id in agenda.jobs}
        job_ids |= {it.job_id for agenda in agendas for it in (*agenda.events, *agenda.runs)}
        warnings = add_folders(archive, job_ids, {target, Path(archive.filename or "")})
        add_services(archive, store.folder)
        turns = [it.turn for agenda in agendas for it in (*agenda.jobs.values(), *agenda.events)]
        return warnings + add_work(archive, filter(None, (turn.workspace for turn in turns)))

    return back_up(store, target, add_the_rest)


def restore_machine(store: FolderStore, config: Path, source: Path) -> list[str]:
    """Put a backup back, with its paths moved to this machine's folders. Says what was done.

    Only a person widens what a turn may do. So a configuration or grants that are here already
    stay, and those of the backup are saved beside them.
    """
    suffix = f"restored-{store.now():%Y%m%dT%H%M%S}"
    lines = [f"Put back {source}. Slots since then are overdue, so they may run again."]
    with unpacking(store, source) as (archive, unpacked):
        here = places_here()
        there = _places_in(archive) or here
        move = Move(there, here)
        if move.is_needed:
            _move_store(unpacked, move)
            lines.append(f"Moved the paths under {there.home} to {here.home}.")
        is_new_machine = move.is_needed or not store.state_file.exists()
        if is_new_machine:
            lines += _watch_from_now(unpacked)
        lines += _removed_jobs(store, unpacked)
        lines += _job_warnings(unpacked, move)
        lines += _place_grants(unpacked, store, suffix)
        lines += restore_folders(archive)
        work = store.folder / f"worktrees.{suffix}"
        lines += restore_work(archive, move, work, fetches=is_new_machine)
        saved = _moved_config(archive.read(CONFIG), move) if CONFIG in archive.namelist() else None
        is_set_up = read_file(config) not in (None, saved)
        lines += restore_services(archive, move, store.folder, is_set_up=is_set_up)
        if saved is not None:
            lines += _place_config(saved, config, suffix)
        kept = swap_in(store, unpacked)
    return [*lines, f"What it replaced is kept in {kept}"] if kept else lines


def _places_in(archive: ZipFile) -> Places | None:
    """The folders of the machine that wrote the archive. Version 0.2 did not record them."""
    if PLACES not in archive.namelist():
        return None
    try:
        return Places(**json.loads(archive.read(PLACES)))
    except (ValueError, TypeError) as error:
        raise BadZipFile(f"{PLACES} is damaged") from error


def _move_store(unpacked: FolderStore, move: Move) -> None:
    state = move.record(json.loads(unpacked.current_snapshot()))
    _write_state(unpacked, state)
    for log in unpacked.logs.in_use():
        if not log.is_missing():
            _move_logged_runs(log.file, move)
    for file in unpacked.folder.glob("*/*.json"):
        try:
            document = json.loads(file.read_bytes())
        except ValueError:  # it is restored as it was, and `doctor` names it
            continue
        moved = move.document(document)
        if moved != document:
            write_whole(file, json.dumps(moved).encode())


def _write_state(unpacked: FolderStore, state: dict[str, Any]) -> None:
    write_whole(unpacked.state_file, json.dumps(state).encode())
    with closing(FolderStore(unpacked.folder)) as reopened:  # which checks it, and lays it out
        write_whole(unpacked.state_file, reopened.current_snapshot())


def _move_logged_runs(file: Path, move: Move) -> None:
    """A reply to a run goes on in the workspace that the run's details name."""

    def moved(details: str) -> str:
        before = json.loads(details)
        after = move.record(before)
        return details if after == before else json.dumps(after, ensure_ascii=False)

    with closing(sqlite3.connect(file)) as database, database:
        database.create_function("moved", 1, moved)
        database.execute(
            "UPDATE run_log SET details = moved(details), "
            "details_bytes = length(CAST(moved(details) AS BLOB)) "
            "WHERE CASE WHEN json_valid(details) THEN moved(details) != details END"
        )


def _watch_from_now(unpacked: FolderStore) -> list[str]:
    """Every file that was copied to this machine would otherwise count as changed."""
    state = json.loads(unpacked.current_snapshot())
    watching = {job.id for job in _jobs_in(unpacked) if isinstance(job.schedule, FileTrigger)}
    if not watching:
        return []
    for job in state["jobs"]:
        if job["id"] in watching:
            files = job.setdefault("progress", {}).setdefault("files", {})
            files["reported_microsecond"] = time_ns() // 1000
    _write_state(unpacked, state)
    return ["File triggers take the files as they are now, and fire for later changes."]


def _jobs_in(store: FolderStore) -> list[Job]:
    agendas = store.read_many(store.summaries()).values()
    return [job for agenda in agendas for job in agenda.jobs.values()]


def _removed_jobs(store: FolderStore, unpacked: FolderStore) -> list[str]:
    restored = {job.id for job in _jobs_in(unpacked)}
    with suppress(CronError):  # a damaged store is often the reason for restoring
        removed = (job for job in _jobs_in(store) if job.id not in restored)
        return [f"Removed the job {name_of(job)}, which is not in the backup." for job in removed]
    return []


def _job_warnings(unpacked: FolderStore, move: Move) -> list[str]:
    lines = []
    for job in _jobs_in(unpacked):
        name, workspace = job.name or job.id[:8], job.turn.workspace
        if workspace and not Path(workspace).is_dir():
            lines.append(f"{name} runs in {workspace}, which is not here yet.")
        if move.text(job.prompt) != job.prompt:
            lines.append(f"The prompt of {name} names the old home folder. It was left as it is.")
    return lines


def _place_grants(unpacked: FolderStore, store: FolderStore, suffix: str) -> list[str]:
    grants = LocalRecords(unpacked.folder).grants.all()
    if not (store.folder / GRANTS).exists():
        return [
            f"Restored the grant of {grant.title}: {', '.join(grant.allowance.in_words())}"
            for grant in grants
        ]
    if not grants or grants == LocalRecords(store.folder).grants.all():
        return []
    name = f"{GRANTS}.{suffix}"
    (unpacked.folder / GRANTS).rename(unpacked.folder / name)
    return [f"This machine's grants stay. Those of the backup are saved in {store.folder / name}"]


def _moved_config(content: bytes, move: Move) -> bytes:
    if not move.is_needed:
        return content
    try:
        text = decode(content)
        return toml.rewrite(text, move.document(toml.load(text))).encode()
    except ValueError:  # it had a mistake already
        return move.text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _place_config(content: bytes, path: Path, suffix: str) -> list[str]:
    present = read_file(path)
    if present == content:
        return []
    if present is None:
        write_file(path, content)
        return [f"Restored {path}", *(f"  {line}" for line in _definitions_in(path))]
    beside = path.with_stem(f"{path.stem}.{suffix}")
    write_file(beside, content)
    return [f"{path} stays. That of the backup is saved as {beside}. To use it, move it there."]


def _definitions_in(path: Path) -> list[str]:
    """What a configuration lets jobs run. A channel is only named, as its address is a secret."""
    try:
        config = ConfigFile(path).read()
    except CronError as error:
        return [error.message]
    lines = []
    for name, profile in config.profiles.items():
        words = shell_line([*(profile.command or [profile.agent or ""]), *profile.args])
        allowed = Allowance(profile.rules).in_words() if profile.rules else []
        allows = f", which may use {', '.join(allowed)}" if allowed else ""
        lines.append(f"profile {name}: {visible(words)}{allows}")
    for name, check in config.checks.items():
        lines.append(f"check {name}: {visible(shell_line(check.command))}")
    return [*lines, *(f"channel {name}" for name in config.channels)]

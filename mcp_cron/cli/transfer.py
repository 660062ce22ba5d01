"""`mcp-cron import` and `export`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import click

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import DEFAULT_PROFILE, Capabilities, with_zone
from mcp_cron.agenda.kinds.follower import leader_of
from mcp_cron.agenda.records import Job
from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.grants import offering_to_keep_grants
from mcp_cron.cli.job_text import named, print_jobs, print_secrets, webhooks
from mcp_cron.cli.options import Sectioned, limit_options, timezone_option
from mcp_cron.cli.output import hint, say, show, warn, zone_or_machine
from mcp_cron.errors import CronError
from mcp_cron.importers import formats, native
from mcp_cron.importers.foreign import PAUSED_BY_IMPORT
from mcp_cron.importers.reading import Reading
from mcp_cron.importers.storing import Imported, store_jobs
from mcp_cron.jobfiles import writing
from mcp_cron.jobfiles.applying import check_edits_are_applied, note_exports, warnings_about
from mcp_cron.jobfiles.reading import read_all
from mcp_cron.service.replies import JobView
from mcp_cron.service.views import job_view
from mcp_cron.text import UNPRINTABLE, counted
from mcp_cron.timing.times import floor_second, format_utc
from mcp_cron.timing.zones import zone_named


@click.command("import", cls=Sectioned)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--format",
    "wanted",
    type=click.Choice(get_args(formats.Format), case_sensitive=False),
    help="What the file is.  [default: worked out from its content]",
)
@timezone_option
@click.option(
    "--profile",
    metavar="NAME",
    help="Run another scheduler's jobs under this profile, which stands in for their tool lists.",
)
@click.option("--enable", is_flag=True, help="Start another scheduler's jobs at once.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and write nothing.")
@at_context
@limit_options
@offering_to_keep_grants
def import_command(
    context: Context,
    file: str,
    wanted: formats.Format | None,
    timezone: str | None,
    profile: str | None,
    enable: bool,
    dry_run: bool,
) -> None:
    """Bring in a crontab, another scheduler's jobs, an export or a state.json.

    It reads the files of Claude, Claude Code, Codex, Hermes, nanobot and OpenClaw.
    It is all or nothing, and a repeat brings only what has changed. Another scheduler's jobs arrive
    paused, because it still runs them. With - as FILE, standard input is read.

    \b
    Examples:
      crontab -l | mcp-cron import - --dry-run
      mcp-cron import .claude/scheduled_tasks.json
      mcp-cron import ~/.codex/automations
      mcp-cron import ~/.openclaw/cron/jobs.json --enable
    """
    if timezone:
        zone_named(timezone)
    service, caller = context.service, with_zone(context.caller)
    now, known = floor_second(service.now()), service.diagnoser.known_names(caller)
    reading = Reading(caller, service.limits, now, lambda: zone_or_machine(timezone), known)
    reading.zone_is_given, reading.profile = bool(timezone), _known_profile(profile, known)
    reading.agent = _agent_of(context, reading.profile or DEFAULT_PROFILE)
    found = formats.read_path(file, wanted, reading)
    before = context.agenda().jobs
    imported = store_jobs(service, reading, enable=enable, dry_run=dry_run)
    warnings = _warnings(context, reading, imported)
    for job, _ in imported.updated:
        ended = (service.dry_run() if dry_run else service).end_grant(before.get(job.id, job), job)
        warnings += [f"{named([job])}: {warning}" for warning in ended]

    def print_text() -> None:
        _print_outcome(imported, found, dry_run, format_utc(now))
        if not (reading.jobs or reading.left_out):
            warn("The file holds no jobs.")
        if reading.zone_used:
            source = "as --timezone says" if timezone else "this machine's zone (see --timezone)"
            say(f"Times without a zone were read in {reading.zone_used}, {source}.")
        for place, reason in reading.left_out.items():
            say(f"Left out {place}: {reason}")
        for warning in warnings:
            warn(warning)
        started = [*imported.added, *imported.enabled]
        if not dry_run and (untaken := context.warning_if_untaken(started)):
            warn(untaken)

    show(
        {"format": found, "dry_run": dry_run, **_summary(reading, imported), "warnings": warnings},
        print_text,
    )


def _known_profile(name: str | None, known: Capabilities) -> str | None:
    names = sorted({DEFAULT_PROFILE, *(profile.name for profile in known.profiles)})
    if name and name.lower() not in names:
        raise CronError("invalid_argument", f"--profile takes one of: {', '.join(names)}.")
    return name.lower() if name else None


def _agent_of(context: Context, name: str) -> str | None:
    profile = context.service.diagnoser.own_config()[0].profiles.get(name)
    return profile.agent if profile else None


def _views(jobs: Iterable[Job]) -> list[JobView]:
    return [job_view(job, brief=True) for job in jobs]


def _warnings(context: Context, reading: Reading, imported: Imported) -> list[str]:
    updated = [job for job, _ in imported.updated]
    about = warnings_about(context.service, context.caller, [*imported.added, *updated])
    for job, arguments in imported.differing:
        warning = (
            f"The file has another {', '.join(arguments)}, but the job's own stays. To take the "
            "file's, use `mcp-cron edit`, or cancel it and import again."
        )
        about.setdefault(warning, []).append(job)
    here = {*context.agenda().jobs, *(job.id for job in imported.added)}
    if alone := [job for job in imported.added if (it := leader_of(job)) and it not in here]:
        about["The job that it follows is neither in the file nor here, so it will end."] = alone
    return reading.warnings + [f"{named(jobs)}: {text}" for text, jobs in about.items()]


def _summary(reading: Reading, imported: Imported) -> dict[str, Any]:
    return {
        "timezone": reading.zone_used,
        "jobs": _views(imported.added),
        "already_there": [job.id for job in imported.already_there],
        "updated": [job.id for job, _ in imported.updated],
        "enabled": [job.id for job in imported.enabled],
        "left_out": [f"{place}: {reason}" for place, reason in reading.left_out.items()],
        "webhooks": webhooks(imported.new_secrets),
        "now_utc": format_utc(reading.now),
    }


def _print_outcome(imported: Imported, found: str, dry_run: bool, now: str) -> None:
    views = _views(imported.added)
    if views:
        print_jobs(views, now)
        say()
    import_verb, resume_verb = (
        ("Would import", "Would resume") if dry_run else ("Imported", "Resumed")
    )
    say(f"{import_verb} {counted(len(views), 'job')} ({found} format).")
    for job, settings in imported.updated:
        say(f"{'Would update' if dry_run else 'Updated'} {named([job])}: {', '.join(settings)}.")
    if imported.already_there:
        say(f"Already here: {counted(len(imported.already_there), 'job')}.")
    if imported.enabled:
        say(f"{resume_verb} {counted(len(imported.enabled), 'job')} from an earlier import.")
    if held := sum(job.progress.state_reason == PAUSED_BY_IMPORT for job in imported.added):
        say(
            f"Paused, so that nothing runs twice: {counted(held, 'job')}. Stop the old scheduler, "
            "then repeat this command with --enable, or use `mcp-cron resume JOB`."
        )
    print_secrets([*imported.added, *(job for job, _ in imported.updated)], imported.new_secrets)


@click.command("export", cls=Sectioned)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write a Markdown file for each job there, for `apply`.",
)
@at_context
def export_command(context: Context, folder: Path | None) -> None:
    """Print the jobs as JSON, with every option and state, and no secret. Runs stay behind.

    \b
    Examples:
      mcp-cron export > jobs.json
      mcp-cron export --to jobs
      mcp-cron export | mcp-cron import - --store postgresql://cron@db/cron
    """
    agenda = context.agenda()
    if folder:
        _write_files(context, agenda, folder)
        return
    text = json.dumps(native.export(agenda), indent=2, ensure_ascii=False)
    content = UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], f"{text}\n").encode()
    click.echo(content, nl=False)
    if agenda.events:
        hint(f"Not in the export: {counted(len(agenda.events), 'run')} still waiting or running.")
    if len(content) > formats.MOST_BYTES:
        hint('This export is over 5 MB. Split its "jobs" over several files to import it.')


def _write_files(context: Context, agenda: Agenda, folder: Path) -> None:
    check_edits_are_applied(context.service, context.caller, folder)
    written = writing.export(agenda, folder)
    try:
        note_exports(context.service, context.caller, read_all(written, None))
    except CronError as error:  # jobs can be rescued from a store that cannot be written
        hint(f"Applying these files will undo later edits of their jobs. {error.message}")
    files = [{"job_id": job.id, "file": str(file)} for file, job in written.items()]
    show({"files": files}, f"Wrote {counted(len(written), 'file')} to {folder}.")

"""`mcp-cron apply`."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import Any

import click

from mcp_cron.agenda.records import Job
from mcp_cron.agenda.schedules import describe
from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.grants import offering_to_keep_grants
from mcp_cron.cli.job_text import named, print_secrets, webhooks
from mcp_cron.cli.options import Sectioned, limit_options
from mcp_cron.cli.output import say, show, warn
from mcp_cron.errors import CronError
from mcp_cron.jobfiles.applying import apply, warnings_about
from mcp_cron.jobfiles.reading import files_in, misnamed_in, read_all
from mcp_cron.jobfiles.rules import AppliedFiles
from mcp_cron.text import counted, one_line, quoted


@click.command("apply", cls=Sectioned)
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option("--prune", is_flag=True, help="Cancel the jobs whose file in this folder is gone.")
@click.option("--dry-run", is_flag=True, help="Show the difference, and write nothing.")
@at_context
@limit_options
@offering_to_keep_grants
def apply_command(context: Context, path: Path, prune: bool, dry_run: bool) -> None:
    """Create and update jobs from a Markdown file, or from those of a folder.

    A file has the tools' arguments between two lines of ---, and then the prompt. It is all or
    nothing, and only what has changed in a file since it was last applied is changed in its job.

    \b
    Examples:
      mcp-cron apply jobs/reviews.md
      mcp-cron export --to jobs
      mcp-cron apply jobs --prune --dry-run
    """
    if not path.exists():
        raise CronError("not_found", f"There is no file or folder {quoted(str(path))}.")
    folder = path.resolve() if path.is_dir() else None
    if prune and not folder:
        raise click.UsageError("--prune goes with a folder.")
    service, caller = context.service, context.caller
    files = files_in(path) if folder else [path]
    job_files = read_all(files, caller.workspace)
    before = context.agenda().jobs
    outcome = apply(service, caller, job_files, folder=folder, prune=prune, dry_run=dry_run)

    changed = [*outcome.created, *outcome.updated]
    about = warnings_about(service, caller, changed)
    warnings = [f"{named(jobs)}: {warning}" for warning, jobs in about.items()]
    grants_keeper = service.dry_run() if dry_run else service
    for job in outcome.updated:
        ended = grants_keeper.end_grant(before.get(job.id, job), job)
        warnings += [f"{named([job])}: {warning}" for warning in ended]
    wishing = {it.file for it in job_files if it.given.get("deliver") == "conversation"}
    wished = [job for job in changed if job.source and job.source.file in wishing]
    if unmet := [job for job in wished if not job.turn.conversation_id]:
        warnings.append(f"{named(unmet)}: No conversation made it, so it is deliver=foreground.")
    for file in misnamed_in(path) if folder else []:
        warnings.append(
            f"{file} was not read, because its name ends in {file.suffix}. Save it as plain "
            f"text, named {file.stem}."
        )
    if not files:
        warnings.append(f"{path} holds no .md file. Its subfolders are not read.")
    if not dry_run and (untaken := context.warning_if_untaken(changed)):
        warnings.append(untaken)

    def print_text() -> None:
        say("\n".join(_report(outcome, dry_run)))
        print_secrets(changed, outcome.new_secrets)
        for warning in warnings:
            warn(warning)

    show({**_summary(outcome), "dry_run": dry_run, "warnings": warnings}, print_text)


def _names(jobs: Sequence[Job]) -> list[str]:
    return sorted(job.name or job.id for job in jobs)


def _summary(outcome: AppliedFiles) -> dict[str, Any]:
    ended = sorted(it.name or it.job_id or it.shown for it in outcome.ended)
    return {
        "created": _names(outcome.created),
        "updated": _names(outcome.updated),
        "unchanged": sorted(_names(outcome.unchanged) + ended),
        "removed": _names(outcome.removed),
        "ended": ended,
        "changes": {
            job.name or job.id: {
                name: {"from": old, "to": new}
                for name, (old, new) in outcome.changes[job.id].items()
            }
            for job in outcome.updated
        },
        "webhooks": webhooks(outcome.new_secrets),
    }


def _report(outcome: AppliedFiles, dry_run: bool) -> Iterator[str]:
    for job in outcome.created:
        yield one_line(f"+ {job.name or job.id}: {describe(job)}")
    for job in outcome.updated:
        yield one_line(f"~ {job.name or job.id}")
        yield from (f"    {line}" for line in _changes(outcome.changes[job.id]))
    for job in outcome.removed:
        yield one_line(f"- {job.name or job.id}")
    for job_file in outcome.ended:
        yield one_line(f"{job_file.shown}: its job has ended. A new schedule starts it again.")
    created, updated, removed = map(len, (outcome.created, outcome.updated, outcome.removed))
    verbs = ("Would create", "update", "remove") if dry_run else ("Created", "updated", "removed")
    yield (
        f"{verbs[0]} {counted(created, 'job')}, {verbs[1]} {updated:,}, {verbs[2]} {removed:,}. "
        f"Unchanged: {len(outcome.unchanged) + len(outcome.ended):,}."
    )


def _changes(values: Mapping[str, tuple[Any, Any]]) -> Iterator[str]:
    for name, (old, new) in values.items():
        if name == "prompt":
            yield "prompt:"
            lines = list(unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm=""))
            yield from (f"  {line}" for line in lines[2:] if not line.startswith("@@"))
        else:
            old, new = ("(not set)" if value is None else value for value in (old, new))
            yield one_line(f"{name}: {old} -> {new}")

"""`mcp-cron edit`."""

import shutil
import sys
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import click

from mcp_cron.agenda.arguments import UpdateCron
from mcp_cron.agenda.lookup import find_job
from mcp_cron.agenda.records import Job
from mcp_cron.cli.context import JOB, Context, at_context, complete_job, label
from mcp_cron.cli.grants import offering_to_keep_grants
from mcp_cron.cli.job_flags import as_arguments, flags_given, job_flags, kind_named
from mcp_cron.cli.job_text import print_scheduled
from mcp_cron.cli.options import Sectioned, limit_options, was_typed
from mcp_cron.cli.output import hint, machine_zone_name, say, show, wants_json
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.jobfiles.definitions import JobFile, with_changes
from mcp_cron.jobs.settings import differences
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.jobs.updating import edited
from mcp_cron.service.replies import Scheduled

NEED_A_ZONE = {"cron", "at", "rrule", "starts_at", "expires_at", "skip"}


@click.command("edit", cls=Sectioned, epilog=JOB)
@click.argument("reference", metavar="JOB", shell_complete=complete_job)
@click.option("--prompt", metavar="TEXT", help="A new prompt. With -, it is standard input.")
@job_flags
@click.option("--rotate-secret", is_flag=True, help="Give a webhook a new secret, and show it.")
@click.option(
    "--clear",
    metavar="OPTIONS",
    multiple=True,
    help="Reset these, such as max-runs,skip,memory,workspace.",
)
@at_context
@limit_options
@offering_to_keep_grants
def edit_command(context: Context, reference: str, clear: tuple[str, ...], **flags: Any) -> None:
    """Change a job. It keeps its id, history, memory and pause.

    With no flags, the job opens as a file in $VISUAL or $EDITOR.

    \b
    Examples:
      mcp-cron edit reviews
      mcp-cron edit reviews --cron "0 8 * * 1-5" --model haiku
      mcp-cron edit reviews --workspace ~/code/shop --clear max-runs
    """
    job, given = find_job(context.agenda(), context.job(reference)), flags_given(flags)
    moves = was_typed("workspace")  # MCP_CRON_WORKSPACE is for new jobs
    if given or clear or moves:
        names = " ".join(clear).lower().replace("-", "_").replace(",", " ").split()
        reply = _by_flags(context, job, given, names, moves)
    elif saved := _in_editor(context, job):
        reply = saved
    elif wants_json():
        as_it_is = UpdateCron(job_id=job.id, prompt=job.prompt)
        reply = context.service.dry_run().update(context.caller, as_it_is)
    else:
        say(f"{label(job)} is unchanged.")
        return
    show(reply, lambda: print_scheduled("Updated", reply))


def _by_flags(
    context: Context, job: Job, given: dict[str, Any], clear: list[str], moves: bool
) -> Scheduled:
    for name, value in given.items():
        refuse_if(value == "", f"`{name}` is empty. To reset an option, use --clear.")
    refuse_if(moves and "workspace" in clear, "--workspace is both set and cleared. Choose one.")
    kind = kind_named(given)
    if kind == "cron" and job.kind != "cron" and "cron" not in given:
        raise click.UsageError("--once and --starts-at go with --cron.")
    given = as_arguments(context, given)
    if given.keys() & NEED_A_ZONE and not job.schedule.timezone:
        given.setdefault("timezone", machine_zone_name())
    options = ",".join(name for name in clear if name != "workspace")
    request = UpdateCron.parse(given | {"job_id": job.id, "clear": options})
    unmoved = None if "workspace" in clear else job.turn.workspace
    workspace = context.caller.workspace if moves else unmoved
    change = partial(edited, request, None if kind == job.kind else kind, workspace)
    caller = replace(context.caller, workspace=workspace)
    return context.service.edit(caller, job.id, change, request.at)


def _in_editor(context: Context, job: Job) -> Scheduled | None:
    """Edit the job in the user's editor. It gives None if nothing was changed.

    The file is removed only once what it says is stored.
    """
    from mcp_cron.jobfiles import reading, writing

    file = Path(mkdtemp(prefix="mcp-cron-")) / "job.md"
    file.write_bytes(opened := writing.text_of(job, context.agenda()).encode())

    def parsed(content: bytes) -> JobFile:
        # A relative workspace starts where the person is, not in the temporary folder.
        return reading.parse(content, Path.cwd() / f"{job.id}.md", str(file), None)

    while True:
        try:
            click.edit(filename=str(file))
            reply = _save(context, job.id, parsed(opened), parsed(reading.content_of(file)))
        except (CronError, click.ClickException) as error:
            if file.is_file() and file.read_bytes() == opened:
                shutil.rmtree(file.parent)
                raise
            code = error.code if isinstance(error, CronError) else "invalid_argument"
            kept = f"{error.message}\nNothing was changed. What you typed is kept in {file}."
            if not sys.stdin.isatty():
                raise CronError(code, kept) from None
            hint(kept)
            if not click.confirm("Edit it again?", default=True, err=True):
                sys.exit(1)
        else:
            shutil.rmtree(file.parent)
            return reply


def _save(context: Context, job_id: str, opened: JobFile, saved: JobFile) -> Scheduled | None:
    """Store only what was edited, so that a change made elsewhere meanwhile stays."""
    if saved.name == job_id:  # the file's name, since `name` was removed
        given = {name: text for name, text in saved.given.items() if name != "name"}
        saved = replace(saved, given=given)

    def change(spec: JobSpec, now: datetime) -> JobSpec:
        spec = with_changes(spec, opened.settings, saved, machine_zone_name(), now)
        return spec if saved.paused is None else spec.with_arguments({"paused": saved.paused}, now)

    now = context.service.now()
    present = JobSpec.of(find_job(context.agenda(), job_id), now)
    try:
        wanted = change(present, now)
        if not differences(present, wanted):
            return None
        caller = replace(context.caller, workspace=wanted.turn.workspace)
        return context.service.edit(caller, job_id, change)
    except CronError as error:
        raise saved.located(error) from None

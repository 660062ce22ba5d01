"""`mcp-cron allow`."""

from pathlib import Path

import click

from mcp_cron.cli.answer import RUN, run_id_of
from mcp_cron.cli.context import Context, at_context
from mcp_cron.cli.grants import list_grants, revoke_grant
from mcp_cron.cli.options import Sectioned
from mcp_cron.cli.output import hint, say, show, wants_json, warn
from mcp_cron.cli.run import Errand, run_errand
from mcp_cron.cli.trying import LivePrinter
from mcp_cron.errors import CronError
from mcp_cron.permissions.grants import Allowance, show_call
from mcp_cron.permissions.records import TurnRecord
from mcp_cron.runner.approving import (
    NOT_GRANTED,
    Approvals,
    Approved,
    once_beside,
    proposal_for,
    refuse_inside_a_turn,
)
from mcp_cron.runner.backends.base import Backend
from mcp_cron.runner.profiles import Profiles
from mcp_cron.service.replies import EventView
from mcp_cron.stores.opening import folder_for
from mcp_cron.text import quoted


@click.command("allow", cls=Sectioned, epilog=RUN)
@click.argument("run", required=False)
@click.option(
    "--similar", is_flag=True, help="Grant the job a rule that covers such calls, as `try` does."
)
@click.option(
    "--always", is_flag=True, help="Allow exactly these calls in the job's later runs too."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--list", "listing", is_flag=True, help="Show what is always allowed.")
@click.option("--revoke", metavar="JOB", help="Take back what a job is always allowed.")
@at_context
def allow_command(
    context: Context,
    run: str | None,
    similar: bool,
    always: bool,
    yes: bool,
    listing: bool,
    revoke: str | None,
) -> None:
    """Show what a blocked run was denied, and continue it here with that allowed.

    What is granted to a job holds until its prompt, profile, model, check or workspace changes.

    \b
    Examples:
      mcp-cron allow 3f2a9c1e
      mcp-cron allow 3f2a9c1e --similar
      mcp-cron allow --revoke standup
    """
    refuse_inside_a_turn("allow")
    if [run is not None, listing, revoke is not None].count(True) != 1:
        raise click.UsageError("Give one of RUN, --list and --revoke JOB.")
    if (similar and always) or ((similar or always) and run is None):
        raise click.UsageError("Give at most one of --similar and --always, and with a RUN.")
    if run is not None:
        _allow(context, run_id_of(context, run), similar=similar, always=always, yes=yes)
    elif revoke is not None:
        revoke_grant(context, revoke.strip())
    else:
        list_grants(context)


def _allow(context: Context, run_id: str, *, similar: bool, always: bool, yes: bool) -> None:
    turn = Approvals(folder_for(context.store)).blocked(context.caller.identity, run_id)
    if wants_json() and not yes:
        raise click.UsageError("With --json nothing can be asked, so add --yes.")
    for_good = Allowance(calls=tuple(turn.denied) if always else ())
    if similar:
        for_good = proposal_for(turn)
        if not for_good:
            message = "No rule is proposed for what was denied. Without --similar, allow it once."
            raise CronError("not_allowed", message)
    allowance = once_beside(turn, for_good)
    if not wants_json():
        _show(turn, for_good, allowance)
    if not yes:
        once = "Allow exactly this once?"
        click.confirm("Grant that to this job, and go on?" if for_good else once, abort=True)
    approved = _continue(context.store, turn, for_good)
    rules = for_good.in_words() if approved.granted else []
    # The text was printed while the turn ran.
    show({"allowed": turn.denied, "always": approved.granted, "granted": rules}, lambda: None)


def _show(turn: TurnRecord, for_good: Allowance, allowance: Allowance) -> None:
    say(f"In {turn.folder}, {quoted(turn.title)} was denied:")
    for call in turn.denied:
        say(f"  {show_call(call)}")
    if not for_good:
        return
    say("Its later runs would be allowed:")
    for words in for_good.in_words():
        say(f"  {words}")
    for call in allowance.calls:
        if call not in for_good.calls:
            say(f"This would be allowed only once: {show_call(call)}")
    warning = (Allowance(turn.rules) | for_good).warning()
    if warning:
        warn(warning)


def _continue(store: str, turn: TurnRecord, for_good: Allowance) -> Approved:
    """Run the reply here, under the profile or agent that the blocked turn had."""
    approved: list[Approved] = []

    async def approve(backend: Backend, _profiles: Profiles) -> EventView:
        approved.append(await Approvals(backend.folder).approve(backend.source, turn, for_good))
        if for_good and not approved[0].granted:
            hint(f"Warning: {NOT_GRANTED}")
        return approved[0].event

    options = {
        "store": store,
        "identity": turn.identity,
        "url": turn.url,
        "config": Path(turn.config) if Path(turn.config).exists() else None,
        "profiles": turn.profile,
        "agent": None if turn.profile else turn.agent,
        "words": () if turn.profile else turn.args,
    }
    run_errand([], options, Errand(claim=approve, progress=LivePrinter(wants_json())))
    if not approved:
        raise click.Abort
    return approved[0]

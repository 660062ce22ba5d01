"""Whether the configuration file is sound, and whether each of its profiles could run a turn."""

import os
from collections.abc import Iterator

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import DEFAULT_PROFILE
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.config import Config, ConfigFile, Profile
from mcp_cron.doctor.examination import Machine, command, finding
from mcp_cron.doctor.readiness import check_other_programs, check_readiness, profiles_of
from mcp_cron.notices.channels.apprise import problems_with
from mcp_cron.permissions.grants import Allowance
from mcp_cron.permissions.rules import Rules, allows_anything
from mcp_cron.problems.problem import Problem
from mcp_cron.runner.turns.programs import ACP, agent_of, program_name
from mcp_cron.service.views import job_for_grants
from mcp_cron.text import counted


def diagnose(machine: Machine) -> Iterator[Problem]:
    """Look at what the file defines. A mistake in it is `diagnoses/runner.py`'s to word."""
    file, config = machine.target.config_file, machine.config
    yield from _within_reach(file, machine.situation.agenda)
    if config is None:
        return
    if file.path.exists():
        yield finding(
            "config", "ok", f"{file.path} has {counted(len(config.profiles), 'profile')}."
        )
    services, identity = machine.target.services, machine.target.identity
    service = next((it for it in services if it.launch and it.identity == identity), None)
    for name, profile in profiles_of(config, service.launch if service else None).items():
        faults = [*check_readiness(name, profile, service), *_faults(name, profile)]
        yield from faults or [
            finding("profiles", "ok", f"The profile {name} starts {program_name(profile)}.")
        ]
    if not machine.store_fault:
        yield from _wide_grants(machine, config)
    if service:
        yield from check_other_programs(config, service)
    urls = {url: f"channels.{name}" for name, url in config.channels.items()}
    for problem in problems_with(urls):
        yield finding("config", "warning", problem)


def _faults(name: str, profile: Profile) -> Iterator[Problem]:
    agent = agent_of(profile)
    warning = allows_anything(profile.rules or Rules())
    if warning:
        remedy = f"Unless you mean that, take the command or edits out of profiles.{name}.allow."
        yield finding("profiles", "warning", f"The profile {name}: {warning}", remedy)
    if profile.max_cost_per_day is not None and not (agent and agent.reports_cost):
        reports = "may report" if profile.agent == ACP else "reports"
        message = (
            f"The profile {name} has max_cost_per_day, but {program_name(profile)} {reports} no "
            "cost."
        )
        yield finding("profiles", "warning", message, "Limit it with --max-turns-per-day.")


def _wide_grants(machine: Machine, config: Config) -> Iterator[Problem]:
    """Warn of each grant that allows anything together with its job's profile."""
    for job_id, grant in machine.target.service.grants.items().items():
        job = machine.situation.agenda.jobs.get(job_id)
        if job is None or not grant.holds_for(job_for_grants(job)):
            continue
        profile = config.profiles.get(job.turn.profile or DEFAULT_PROFILE)
        own = Allowance((profile.rules if profile else None) or Rules())
        warning = (own | grant.allowance).warning()
        if warning and not own.warning():  # else the profile has the warning
            revoke = command(machine.target.flags, "allow", "--revoke", job_id[:SHORT_ID])
            message = f"The grant of {grant.title}: {warning}"
            yield finding("profiles", "warning", message, f"Unless you mean that: {revoke}")


def _within_reach(file: ConfigFile, agenda: Agenda) -> Iterator[Problem]:
    if not file.path.exists():
        return
    places = (file.path.parent.resolve(), file.path.resolve())  # it may be a link
    for job in agenda.jobs.values():
        folder = job.turn.workspace
        if folder and any(place.is_relative_to(os.path.realpath(folder)) for place in places):
            message = (
                f"{job.name or job.id} runs in {folder}, which holds {file.path}. "
                "Its turn could edit the file, and so its own permissions."
            )
            yield finding("config", "warning", message, "Give the job another workspace.")

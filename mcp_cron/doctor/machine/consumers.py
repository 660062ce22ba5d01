"""Who is there to take jobs."""

from collections.abc import Iterator

from mcp_cron.doctor.examination import Machine, finding
from mcp_cron.problems.diagnoses.no_consumer import start_a_runner
from mcp_cron.problems.problem import Problem
from mcp_cron.text import counted


def diagnose(machine: Machine) -> Iterator[Problem]:
    """Count them. Once there are jobs, each that nobody would take is a problem of its own."""
    situation = machine.situation
    runners = sum(consumer.caller.runner for consumer in situation.consumers)
    hosts = len(situation.consumers) - runners
    if situation.consumers:
        counts = {"runner": runners, "open agent session": hosts}
        there = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        yield finding("consumers", "ok", f"{there} can take jobs.")
    elif not (situation.agenda.jobs or situation.agenda.events or machine.store_fault):
        remedy = start_a_runner(situation.reader)
        yield finding("consumers", "warning", "No runner is there to take jobs.", remedy)

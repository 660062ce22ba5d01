"""What `doctor` and the tools find wrong, in this process."""

from pathlib import Path

from mcp_cron.config import ConfigFile
from mcp_cron.doctor.examination import Machine, Target, machine_of
from mcp_cron.problems.finding import problems


def problems_of(tools, *codes):
    """Those with these codes, or all."""
    found = problems(tools.service.diagnoser.situation(tools.caller))
    return [problem for problem in found if not codes or problem.code in codes]


def machine(tools) -> Machine:
    """What `doctor` would start from, on a machine with no service or configuration."""
    return machine_of(
        Target(
            service=tools.service,
            store=tools.store,
            address=tools.store.location,
            identity=tools.caller.identity,
            flags=[],
            config_file=ConfigFile(Path("no-such-config.toml")),
            services=[],
            project=None,
        )
    )

"""How long `mcp-cron apply` takes, from the start of its process to the end."""

import json
import subprocess
from time import perf_counter

from benchmarks.gauges import new_folder
from benchmarks.ours import COMMAND


def measure(count):
    """Seconds to create that many jobs from files, and to find them unchanged."""
    folder, store = new_folder(), new_folder()
    for number in range(count):
        settings = f"cron: {number % 60} {number % 24} * * {number % 7}\ntimezone: Europe/Berlin"
        (folder / f"job-{number}.md").write_text(f"---\n{settings}\n---\nCheck item {number}.\n")

    def timed(expected):
        start = perf_counter()
        output = subprocess.check_output([COMMAND, "apply", folder, "--store", store, "--json"])
        seconds = perf_counter() - start
        if len(json.loads(output)[expected]) != count:
            raise RuntimeError(f"not every job was {expected}")
        return seconds

    return timed("created"), timed("unchanged")

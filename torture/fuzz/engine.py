"""One target under atheris: `python -m torture.fuzz.engine TARGET [libFuzzer's arguments]`.

Given the file of an input that failed, it runs that alone.
"""

import sys

import atheris

with atheris.instrument_imports(include=["mcp_cron"]):
    from torture.fuzz.mutation import mutate_snapshot
    from torture.fuzz.targets import TARGETS

target = TARGETS[sys.argv.pop(1)]


def mutate(content, most, seed):
    mutated = mutate_snapshot(content, seed) if target.is_json and seed % 4 else None
    return mutated if mutated and len(mutated) <= most else atheris.Mutate(content, most)


atheris.Setup(sys.argv, target.accepts, custom_mutator=mutate)
atheris.Fuzz()

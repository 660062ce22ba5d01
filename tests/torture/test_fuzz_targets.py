"""The fuzzers' targets, without the engine."""

import pytest

from torture.fuzz.mutation import mutate_snapshot
from torture.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_accepts_its_seeds_and_refuses_nonsense(name):
    target = TARGETS[name]
    assert all(target.accepts(seed.encode()) for seed in target.seeds)
    assert not target.accepts(b"\xff nonsense")


def test_a_snapshot_with_odd_values_is_refused_or_works():
    target = TARGETS["snapshot"]
    snapshots = (mutate_snapshot(target.seeds[0], seed) for seed in range(1000))
    assert set(map(target.accepts, snapshots)) == {True, False}

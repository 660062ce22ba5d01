"""Judges a history by the product's documented promises. It imports nothing of the product."""

from torture.checker.edits import ignored_edits
from torture.checker.facts import Facts, Finding
from torture.checker.holders import double_holders
from torture.checker.runs import record_faults
from torture.checker.slots import doubled_slots, losses
from torture.checker.triggers import trigger_faults

__all__ = ["Facts", "Finding", "check"]
RULES = [losses, doubled_slots, double_holders, trigger_faults, ignored_edits, record_faults]


def check(facts):
    return [*facts.complaints, *(finding for rule in RULES for finding in rule(facts))]

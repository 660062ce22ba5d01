"""Judges a history by the product's documented promises. It imports nothing of the product."""

from torture.checker.facts import Facts, Finding
from torture.checker.holders import double_holders
from torture.checker.slots import doubled_slots, losses

__all__ = ["Facts", "Finding", "check"]


def check(facts):
    return [*facts.complaints, *losses(facts), *doubled_slots(facts), *double_holders(facts)]

"""Micro F1 over (domain, slot, value) triples."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "Slot F1", "no state has a slot"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    slots = sum(len(match.gold) + len(match.predicted) for match in scored.states)
    return 2 * sum(match.agreeing for match in scored.states), slots

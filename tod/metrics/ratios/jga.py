"""Turns whose whole state is right."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "JGA", "no state has a slot"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    return sum(match.correct for match in scored.states), len(scored.states)

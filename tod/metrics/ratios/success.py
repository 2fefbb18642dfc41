"""Dialogues whose offers fit the goal, and whose requests were all answered."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "Success", "the scored dialogues have no goals"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    return (scored.outcome.success, 1) if scored.outcome else (0, 0)

"""Dialogues whose offers all fit the goal."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "Inform", "the scored dialogues have no goals"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    return (scored.outcome.inform, 1) if scored.outcome else (0, 0)

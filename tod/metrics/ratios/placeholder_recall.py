"""A reference's placeholders that the response has too."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "Placeholder recall", "no reference has a placeholder"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    wanted = sum(len(gold.labels) for _, gold in scored.responses)
    return sum(len(ours.labels & gold.labels) for ours, gold in scored.responses), wanted

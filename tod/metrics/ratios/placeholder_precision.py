"""A response's placeholders that its reference has too."""

from tod.metrics.ratios import ScoredDialogue

TITLE, NOTHING = "Placeholder precision", "no response has a placeholder"


def count(scored: ScoredDialogue) -> tuple[int, int]:
    said = sum(len({*ours.labels, *ours.unknown}) for ours, _ in scored.responses)
    return sum(len(ours.labels & gold.labels) for ours, gold in scored.responses), said

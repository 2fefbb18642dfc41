"""Scores from counts per dialogue, and how far chance moves them.

Every score is a function of summed counts, so a resample of the dialogues costs one matrix product.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tod.metrics.bleu import N_COUNTS, bleu_scores

N_TEXT_COUNTS = 3 + N_COUNTS
RESAMPLES = 2000
_BLOCK = 100  # resamples held in memory at once


class Counts(NamedTuple):
    """A dialogue's first columns. Gold, predicted and agreeing placeholders follow, then BLEU's."""

    turns: int = 0
    correct_turns: int = 0
    gold_slots: int = 0
    predicted_slots: int = 0
    agreeing_slots: int = 0
    goals: int = 0
    informed: int = 0
    succeeded: int = 0


def scores(totals: np.ndarray) -> dict[str, np.ndarray]:
    """[samples, columns] -> a percentage for each sample; NaN where there is nothing to divide by."""
    count = Counts(*totals[:, :-N_TEXT_COUNTS].T)
    gold_placeholders, predicted_placeholders, agreeing_placeholders = totals[:, -N_TEXT_COUNTS:-N_COUNTS].T
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = {
            "jga": count.correct_turns / count.turns,
            "slot_f1": 2 * count.agreeing_slots / (count.gold_slots + count.predicted_slots),
            "inform": count.informed / count.goals,
            "success": count.succeeded / count.goals,
            "placeholder_precision": agreeing_placeholders / predicted_placeholders,
            "placeholder_recall": agreeing_placeholders / gold_placeholders,
        }
    result = {name: 100 * np.asarray(ratio) for name, ratio in ratios.items()}
    result["bleu"] = bleu_scores(totals[:, -N_COUNTS:])
    result["combined"] = (result["inform"] + result["success"]) / 2 + result["bleu"]
    return result


def point_scores(counts: np.ndarray) -> dict[str, float]:
    return {name: float(value[0]) for name, value in scores(counts.sum(0, keepdims=True)).items()}


def bootstrap(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Scores of resampled dialogues. The draws depend only on their number, so two systems' are paired."""
    n = len(counts)
    weights = _draws(lambda generator: np.bincount(generator.integers(n, size=n), minlength=n))
    return scores(np.concatenate([block @ counts for block in weights]))


def swapped_differences(first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """Second minus first, after the two trade a random half of their dialogues: what chance alone gives."""
    gap = second - first
    traded = np.concatenate([block @ gap for block in _draws(lambda g: g.integers(2, size=len(gap)))])
    ours, theirs = scores(first.sum(0) + traded), scores(second.sum(0) - traded)
    return {name: theirs[name] - ours[name] for name in ours}


def interval(samples: np.ndarray) -> tuple[float, float]:
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return float(low), float(high)


def _draws(draw: Callable[[np.random.Generator], np.ndarray]) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLES // _BLOCK):
        yield np.array([draw(generator) for _ in range(_BLOCK)], dtype=float)

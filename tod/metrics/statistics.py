"""Scores from counts per dialogue, and how far chance moves them.

Every score is a function of summed counts, so a resample of the dialogues costs one matrix product.
"""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module

import numpy as np

from tod.metrics import ratios
from tod.metrics.bleu import N_COUNTS, bleu_scores

RATIOS = {
    module.name: import_module(f"{ratios.__name__}.{module.name}")
    for module in pkgutil.iter_modules(ratios.__path__)
}
TITLES = (
    dict.fromkeys(("jga", "slot_f1", "inform", "success"), "")  # these lead the tables
    | {"bleu": "BLEU", "combined": "Combined"}
    | {name: ratio.TITLE for name, ratio in RATIOS.items()}
)
RESAMPLES = 2000
_BLOCK = 100  # resamples held in memory at once


def count_rows(dialogues: Sequence[ratios.ScoredDialogue], bleu_counts: np.ndarray) -> np.ndarray:
    """A row for each dialogue: every ratio's part and whole, then BLEU's counts."""
    return np.hstack([*(list(map(ratio.count, dialogues)) for ratio in RATIOS.values()), bleu_counts])


def scores(totals: np.ndarray) -> dict[str, np.ndarray]:
    """[samples, columns] -> a percentage for each sample; NaN where there is nothing to divide by."""
    parts, wholes = totals[:, :-N_COUNTS:2].T, totals[:, 1:-N_COUNTS:2].T
    with np.errstate(divide="ignore", invalid="ignore"):
        result = dict(zip(RATIOS, 100 * (parts / wholes), strict=True))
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

"""Is a difference between two systems more than chance in the test dialogues and in the training seeds?"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from tod.errors import UserError
from tod.metrics.result import Result
from tod.metrics.statistics import RESAMPLES, TITLES, bootstrap, interval, point_scores, swapped_differences


@dataclass
class System:
    """One result, or several that differ only in the training seed."""

    runs: Sequence[Result]

    def __post_init__(self) -> None:
        first = self.runs[0]
        for run in self.runs[1:]:
            for key in (key for key, value in first.settings.items() if run.settings[key] != value):
                raise UserError(
                    f"{first.name} ({key}:{first.settings[key]}) and {run.name} ({key}:{run.settings[key]}) "
                    "differ in more than the seed; compare them as separate systems"
                )

    @property
    def name(self) -> str:
        names = [run.name for run in self.runs]
        shared = os.path.commonprefix(names)  # noqa: RUF071
        return names[0] if len(names) == 1 else f"{shared or names[0]}* ({len(names)} seeds)"

    @property
    def metrics(self) -> list[str]:
        return [metric for metric in TITLES if all(metric in run.scores for run in self.runs)]

    def spread(self, metric: str) -> tuple[float, float]:
        """The mean over seeds and their sample standard deviation, which is 0 for a single run."""
        values = [run.scores[metric] for run in self.runs]
        return fmean(values), stdev(values) if len(values) > 1 else 0.0

    def to_json(self) -> dict[str, Any]:
        spreads = {m: dict(zip(("mean", "sd"), self.spread(m), strict=True)) for m in self.metrics}
        return {"name": self.name, "runs": [run.name for run in self.runs], **spreads}


class Difference(NamedTuple):
    difference: float
    low: float
    high: float
    p: float


@dataclass
class Comparison:
    """`system` minus `baseline`, on the dialogues that both cover with the same turns."""

    baseline: str
    system: str
    n_dialogues: int
    differences: dict[str, Difference]
    notes: list[str]

    def __getitem__(self, metric: str) -> Difference:
        return self.differences[metric]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"differences": {m: found._asdict() for m, found in self.differences.items()}}


def compare(baseline: Result | Sequence[Result], system: Result | Sequence[Result]) -> Comparison:
    """A paired bootstrap interval and a two-sided paired permutation test for each score.

    Give a list of results for a system's seeds. The uncertainty of their mean, Student's t times its standard
    error, is then added to both.
    """
    sides = [System([side] if isinstance(side, Result) else side) for side in (baseline, system)]
    first, second = sides
    settings = [side.runs[0].settings for side in sides]
    unlike = [key for key, value in settings[0].items() if settings[1][key] != value]
    if "corpus" in unlike or "split" in unlike:
        raise UserError(f"{first.name} and {second.name} were scored on different data; rescore them on one")
    rows = [_rows(side.runs[0]) for side in sides]
    shared = [key for key in rows[0] if key in rows[1]]
    if not shared:
        raise UserError(f"{first.name} and {second.name} share no dialogue; score them one at a time")

    picks = [[row[key] for key in shared] for row in rows]
    counts = [[run.counts[pick] for run in side.runs] for side, pick in zip(sides, picks, strict=True)]
    points = [[point_scores(run) for run in side] for side in counts]
    pooled = [np.mean(side, axis=0) for side in counts]
    before, after = map(bootstrap, pooled)
    by_chance, generator = swapped_differences(*pooled), np.random.default_rng(0)
    differences = {}
    for metric in (metric for metric in first.metrics if metric in second.metrics):
        values = [np.array([run[metric] for run in side]) for side in points]
        observed = float(values[1].mean() - values[0].mean())
        if np.isnan(observed):
            continue
        seed_noise = sum(_error_of_mean(side, generator) for side in values)
        as_large = np.sum(~(np.abs(by_chance[metric] + seed_noise) < abs(observed) - 1e-9))
        low, high = interval(after[metric] - before[metric] + seed_noise)
        differences[metric] = Difference(observed, low, high, float(as_large + 1) / (RESAMPLES + 1))

    notes = [f"They differ in {k}: {settings[0][k]} and {settings[1][k]}." for k in unlike if k != "turns"]
    if len(first.runs) == 1 or len(second.runs) == 1:
        notes.append("With one run on a side, the test cannot see how much the training seed moves a score.")
    return Comparison(first.name, second.name, len(shared), differences, notes)


def comparison_json(systems: Sequence[System], comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """The first result's own JSON, so that its keys are always there, and the rest if there are more."""
    results = [run.to_json() for system in systems for run in system.runs]
    several = {
        "results": results,
        "systems": [system.to_json() for system in systems],
        "comparisons": [comparison.to_json() for comparison in comparisons],
    }
    return results[0] | several if len(results) > 1 else results[0]


def _rows(result: Result) -> dict[tuple[str, int], int]:
    return {(scored.dialogue.id, len(scored.predictions)): row for row, scored in enumerate(result.dialogues)}


def _error_of_mean(values: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if len(values) == 1:
        return np.zeros(RESAMPLES)
    return generator.standard_t(len(values) - 1, RESAMPLES) * values.std(ddof=1) / np.sqrt(len(values))

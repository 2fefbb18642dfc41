"""The learning-curve picture in a run's folder."""

from collections.abc import Sequence
from pathlib import Path

from tod.files import staged

_PANELS = {
    "ce": "cross-entropy",
    "kl": "KL between passes",
    "reward": "mean reward",
    "zero_advantage": "turns with zero advantage",
    "eval_jga": "validation JGA",
}


def draw_curves(history: Sequence[dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    curves = {
        title: [(row["step"], row[key]) for row in history if key in row] for key, title in _PANELS.items()
    }
    curves = {title: points for title, points in curves.items() if points}
    if not curves:
        return
    figure = Figure(figsize=(3.6 * len(curves), 3), layout="constrained")
    for axes, (title, points) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "")
        axes.set(title=title, xlabel="step", ylim=(0, None))
    with staged(path) as draft:
        figure.savefig(draft)

"""What the three commands share when they report: intervals, and curves for the terminal or a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tod.files import staged
from tod.policy.network import Array

# Student's t at 97.5%, by degrees of freedom; the series in `mean_interval` takes over from there.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}
_BARS = "▁▂▃▄▅▆▇█"


class Chart(NamedTuple):
    x_label: str
    y_label: str
    curves: Mapping[str, tuple[Sequence[float], Sequence[float]]]


class Report(NamedTuple):
    text: str
    record: dict[str, Any]
    charts: Sequence[Chart]

    def draw(self, path: str | Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5 * len(self.charts), 3.4), layout="constrained")
        for axes, chart in zip(
            figure.subplots(1, len(self.charts), squeeze=False)[0], self.charts, strict=True
        ):
            for label, (x, y) in chart.curves.items():
                axes.plot(x, y, label=label, marker="." if len(x) < 15 else None)
            axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.3)
            axes.legend(frameon=False, fontsize="small")
        with staged(path) as draft:
            figure.savefig(draft, dpi=90)


def mean_interval(values: Sequence[float] | Array) -> list[float] | None:
    """The 95% interval of the mean; None for a single value."""
    if (freedom := len(values) - 1) < 1:
        return None
    t = _T.get(freedom, 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3)
    mean, half = float(np.mean(values)), t * float(np.std(values, ddof=1)) / len(values) ** 0.5
    return [mean - half, mean + half]


def with_margin(mean: float, interval: Sequence[float] | None, digits: int = 2) -> str:
    margin = f" ± {(interval[1] - interval[0]) / 2:.{digits}f}" if interval else ""
    return f"{mean:.{digits}f}{margin}"


def sparkline(shares: Sequence[float], width: int = 20) -> str:
    """A curve between 0 and 1 as a row of bars."""
    picked = np.asarray(shares)[np.linspace(0, len(shares) - 1, min(width, len(shares))).round().astype(int)]
    return "".join(_BARS[level] for level in np.clip(picked * len(_BARS), 0, len(_BARS) - 1).astype(int))

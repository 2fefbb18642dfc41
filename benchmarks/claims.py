"""Test the article's claims: objectives, markers, decoding, α and β. A rerun into the same --out resumes.

With no further flags this is the article's setting. Flags of `tod.train` apply to every run, except where a row
is about that flag.
"""

import argparse
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from sys import stderr
from typing import NamedTuple

from tod import eval as evaluation
from tod import train
from tod.cli import Parser, run, table
from tod.files import read_json, staged, write_json, write_text
from tod.metrics import Evaluator, Result, compare
from tod.metrics.comparison import System

OBJECTIVES: dict[str, dict[str, object]] = {
    "SimpleTOD": {"objective": "ce"},
    "RLTOD": {"objective": "rl", "alpha": 0.4},
    "RDropTOD": {"objective": "rdrop", "beta": 2.0, "dropout": 0.3},
}
SHOWN = ("jga", "bleu", "inform", "success", "combined")


class Row(NamedTuple):
    name: str
    flags: dict[str, object]
    seeds: int = 1
    decoding: str = "beam"


class Claim(NamedTuple):
    title: str
    split: str  # a sweep chooses a setting, so it never sees test
    rows: list[Row]  # the first is the baseline


def claims(seeds: int) -> list[Claim]:
    ce, rl, rdrop = OBJECTIVES.values()
    pairs = [(2.0, 0.3), (2.0, 0.1), (0.5, 0.1)]
    return [
        Claim("Objective", "test", [Row(name, flags, seeds) for name, flags in OBJECTIVES.items()]),
        Claim("Markers", "test", [Row("added", ce, seeds), Row("split", ce | {"markers": "split"})]),
        Claim("Decoding", "test", [Row(way, ce, 1, way) for way in ("beam", "greedy", "sample")]),
        Claim("α", "val", [Row("1 (CE)", ce), *(Row(str(a), rl | {"alpha": a}) for a in (0.7, 0.4))]),
        Claim(
            "β, dropout",
            "val",
            [Row("CE", ce), *(Row(f"{b}, {p}", rdrop | {"beta": b, "dropout": p}) for b, p in pairs)],
        ),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="CORPUS")
    parser.add_argument(
        "--out", required=True, type=Path, help="for the runs, claims.txt, claims.json and claims.png"
    )
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 11), metavar="N", help="default: 3")
    arguments, shared = parser.parse_known_args(argv)
    figures = {claim.title: measure(claim, arguments, shared) for claim in claims(arguments.seeds)}
    text = "\n\n".join(tabulate(title, rows) for title, rows in figures.items())
    write_text(arguments.out / "claims.txt", text + "\n")
    write_json(arguments.out / "claims.json", {"flags": shared, "claims": figures})
    draw(figures, arguments.out / "claims.png")
    print(text)


def measure(claim: Claim, arguments: argparse.Namespace, shared: list[str]) -> list[dict]:
    evaluator, figures = Evaluator(arguments.data, claim.split), []
    baseline: list[Result] = []
    for row in claim.rows:
        results, seconds = [], []
        for seed in range(row.seeds):
            flags = row.flags | {"seed": seed}
            folder = arguments.out / "-".join(f"{key}={value}" for key, value in flags.items())
            predictions = folder / f"predictions-{claim.split}-{row.decoding}.json"
            with redirect_stdout(stderr):
                own = [f"--{key}={value}" for key, value in flags.items()]
                train.main([f"--data={arguments.data}", *shared, *own, f"--output_dir={folder}"])
                if not predictions.is_file():
                    how = [
                        f"--split={claim.split}",
                        f"--decoding={row.decoding}",
                        f"--save-predictions={predictions}",
                    ]
                    evaluation.main([str(folder), f"--data={arguments.data}", *how])
            results.append(evaluator.score(predictions))
            seconds.append(read_json(folder / "train_results.json")["turns_per_second"] ** -1)
        system, baseline = System(results), baseline or results
        scores = {metric: system.spread(metric)[0] for metric in SHOWN if metric in system.metrics}
        gain = None if baseline is results else compare(baseline, results)["jga"]._asdict()
        about = {"name": row.name, "split": claim.split, "seconds_per_turn": median(seconds)}
        figures.append(
            about | scores | {"jga_by_seed": [result["jga"] for result in results], "jga_gain": gain}
        )
    return figures


def tabulate(title: str, rows: list[dict]) -> str:
    shown = [metric for metric in SHOWN if metric in rows[0]]
    lines = [(f"{title} ({rows[0]['split']})", "seeds", *shown, "JGA gain [95%]", "p", "ms/turn")]
    for row in rows:
        scores = (f"{row[metric]:.1f}" for metric in shown)
        gain = row["jga_gain"]
        test = (
            ("{difference:+.1f} [{low:+.1f}, {high:+.1f}]".format(**gain), f"{gain['p']:.3f}")
            if gain
            else ("", "")
        )
        lines.append(
            (
                row["name"],
                str(len(row["jga_by_seed"])),
                *scores,
                *test,
                f"{1000 * row['seconds_per_turn']:.1f}",
            )
        )
    return table(lines)


def draw(figures: dict[str, list[dict]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.9 * len(figures), 3.2), layout="constrained")
    [panels] = figure.subplots(1, len(figures), sharey=True, squeeze=False)
    panels[0].set_ylabel("JGA (dots: seeds; bars: 95% interval\nof the gain over the first)")
    for axes, (title, rows) in zip(panels, figures.items(), strict=True):
        axes.set(title=f"{title} ({rows[0]['split']})", xlim=(-0.5, len(rows) - 0.5))
        axes.set_xticks(range(len(rows)), [row["name"] for row in rows], fontsize=8)
        axes.axhline(rows[0]["jga"], color="0.7", linewidth=1)
        for place, row in enumerate(rows):
            if gain := row["jga_gain"]:
                axes.vlines(place, rows[0]["jga"] + gain["low"], rows[0]["jga"] + gain["high"], color="C1")
            axes.plot([place] * len(row["jga_by_seed"]), row["jga_by_seed"], "o", color="C0", markersize=4)
    with staged(path) as draft:
        figure.savefig(draft, dpi=80)


if __name__ == "__main__":
    run(main)

"""Results as rows of text, for the terminal and the report alike."""

from collections.abc import Sequence
from statistics import fmean

from tod.cli import table
from tod.metrics.comparison import Comparison, System
from tod.metrics.result import Result
from tod.metrics.statistics import TITLES

Rows = list[list[str]]
_DIVERSITY = {
    "distinct_responses": ("Distinct responses, %", ".1f"),
    "distinct_trigrams": ("Distinct trigrams", ",.0f"),
    "mean_length": ("Mean length, tokens", ".1f"),
}


def summarize(systems: Sequence[System], comparisons: Sequence[Comparison] = ()) -> str:
    runs = [run for system in systems for run in system.runs]
    blocks = [table(score_rows(systems)), legend(systems)]
    if len(runs) == 1 and len(runs[0].per_domain) > 1:
        blocks.append(table(domain_rows(runs[0])))
    blocks += ["\n".join([table(difference_rows(one)), *one.notes]) for one in comparisons]
    blocks.append("\n".join(remarks(runs)))
    return "\n\n".join(blocks)


def score_rows(systems: Sequence[System]) -> Rows:
    firsts = [system.runs[0] for system in systems]
    # The gold column describes the scored turns, so it needs them to be the same for all.
    same_turns = len({run.settings["turns"] for run in firsts}) == 1
    ceiling = next((run.ceiling for run in firsts if run.ceiling and same_turns), {})
    references = next((run.reference_diversity for run in firsts if run.diversity and same_turns), {})
    rows = [["", *(system.name for system in systems), "gold ceiling"]]
    for metric, title in TITLES.items():
        gold = f"{ceiling[metric]:.2f}" if metric in ceiling else ""
        rows.append([title, *(_score(system, metric) for system in systems), gold])
        if metric in ("inform", "success") and not same_turns:
            rows.append(["  gold ceiling", *(number(run.ceiling.get(metric)) for run in firsts), ""])
    for key, (title, style) in _DIVERSITY.items():
        if any(run.diversity for run in firsts):
            cells = [[run.diversity[key] for run in system.runs if run.diversity] for system in systems]
            gold = format(references[key], style) if references else ""
            rows.append([title, *(format(fmean(cell), style) if cell else "-" for cell in cells), gold])
    rows.append(["Dialogues, turns", *map(_coverage, firsts), ""])
    rows.append(["Oracles", *(run.settings["oracles"] for run in firsts), ""])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def legend(systems: Sequence[System]) -> str:
    sizes = {len(system.runs) > 1 for system in systems}
    parts = ["[ ]: 95% bootstrap interval over dialogues."] * (False in sizes)
    return " ".join(parts + ["±: standard deviation over seeds."] * (True in sizes))


def domain_rows(result: Result) -> Rows:
    metrics = [metric for metric in ("jga", "slot_f1", "inform", "success") if metric in result.scores]
    rows = [[domain, *(number(found[m]) for m in metrics)] for domain, found in result.per_domain.items()]
    return [["Domain", *(TITLES[metric] for metric in metrics)], *rows]


def difference_rows(comparison: Comparison) -> Rows:
    title = f"{comparison.system} minus {comparison.baseline}"
    rows = [[title, "difference", "95% interval", "p", f"on {comparison.n_dialogues:,} dialogues"]]
    for metric, (difference, low, high, p) in comparison.differences.items():
        verdict = "could be noise" if p >= 0.05 else "higher" if difference > 0 else "lower"
        rows.append([TITLES[metric], f"{difference:+.2f}", f"[{low:+.2f}, {high:+.2f}]", f"{p:.4f}", verdict])
    return rows


def remarks(runs: Sequence[Result]) -> list[str]:
    """Why a score is absent, what was counted as wrong, and the signatures."""
    names_by_line: dict[str, list[str]] = {}
    for run in runs:
        absent: dict[str, list[str]] = {}
        for metric in (metric for metric in TITLES if metric in run.unavailable):
            absent.setdefault(run.unavailable[metric], []).append(TITLES[metric])
        lines = [f"No {', '.join(titles)}: {reason}." for reason, titles in absent.items()]
        for line in [*lines, *run.notes, f"Signature: {run.signature}"]:
            names_by_line.setdefault(line, []).append(run.name)
    ordered = sorted(names_by_line.items(), key=lambda item: item[0].startswith("Signature"))
    return [line if len(names) == len(runs) else f"{', '.join(names)}: {line}" for line, names in ordered]


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _score(system: System, metric: str) -> str:
    if metric not in system.metrics:
        return "-"
    mean, deviation = system.spread(metric)
    if len(system.runs) > 1:
        return f"{mean:.2f} ± {deviation:.2f}"
    low, high = system.runs[0].intervals[metric]
    return f"{mean:.2f} [{low:4.1f}, {high:4.1f}]"


def _coverage(result: Result) -> str:
    mark = "" if result.settings["turns"] == "all" else "PARTIAL "
    return f"{mark}{len(result.dialogues):,}, {result.n_turns:,}"

"""One self-contained HTML page: the scores, where the states go wrong, and every failed dialogue."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from tod.files import write_text
from tod.metrics import summary
from tod.metrics.comparison import System, compare
from tod.metrics.ratios import ScoredDialogue
from tod.metrics.result import Result

_LAST_TURN = 15  # later turns are few, and share one bar
_WORST_SLOTS = 12


def write_report(path: str | Path, *systems: Result | Sequence[Result]) -> None:
    """Each system is a result or a list of its seeds' results. The first is the baseline of the others."""
    from jinja2 import Environment, StrictUndefined

    groups = [System([system] if isinstance(system, Result) else system) for system in systems]
    comparisons = [compare(groups[0].runs, group.runs) for group in groups[1:]]
    runs = [run for group in groups for run in group.runs]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(files("tod.metrics").joinpath("report.html").read_text("utf-8")).render(
        scores=summary.score_rows(groups),
        legend=summary.legend(groups),
        comparisons=[(summary.difference_rows(one), one.notes) for one in comparisons],
        remarks=summary.remarks(runs),
        runs=[_details(run) for run in runs],
    )
    write_text(path, page)


def _details(result: Result) -> dict[str, Any]:
    correct: dict[int, list[bool]] = {}
    errors: dict[tuple[str, str], Counter[str]] = {}
    for scored in result.dialogues:
        for number, match in enumerate(scored.states, 1):
            correct.setdefault(min(number, _LAST_TURN), []).append(match.correct)
            for slot, kind in match.errors().items():
                errors.setdefault(slot, Counter())[kind] += 1
    failed = [(scored, faults) for scored in result.dialogues if (faults := _faults(scored))]
    return {
        "name": result.name,
        "n_dialogues": len(result.dialogues),
        "by_turn": [
            (f"{number}{'+' * (number == _LAST_TURN)}", 100 * sum(turns) / len(turns), len(turns))
            for number, turns in correct.items()
        ],
        "domains": summary.domain_rows(result),
        "slots": sorted(errors.items(), key=lambda item: -item[1].total())[:_WORST_SLOTS],
        "failed": [(scored, faults, _domains(scored)) for scored, faults in failed],
        "domain_names": list(result.per_domain),
    }


def _faults(scored: ScoredDialogue) -> list[str]:
    outcome = scored.outcome
    present = {
        "Inform": outcome and not outcome.inform,
        "Success": outcome and not outcome.success,
        "State": not all(match.correct for match in scored.states),
        "Unparseable": any(turn.unparseable for turn in scored.predictions),
    }
    return [fault for fault, is_present in present.items() if is_present]


def _domains(scored: ScoredDialogue) -> list[str]:
    """The domains in which something went wrong."""
    tasks = scored.outcome.bad_offers | scored.outcome.unanswered if scored.outcome else {}
    return sorted({*tasks, *(domain for match in scored.states for domain, _ in match.errors())})

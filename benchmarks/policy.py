"""How long `search` takes to decide on the generated catalogue, beside a plain pandas filter and count."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tod import cli
from tod.errors import UserError
from tod.files import write_json
from tod.policy.search.catalogue import RULES, SONGS, catalogue
from tod.policy.search.policy import SearchPolicy
from tod.policy.search.simulation import seekers
from tod.policy.search.table import Table

Question = tuple[dict[str, str], frozenset[str]]
Decide = Callable[[Mapping[str, str], Collection[str]], str | None]


def main(argv: Sequence[str] | None = None) -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("--songs", type=int, default=SONGS, help="default: %(default)s")
    parser.add_argument("--targets", type=int, default=200, help="conversations (default: %(default)s)")
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args(argv)
    if arguments.songs < 100 or arguments.targets < 1:
        raise UserError("give at least 100 --songs and 1 of --targets")
    table = catalogue(arguments.songs)
    questions, frame = _questions(table, arguments.targets), _frame(table)
    engines: dict[str, Decide] = {
        "ours": SearchPolicy(table, "fusion", rules=RULES).next_slot,
        "pandas": partial(by_pandas, frame),
        "pandas, categorical": partial(by_pandas, frame.astype("category")),
    }
    # Ours remembers the entropies of constraints that recur. These decisions get no help from that.
    firsts = list(
        {frozenset(known.items()): i for i, (known, _) in reversed(list(enumerate(questions)))}.values()
    )
    counting = [i for i in firsts if len(table.matches(questions[i][0])) > 10]
    subsets = {"all": list(range(len(questions))), "first seen, over 10 rows": counting}
    timed = {name: _milliseconds(decide, questions) for name, decide in engines.items()}
    results = {
        subset: {name: np.percentile(times[places], [50, 95]).tolist() for name, times in timed.items()}
        for subset, places in subsets.items()
    }
    rows: list[list[object]] = [["engine", "decisions", "count", "p50 ms", "p95 ms", "× ours at p95"]]
    for subset, by_engine in results.items():
        for name, (p50, p95) in by_engine.items():
            ratio = p95 / by_engine["ours"][1]
            rows.append([name, subset, len(subsets[subset]), f"{p50:.3f}", f"{p95:.2f}", f"{ratio:.1f}"])
    print(cli.table(rows))
    if arguments.json:
        write_json(arguments.json, {"songs": table.size, "p50_and_p95_milliseconds": results})


def by_pandas(frame: Any, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
    for slot, value in known.items():
        frame = frame[frame[slot] == value]
    if len(frame) <= 10:
        return None
    entropies = {}
    for slot in (slot for slot in frame if slot not in known and slot not in declined):
        counts = frame[slot].value_counts(sort=False).to_numpy()
        shares = counts[counts > 0] / len(frame)
        entropies[slot] = -(shares * np.log2(shares)).sum()
    return max((slot for slot in entropies if entropies[slot]), key=entropies.__getitem__, default=None)


def _frame(table: Table) -> Any:
    """A duet keeps its first singer only, which spares pandas the cells with several values."""
    import pandas

    cells = {}
    for slot, column in table.columns.items():
        firsts = column.codes.take(np.cumsum(column.sizes) - column.sizes, mode="clip")
        cells[slot] = np.array([*column.values, None], object)[np.where(column.sizes > 0, firsts, -1)]
    return pandas.DataFrame(cells)


def _questions(table: Table, targets: int) -> list[Question]:
    """Every decision of some simulated conversations, in order."""
    policy, questions = SearchPolicy(table, "fusion", rules=RULES), list[Question]()
    for user in seekers(table, policy.terminal, targets, "timing", {}):
        questions.append(({slot: user.answers[slot] for slot in user.opening}, frozenset()))
        while slot := policy.next_slot(*questions[-1]):
            known, declined = questions[-1]
            answered = slot in user.answers
            questions.append(
                (known | {slot: user.answers[slot]}, declined) if answered else (known, declined | {slot})
            )
    return questions


def _milliseconds(decide: Decide, questions: Sequence[Question]) -> np.ndarray:
    stamps = [time.perf_counter()]
    for question in questions:
        decide(*question)
        stamps.append(time.perf_counter())
    return np.diff(stamps) * 1000


if __name__ == "__main__":
    cli.run(main)

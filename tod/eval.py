"""Score checkpoints, predictions files or the gold responses, and compare them."""

import argparse
import logging
import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tod.cli import Parser, run, uncollected
from tod.decoding.options import DecodingOptions
from tod.errors import UserError
from tod.files import keeping_earlier, write_json
from tod.options import add_options, values_for

if TYPE_CHECKING:
    from tod.metrics import Evaluator, Result

log = logging.getLogger(__name__)


class Source(NamedTuple):
    name: str
    is_file: bool


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    groups = _groups(arguments)
    sources = [source for group in groups for source in group]
    options = DecodingOptions(**values_for(DecodingOptions, arguments))
    _check(arguments, sources, options)
    with uncollected() if all(source.is_file for source in sources) else nullcontext():
        _evaluate(groups, options, arguments)


def _evaluate(groups: list[list[Source]], options: DecodingOptions, arguments: argparse.Namespace) -> None:
    from tod.metrics import Evaluator

    evaluator = Evaluator(arguments.data, arguments.split, arguments.limit)
    results: dict[Source, Result | None] = {}
    sources = (source for group in groups for source in group)
    for source in sorted(sources, key=lambda one: not one.is_file):  # a bad file stops it before any decoding
        if source.is_file:
            results[source] = evaluator.score(source.name, partial=arguments.partial, **_oracles(arguments))
        else:
            results[source] = _score_checkpoint(source.name, evaluator, options, arguments)
    if all(results.values()):  # under `accelerate launch`, only on the main process
        systems = [[result for source in group if (result := results[source])] for group in groups]
        _publish(systems + ([[evaluator.gold()]] if arguments.gold else []), arguments)


def _parser() -> Parser:
    parser = Parser(prog="python -m tod.eval", description=f"{__doc__} The first system is the baseline.")
    add = parser.add_argument
    add("runs", nargs="*", metavar="RUN", help="a checkpoint's folder or Hub id")
    add(
        "--predictions", nargs="+", action="extend", default=[], metavar="FILE", help="in the standard format"
    )
    seeds = "runs or files that differ only in the seed, as one system; give it once for each system"
    add("--seeds", nargs="+", action="append", default=[], metavar="RUN", help=seeds)
    add("--gold", action="store_true", help="score the corpus's own states and responses")
    add("--data", required=True, metavar="CORPUS", help="the corpus folder")
    add("--split", default="test", choices=("train", "val", "test"), help="default: test")

    add = parser.add_argument_group("output").add_argument
    add("--json", type=Path, metavar="FILE", help="write every figure as JSON")
    add("--html", "--report", type=Path, metavar="FILE", help="write a report with the failed dialogues")
    saved = "where a checkpoint's predictions go (default: RUN/predictions-SPLIT.json)"
    add("--save-predictions", type=Path, metavar="FILE", help=saved)

    add = parser.add_argument_group("easier conditions, shown in the table and the signature").add_argument
    add("--partial", action="store_true", help="allow missing dialogues and final turns")
    add("--limit", type=int, metavar="N", help="score only the first N dialogues")
    add("--oracle-states", action="store_true", help="put gold states in place of predicted ones")
    add("--oracle-acts", action="store_true", help="respond from gold acts; for a file, say that it did")
    add_options(parser.add_argument_group("decoding"), DecodingOptions)
    return parser


def _groups(arguments: argparse.Namespace) -> list[list[Source]]:
    def guess(name: str) -> Source:
        return Source(name, Path(name).is_file() or name.lower().endswith((".json", ".zip")))

    return [
        *([guess(name)] for name in arguments.runs),
        *([Source(name, is_file=True)] for name in arguments.predictions),
        *([guess(name) for name in names] for names in arguments.seeds),
    ]


def _check(arguments: argparse.Namespace, sources: list[Source], options: DecodingOptions) -> None:
    checkpoints = [source for source in sources if not source.is_file]
    if not sources and not arguments.gold:
        raise UserError("nothing to score: give a checkpoint, --predictions FILE or --gold")
    if arguments.save_predictions and len(checkpoints) != 1:
        raise UserError("--save-predictions needs exactly one checkpoint")
    if not checkpoints and options != DecodingOptions():
        raise UserError("decoding flags apply only to a checkpoint; leave them out")
    taken: set[Path] = set()
    for source in sources:
        if Path(source.name).resolve() in taken:
            raise UserError(f"{source.name} is given twice; name each run or file once")
        taken.add(Path(source.name).resolve())
    corpus = Path(arguments.data).resolve()
    taken.update(corpus.glob("*.jsonl"), corpus.glob("db/*"), [corpus / "schema.json"])
    for path in filter(None, (arguments.json, arguments.html, arguments.save_predictions)):
        if path.is_dir() or path.resolve() in taken or path.resolve().parent == corpus / "db":
            raise UserError(f"{path} is a folder, an input or another output; name a new file")
        taken.add(path.resolve())


def _oracles(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"oracle_states": arguments.oracle_states, "oracle_acts": arguments.oracle_acts}


def _score_checkpoint(
    name: str, evaluator: "Evaluator", options: DecodingOptions, arguments: argparse.Namespace
) -> "Result | None":
    with uncollected():
        from tod.decoding.evaluation import predict_split
        from tod.model.kernels import tune_process
    from tod.metrics.predictions import write_predictions

    tune_process()
    corpus, split, oracles = evaluator.corpus, evaluator.split, _oracles(arguments)
    decoded = predict_split(name, corpus, split, evaluator.dialogues, options, **oracles)
    if decoded is None:
        return None
    predictions, origin = decoded
    easier = [key.replace("_", "-") for key, is_on in oracles.items() if is_on]
    easier += [f"first-{arguments.limit}"] * evaluator.is_limited
    file_name, is_local = "-".join(["predictions", split, *easier]) + ".json", Path(name).is_dir()
    default = Path(name, file_name) if is_local else Path(re.sub(r"\W+", "-", name) + f"-{file_name}")
    path = arguments.save_predictions or default
    result = evaluator.score(predictions, name=name, origin=origin)
    try:
        with keeping_earlier(default):
            write_predictions(path, predictions, corpus.schema, origin)
        log.info("wrote %s", path)
        if is_local and not easier:
            with keeping_earlier(scores := Path(name, f"scores-{split}.json")):
                write_json(scores, result.to_json())
    except OSError as error:  # a read-only checkpoint still gets its scores
        log.warning("not saved: %s. Use --save-predictions and --json to write elsewhere", error)
    return result


def _publish(groups: "list[list[Result]]", arguments: argparse.Namespace) -> None:
    from tod.metrics import compare, write_report
    from tod.metrics.comparison import System, comparison_json
    from tod.metrics.summary import summarize

    systems = [System(runs) for runs in groups]
    comparisons = [compare(groups[0], runs) for runs in groups[1:]]
    print(summarize(systems, comparisons), flush=True)
    if arguments.json:
        write_json(arguments.json, comparison_json(systems, comparisons))
    if arguments.html:
        write_report(arguments.html, *groups)
        log.info("wrote %s", arguments.html)


if __name__ == "__main__":
    run(main)

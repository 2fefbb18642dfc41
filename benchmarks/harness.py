"""Runs each engine in a process of its own, one after the other, and reports them side by side."""

import argparse
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.memory import peak_memory
from benchmarks.workload import Workload, prepare
from tod.cli import Parser, table
from tod.corpus import Corpus
from tod.errors import UserError
from tod.files import write_json

logger = logging.getLogger("tod.benchmarks")


def parser_for(description: str | None, engines: Sequence[str], on_request: Sequence[str] = ()) -> Parser:
    parser = Parser(description=description)
    add = parser.add_argument
    add("--data", required=True, metavar="CORPUS")
    add("--model", default="scratch:base", help="default: %(default)s")
    add("--dialogues", type=int, default=4, help="drawn at random from train (default: %(default)s)")
    add("--join", type=int, default=1, metavar="N", help="make each one of N dialogues: very long histories")
    add("--seed", type=int, default=0, help="of the draw")
    add("--repeats", type=int, default=3, help="default: %(default)s")
    add(
        "--engines",
        nargs="+",
        choices=[*engines, *on_request],
        default=engines,
        help=f"default: {' '.join(engines)}",
    )
    add("--json", type=Path, metavar="FILE")
    return parser


def compare(task: str, arguments: argparse.Namespace, needed_products: Callable[[Workload], float]) -> None:
    """`needed_products` counts the multiplications by weights that one pass cannot do without."""
    if min(arguments.dialogues, arguments.join, arguments.repeats) < 1:
        raise UserError("--dialogues, --join and --repeats must be at least 1")
    Corpus(arguments.data)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    engines = {}
    with TemporaryDirectory() as folder:
        work = isolated(prepare, arguments, Path(folder) / "model")
        rates = isolated(_matrix_rates, work)
        for name in arguments.engines:
            if name not in ("ours", "textbook") and not find_spec(name):
                logger.info("%s is left out: pip install %s", name, name)
                continue
            logger.info("timing %s on %d turns", name, len(work.examples))
            seconds, peak = isolated(_measure, name, task, work)
            precision = "bfloat16" if work.bf16 and name != "textbook" else "float32"
            engines[name] = {
                "precision": precision,
                "seconds_per_turn": sorted(each / len(work.examples) for each in seconds),
                "peak_memory_mb": peak >> 20,
                "share_of_matrix_rate": 2 * needed_products(work) / median(seconds) / rates[precision],
            }
    middles = {name: median(engine["seconds_per_turn"]) for name, engine in engines.items()}
    rows = [("engine", "precision", "s/turn", "least", "most", "× ours", "peak MB", "of matrix rate")]
    for name, engine in engines.items():
        times = (
            f"{each:.4f}" for each in (middles[name], *(f(engine["seconds_per_turn"]) for f in (min, max)))
        )
        ratio = f"{middles[name] / middles['ours']:.1f}" if "ours" in middles else ""
        share = f"{engine['share_of_matrix_rate']:.0%}"
        rows.append((name, engine["precision"], *times, ratio, engine["peak_memory_mb"], share))  # type: ignore[arg-type]
    print(table(rows))
    measured = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {precision}" for precision, rate in rates.items())
    print(f"{arguments.model} on {work.device}, {len(work.examples)} turns. Matrix rate: {measured}.")
    if arguments.json:
        about = {"model": arguments.model, "device": work.device, "turns": len(work.examples)}
        write_json(
            arguments.json, {"seconds_per_turn": middles, "engines": engines, "matrix_rate": rates} | about
        )


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, so that no engine inherits another's memory, threads or allocator settings."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measure(name: str, task: str, work: Workload) -> tuple[list[float], int]:
    os.dup2(2, 1)  # peers print their logs, and standard output is for the results
    seconds = getattr(import_module(f"benchmarks.engines.{name}"), task)(work)
    return seconds, peak_memory()


def _matrix_rates(work: Workload) -> dict[str, float]:
    """Operations a second in a large product, at best."""
    import torch

    from tod.model.kernels import tune_process
    from tod.model.products import packed_weights, use_onednn

    def rate(precision: str) -> float:
        size = 8192 if work.device == "cuda" else 2048
        layer = torch.nn.Linear(size, size, device=work.device, dtype=getattr(torch, precision))
        rows = torch.randn_like(layer.weight)
        use_onednn(layer)
        with torch.no_grad(), packed_weights(layer):
            return 2 * size**3 / min(replace(work, repeats=10).timed(lambda: layer(rows)))

    tune_process()
    return {precision: rate(precision) for precision in ("float32", "bfloat16")[: 1 + work.bf16]}

"""Evaluation speed with beams of 3, in float32: ours, `generate` a turn at a time and in batches, and CTranslate2.

Random weights never stop by themselves, so every engine writes as many tokens as the gold turn has.
"""

from collections.abc import Sequence

from benchmarks.harness import compare, parser_for
from benchmarks.workload import BEAMS, Workload
from tod.cli import run


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, ("ours", "textbook", "ctranslate2"), on_request=["transformers"])
    compare("decode", parser.parse_args(argv), needed_products)


def needed_products(work: Workload) -> float:
    layers, head = work.weights
    written = sum(len(example.state) + len(example.reply) for example in work.examples)
    return sum(len(tree.trunk) for tree in work.trees) * layers + written * BEAMS * (layers + head)


if __name__ == "__main__":
    run(main)

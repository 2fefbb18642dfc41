"""Training speed, optimiser included: ours, the textbook loop, and TRL's SFTTrainer for cross-entropy."""

from collections.abc import Sequence

from benchmarks.harness import compare, parser_for
from benchmarks.workload import SAMPLES, Workload
from tod.cli import run
from tod.training.arguments import Settings


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, ("ours", "textbook", "trl"))
    parser.add_argument("--objective", choices=("ce", "rdrop", "rl"), default="ce")
    budget = "of ours, and so the steps of all (default: %(default)s)"
    parser.add_argument("--tokens_per_batch", type=int, default=Settings.tokens_per_batch, help=budget)
    about = "of ours and TRL; auto is what training does, bfloat16 where the hardware gains"
    parser.add_argument("--precision", choices=("auto", "float32"), default="auto", help=about)
    arguments = parser.parse_args(argv)
    arguments.engines = [name for name in arguments.engines if name != "trl" or arguments.objective == "ce"]
    compare("train", arguments, needed_products)


def needed_products(work: Workload) -> float:
    layers, head = work.weights
    history = sum(len(tree.trunk) for tree in work.trees)
    targets = sum(len(branch.ids) for tree in work.trees for branch in tree.branches)
    forward = history * layers + targets * (layers + head)
    sampled = history * layers + len(work.examples) * SAMPLES * work.sample_length * (layers + head)
    # A backward pass is two forward ones. Samples are written once and then trained on.
    return {"ce": 3 * forward, "rdrop": 6 * forward, "rl": 3 * forward + 4 * sampled}[work.objective]


if __name__ == "__main__":
    run(main)

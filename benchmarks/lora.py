"""Memory and time of LoRA beside full fine-tuning: the same few steps of a real run, each in a new process."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import isolated
from benchmarks.memory import peak_memory
from tod.cli import Parser, run, table
from tod.files import write_json
from tod.training.arguments import Settings


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="CORPUS")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=4, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args(argv)
    found = {
        name: isolated(
            _measure, Settings(data=arguments.data, model=arguments.model, lora=lora), arguments.steps
        )
        for name, lora in (("full", False), ("lora", True))
    }
    rows = [(name, *(f"{figure:.1f}" for figure in figures.values())) for name, figures in found.items()]
    print(table([("", *found["full"]), *rows]))
    if arguments.json:
        write_json(arguments.json, found)


def _measure(settings: Settings, steps: int) -> dict[str, float]:
    from tod.model.kernels import tune_process
    from tod.training.run import train

    tune_process()
    with TemporaryDirectory() as folder:
        results = train(settings, folder, max_steps=steps, eval_strategy="no")
        saved = sum(path.stat().st_size for path in Path(folder).glob("checkpoint-*/*"))
    return {
        "turns_per_second": results["turns_per_second"],
        "peak_memory_mb": peak_memory() / 2**20,
        "checkpoint_mb": saved / 2**20,
    }


if __name__ == "__main__":
    run(main)

"""Train a dialogue model. A rerun into the same --output_dir resumes it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from tod.cli import Parser, run, table
from tod.corpus import Corpus
from tod.errors import UserError, suggestion
from tod.files import cache_folder
from tod.options import add_options
from tod.training.arguments import Settings, trainer_flags

logger = logging.getLogger(__name__)

_EPILOG = """Trainer's usual flags apply too: --num_train_epochs (default: 10), --max_steps, --learning_rate,
--gradient_accumulation_steps, --seed, --eval_steps, --save_steps, --bf16, --report_to and the rest."""


def recipe(**defaults: Any) -> None:
    """Run this command with other defaults, for our flags and Trainer's alike."""
    run(lambda: main(defaults=defaults))


def main(argv: Sequence[str] | None = None, defaults: dict[str, Any] | None = None) -> None:
    parser = Parser(description=__doc__, epilog=_EPILOG)
    parser.add_argument("--output_dir", help="the run's folder")
    add_options(parser, Settings)
    parser.add_argument("--push_to_hub", action="store_true", help="upload the finished model, privately")
    parser.add_argument(
        "--hub_model_id", metavar="OWNER/NAME", help="where to (default: the run folder's name)"
    )
    ours = set(vars(parser.parse_args([])))
    parser.set_defaults(**{name: value for name, value in (defaults or {}).items() if name in ours})
    arguments, rest = parser.parse_known_args(argv)
    _check_trainer_flags(rest, ours)
    if not arguments.output_dir:
        raise UserError("give a folder for the run as --output_dir")
    settings = Settings(**{spec.name: getattr(arguments, spec.name) for spec in fields(Settings)})
    settings.data = str(Corpus(settings.data).folder if settings.data else _full_multiwoz())
    repository = arguments.hub_model_id or Path(arguments.output_dir).resolve().name
    if arguments.push_to_hub:
        from tod.publishing.upload import check_access

        repository = check_access(repository)

    from tod.model.kernels import tune_process
    from tod.training.run import train

    tune_process()
    options = {name: value for name, value in (defaults or {}).items() if name not in ours}
    results = train(settings, arguments.output_dir, **options | _parse_trainer_flags(rest))
    if int(os.environ.get("RANK", 0)) == 0:
        shown = [(key, f"{value:.6g}") for key, value in results.items() if value]
        print(table([("run", arguments.output_dir), *shown]))
        if arguments.push_to_hub:
            from tod.publishing.upload import push

            print(push(arguments.output_dir, repository))


def _check_trainer_flags(words: list[str], ours: set[str]) -> None:
    known = trainer_flags() if words else set()
    for word in words:
        name = word.partition("=")[0].removeprefix("--").replace("-", "_")
        if word.startswith("--") and name.removeprefix("no_") not in known:
            raise UserError(
                f"{word} is not a flag; {suggestion('--' + name, sorted('--' + n for n in known | ours))}"
            )


def _parse_trainer_flags(words: list[str]) -> dict[str, Any]:
    """Only those that were given, so that the others keep this project's defaults."""
    from transformers import HfArgumentParser, TrainingArguments

    class TrainerParser(Parser, HfArgumentParser):
        pass

    given = {
        word.partition("=")[0][2:].replace("-", "_").removeprefix("no_") for word in words if word[:2] == "--"
    }
    parsed = vars(TrainerParser(TrainingArguments).parse_args(words))
    return {name: parsed[name] for name in given}


def _full_multiwoz() -> Path:
    from filelock import FileLock

    from data_prep.multiwoz import prepare

    folder = cache_folder() / "multiwoz-zh"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):  # every process of a launch arrives here
        if not folder.is_dir():
            logger.info("No --data: preparing the full Chinese MultiWOZ in %s", folder)
            prepare(folder)
    return folder


if __name__ == "__main__":
    run(main)

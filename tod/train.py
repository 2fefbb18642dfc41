"""Train a dialogue model. A rerun into the same --output_dir resumes it."""

import atexit
import logging
import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tod.cli import Parser, run, table, uncollected
from tod.corpus import Corpus
from tod.decoding.options import DecodingOptions
from tod.errors import UserError
from tod.files import cache_folder, write_json
from tod.options import add_options, values_for
from tod.training.arguments import Settings
from tod.training.flags import named_flags

logger = logging.getLogger(__name__)

_EPILOG = """Trainer's usual flags apply too: --num_train_epochs (default: 10), --max_steps, --learning_rate,
--gradient_accumulation_steps, --seed, --eval_steps, --save_steps, --bf16, --report_to and others.
docs/runs.md lists the few that do not."""


def recipe(**defaults: Any) -> None:
    """Run this command with other defaults, for our flags and Trainer's alike."""
    run(lambda: main(defaults=defaults))


def main(argv: Sequence[str] | None = None, defaults: dict[str, Any] | None = None) -> None:
    parser, defaults = _parser(), defaults or {}
    ours = set(vars(parser.parse_args([])))
    parser.set_defaults(**{name: value for name, value in defaults.items() if name in ours})
    arguments, rest = parser.parse_known_args(argv)
    given = named_flags(rest, ours)
    if not arguments.output_dir:
        raise UserError("give a folder for the run as --output_dir")
    if (arguments.hub_model_id or arguments.hub_public) and not arguments.push_to_hub:
        raise UserError("--hub_model_id and --hub_public apply only with --push_to_hub")
    settings = Settings(**values_for(Settings, arguments))
    if settings.data:
        Corpus(settings.data)  # a wrong folder answers before the slow imports
    options = {name: value for name, value in defaults.items() if name not in ours}
    with uncollected():
        options |= _parse_trainer_flags(rest, given)
    _train(settings, Path(arguments.output_dir).expanduser(), options, arguments)


def _parser() -> Parser:
    parser = Parser(description=__doc__, epilog=_EPILOG)
    parser.add_argument("--output_dir", help="the run's folder")
    add_options(parser, Settings)
    add = parser.add_argument_group("Hugging Face Hub").add_argument
    add("--push_to_hub", action="store_true", help="score the finished model on val, and upload it")
    add("--hub_model_id", metavar="OWNER/NAME", help="where to (default: the run folder's name)")
    add("--hub_public", action="store_true", help="let everyone see it (default: a private repository)")
    return parser


def _parse_trainer_flags(words: list[str], given: list[str]) -> dict[str, Any]:
    """Only those that were given, so that the others keep this project's defaults."""
    from transformers import HfArgumentParser, TrainingArguments

    class TrainerParser(Parser, HfArgumentParser):
        pass

    parsed = vars(TrainerParser(TrainingArguments).parse_args(words))
    return {name: parsed[name] for name in given}


def _train(settings: Settings, folder: Path, options: dict[str, Any], arguments: Namespace) -> None:
    with uncollected():
        from accelerate import PartialState

        from tod.model.kernels import tune_process
        from tod.publishing import upload
        from tod.training.run import train

    tune_process(training=True)
    is_main = int(os.environ.get("RANK", 0)) == 0
    repository = arguments.hub_model_id or folder.resolve().name
    if arguments.push_to_hub and is_main:
        repository = upload.check_access(repository, arguments.hub_public)
    settings.data = settings.data or str(_full_multiwoz())
    results = train(settings, folder, **options)
    if PartialState().num_processes > 1:  # a process that exits with the group's threads alive may abort
        atexit.register(PartialState().destroy_process_group)
    if is_main:
        shown = [(key, f"{value:.6g}") for key, value in results.items() if value is not None]
        print(table([("run", folder), *shown]), flush=True)
    if arguments.push_to_hub:
        _score_validation(folder, settings.data)
    if arguments.push_to_hub and is_main:
        print(upload.push(folder, repository, arguments.hub_public))


def _score_validation(folder: Path, data: str) -> None:
    """So that the model card has scores. The test split is left for the user to spend."""
    from tod.decoding.evaluation import predict_split
    from tod.metrics import Evaluator

    scores = folder / "scores-val.json"
    if Corpus(data).has("val") and not scores.is_file():
        scorer = Evaluator(data, "val")
        if decoded := predict_split(str(folder), scorer.corpus, "val", scorer.dialogues, DecodingOptions()):
            write_json(scores, scorer.score(decoded[0], name=str(folder), origin=decoded[1]).to_json())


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

"""One training run, from settings to a finished checkpoint."""

import hashlib
import json
import logging
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed

from tod.corpus import Corpus
from tod.errors import UserError
from tod.files import write_json
from tod.training import run_folder
from tod.training.arguments import Settings
from tod.training.batching import Batches
from tod.training.examples import Examples, start_checkpoint
from tod.training.pace import steps_within
from tod.training.trainer import DialogueTrainer, on_main_process
from tod.training.trainer_arguments import DECISIVE, count_in_steps, total_steps, training_arguments

logger = logging.getLogger(__name__)

_MODEL_FILES = ("config.json", "vocab.*", "tokenizer.json", "model*.safetensors", "pytorch_model*.bin")


def train(settings: Settings, output_dir: str | Path, **trainer_options: Any) -> dict[str, Any]:
    """Train, or resume, the run in `output_dir`. `trainer_options` are `TrainingArguments`' own."""
    if settings.data is None:
        raise UserError("give a corpus folder as --data")
    started, corpus, folder = time.perf_counter(), Corpus(settings.data), Path(output_dir).expanduser()
    if Path(settings.model).is_dir():  # so that an adapter finds its base from anywhere
        settings = replace(settings, model=str(Path(settings.model).absolute()))
    args = training_arguments(settings, folder, trainer_options)
    decisive = {name: getattr(args, name) for name in DECISIVE} | {
        "gradient_accumulation_steps": args.gradient_accumulation_steps * args.world_size,
        "per_device_train_batch_size": trainer_options.get("per_device_train_batch_size"),
    }
    identity = on_main_process(lambda: _identity(settings, corpus, decisive))
    if results := on_main_process(lambda: run_folder.results(folder, identity)):
        logger.info("%s has already finished, and is left as it is.", folder)
        return results

    trainer = _build_trainer(settings, corpus, args, trainer_options)
    steps = total_steps(args, trainer.batches.steps)
    if settings.minutes:
        begun = on_main_process(lambda: run_folder.record(folder))
        fitting = begun["steps"] if begun else steps_within(trainer, started, trainer_options)
        if args.should_save:
            logger.info("%d of %d steps fit into %g minutes", fitting, steps, settings.minutes)
        steps = args.max_steps = decisive["max_steps"] = fitting
    count_in_steps(args, trainer.batches.steps, trainer_options)
    shown = {*trainer_options, "max_steps", "learning_rate", "gradient_accumulation_steps", "bf16", "fp16"}
    trainer.checkpoint.origin["trainer_options"] = {k: v for k, v in decisive.items() if k in shown}
    with ExitStack() as held:
        latest = on_main_process(lambda: held.enter_context(run_folder.claim(folder, identity, steps)))
        args.eval_on_start &= bool(trainer.validation) and not latest
        if args.should_save:
            _announce(trainer, latest)
        with trainer.schedule.catching_signals():
            trainer.train(latest and str(latest))
        results = trainer.results()
        on_main_process(lambda: _finish(trainer, folder, results))
    return results


def _identity(settings: Settings, corpus: Corpus, decisive: dict[str, Any]) -> dict[str, Any]:
    """Folders count by their content: they may move, and may not change."""
    identity = asdict(settings) | decisive | {"data": corpus.fingerprint("train", "val")}
    if Path(settings.model).is_dir():
        digest = hashlib.sha256()
        for path in sorted(path for pattern in _MODEL_FILES for path in Path(settings.model).glob(pattern)):
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        identity["model"] = digest.hexdigest()[:12]
    return json.loads(json.dumps(identity))


def _build_trainer(
    settings: Settings, corpus: Corpus, args: TrainingArguments, given: dict[str, Any]
) -> DialogueTrainer:
    dialogues = corpus.split("train")
    validation = corpus.split("val")[: settings.val_dialogues or None] if args.eval_strategy != "no" else []
    set_seed(args.seed)
    checkpoint = start_checkpoint(settings, corpus, dialogues)
    batches = Batches(
        Examples(settings, corpus, dialogues, checkpoint.codec, args.seed),
        settings.tokens_per_batch,
        args.seed,
        settings.context_weight,
        given.get("per_device_train_batch_size"),
        args.gradient_accumulation_steps,
        args.process_index,
        args.world_size,
    )
    return DialogueTrainer(checkpoint, settings, args, batches, validation, corpus.database)


def _announce(trainer: DialogueTrainer, latest: Path | None) -> None:
    settings, batches = trainer.settings, trainer.batches
    logger.info(
        f"{settings.objective} on {settings.model}: {trainer.get_num_trainable_parameters() / 1e6:.1f}M"
        f" weights to train, {batches.turns} turns in {batches.steps} steps an epoch;"
        f" {batches.cut_turns} turns lost their oldest history to the window"
    )
    if latest:
        logger.info("Resuming from %s", latest)


def _finish(trainer: DialogueTrainer, folder: Path, results: dict[str, Any]) -> None:
    """Save the best weights in the run's own folder. The results come last, and mark the run as finished."""
    state, checkpoint = trainer.state, trainer.checkpoint
    if state.best_global_step not in (None, state.global_step):
        checkpoint.restore(run_folder.checkpoint_at(folder, state.best_global_step))
    with run_folder.saving(folder):
        if trainer.settings.lora:
            if checkpoint.origin["stock_base"]:
                checkpoint.save(folder / "adapter")
            checkpoint.model = checkpoint.model.merge_and_unload()
        checkpoint.save(folder)
        trainer.save_state()
        run_folder.flush(folder)
        write_json(folder / run_folder.RESULTS, results)

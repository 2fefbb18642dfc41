"""One training run, from settings to a finished checkpoint."""

import json
import logging
import math
import os
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import TrainingArguments, set_seed

from tod.corpus import Corpus
from tod.errors import UserError
from tod.files import read_json, write_json
from tod.model.backbone import SCRATCH
from tod.training import run_folder
from tod.training.arguments import Settings
from tod.training.batching import Batches
from tod.training.examples import Examples, start_checkpoint
from tod.training.trainer import DialogueTrainer

logger = logging.getLogger(__name__)

_SCRATCH_RATES = dict(zip(SCRATCH, (2e-3, 1e-3, 3e-4), strict=True))
_VALIDATIONS = 5
# The Trainer arguments that decide which weights a run ends with.
_DECISIVE = (
    *("num_train_epochs", "max_steps", "seed", "learning_rate", "lr_scheduler_type", "lr_scheduler_kwargs"),
    *("warmup_steps", "optim", "optim_args", "weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon"),
    *("max_grad_norm", "bf16", "fp16", "eval_strategy", "eval_steps"),
)
_UNSUPPORTED = (
    *("deepspeed", "fsdp", "auto_find_batch_size", "label_smoothing_factor", "metric_for_best_model"),
    *("save_only_model", "ignore_data_skip", "resume_from_checkpoint", "torch_compile"),
)


def train(settings: Settings, output_dir: str | Path, **trainer_options: Any) -> dict[str, float]:
    """Train, or resume, the run in `output_dir`. `trainer_options` are `TrainingArguments`' own."""
    if settings.data is None:
        raise UserError("give a corpus folder as --data")
    corpus, folder = Corpus(settings.data), Path(output_dir)
    args = _arguments(settings, folder, trainer_options)
    trees_per_batch = trainer_options.get("per_device_train_batch_size")
    identity = asdict(settings) | {name: getattr(args, name) for name in _DECISIVE}
    identity |= {
        "data": corpus.fingerprint("train", "val"),
        "batches_per_step": args.gradient_accumulation_steps * args.world_size,
        "per_device_train_batch_size": trees_per_batch,
    }
    identity = json.loads(json.dumps(identity))
    if run_folder.check(folder, identity):
        logger.info("%s has already finished, and is left as it is.", folder)
        return read_json(folder / run_folder.RESULTS)

    dialogues = corpus.split("train")
    validation = corpus.split("val")[: settings.val_dialogues or None] if args.eval_strategy != "no" else []
    set_seed(args.seed)
    checkpoint = start_checkpoint(settings, corpus, dialogues)
    checkpoint.origin["trainer_options"] = {name: identity[name] for name in _DECISIVE} | {
        "gradient_accumulation_steps": identity["batches_per_step"],
        "per_device_train_batch_size": trees_per_batch,
    }
    batches = Batches(
        Examples(settings, corpus, dialogues, checkpoint.codec, args.seed),
        settings.tokens_per_batch,
        args.seed,
        settings.context_weight,
        trees_per_batch,
        args.gradient_accumulation_steps,
        args.process_index,
        args.world_size,
    )
    _schedule_validation(args, batches.steps, trainer_options)
    if args.should_log:
        trained = sum(weight.numel() for weight in checkpoint.model.parameters() if weight.requires_grad)
        logger.info(
            "%s on %s: %.1fM weights, %d turns in %d steps an epoch; %d turns lost their oldest history to the window",
            *(
                settings.objective,
                settings.model,
                trained / 1e6,
                batches.turns,
                batches.steps,
                batches.cut_turns,
            ),
        )

    with ExitStack() as held:
        with args.main_process_first(local=args.save_on_each_node):
            if args.should_save:
                held.enter_context(run_folder.claim(folder, identity))
        trainer = DialogueTrainer(checkpoint, settings, args, batches, validation, corpus.database)
        return _train_and_save(trainer, folder)


def _train_and_save(trainer: DialogueTrainer, folder: Path) -> dict[str, float]:
    latest = [str(path) for path in run_folder.whole_checkpoints(folder)[-1:]]
    if latest and trainer.args.should_log:
        logger.info("Resuming from %s", *latest)
    with trainer.schedule.catching_signals():
        results = trainer.train(*latest).metrics
    trainer.accelerator.wait_for_everyone()
    state, checkpoint = trainer.state, trainer.checkpoint
    results |= {
        "turns_per_second": trainer.turns_trained / trainer.schedule.seconds
        if trainer.schedule.seconds
        else None,
        "turns_with_cut_history": trainer.batches.cut_turns,
        "best_val_jga": state.best_metric,
        "best_step": state.best_global_step,
        "world_size": trainer.args.world_size,
    }
    if trainer.args.should_save:
        if state.best_global_step not in (None, state.global_step):
            trainer._load_from_checkpoint(str(folder / f"checkpoint-{state.best_global_step}"))
        with run_folder.saving(folder):
            if trainer.settings.lora:
                if checkpoint.origin["stock_base"]:
                    checkpoint.save(folder / "adapter")
                checkpoint.model = checkpoint.model.merge_and_unload()
            checkpoint.save(folder)
            trainer.save_state()
            write_json(folder / run_folder.RESULTS, results)
    return results


def _arguments(settings: Settings, folder: Path, given: dict[str, Any]) -> TrainingArguments:
    for name in _UNSUPPORTED:
        if given.get(name):
            raise UserError(f"--{name} is not supported; docs/training.md says what replaces it")
    on_gpu = torch.cuda.is_available() and not given.get("use_cpu")
    on_gpu &= os.environ.get("ACCELERATE_USE_CPU", "").lower() != "true"
    defaults = {
        "num_train_epochs": 10,
        "learning_rate": 1e-3 if settings.lora else _SCRATCH_RATES.get(settings.model, 1e-4),
        "warmup_steps": 0.05,
        "weight_decay": 0.01,
        "adam_beta2": 0.98,
        "logging_steps": 20,
        "eval_strategy": "steps" if Corpus(str(settings.data)).has("val") else "no",
        "save_total_limit": 1,
        "use_cpu": not on_gpu,
        "bf16": on_gpu and not given.get("fp16") and torch.cuda.is_bf16_supported(including_emulation=False),
        "disable_tqdm": False,
    }
    fixed = {
        "output_dir": str(folder),
        "remove_unused_columns": False,
        "ddp_find_unused_parameters": False,
        "ddp_broadcast_buffers": False,
        "logging_nan_inf_filter": False,
        "load_best_model_at_end": False,  # done here, by validation JGA
        "push_to_hub": False,  # Trainer would upload the whole folder
    }
    transformers.logging.disable_progress_bar()
    try:
        args = TrainingArguments(**defaults | given | fixed)
    except ValueError as error:
        raise UserError(str(error)) from None
    if args.max_steps <= 0 and args.num_train_epochs <= 0:
        raise UserError("--num_train_epochs must be above 0")
    args._n_gpu = min(args.n_gpu, 1)  # several GPUs take several processes; DataParallel cannot split a tree
    return args


def _schedule_validation(args: TrainingArguments, steps_per_epoch: int, given: dict[str, Any]) -> None:
    """Count everything in steps, so that a step's validation always comes before its one save."""
    steps = args.max_steps if args.max_steps > 0 else math.ceil(args.num_train_epochs * steps_per_epoch)
    if args.eval_strategy == "epoch":
        args.eval_strategy, args.eval_steps = type(args.eval_strategy)("steps"), steps_per_epoch
    elif not given.get("eval_steps"):
        args.eval_steps = steps_per_epoch * math.ceil(steps / steps_per_epoch / _VALIDATIONS)
    if args.save_strategy != "steps":
        every = steps_per_epoch if args.save_strategy == "epoch" else steps
        args.save_strategy, args.save_steps = type(args.save_strategy)("steps"), every

"""Trainer's own arguments, with this project's defaults."""

import math
import os
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import TrainingArguments
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from tod.corpus import Corpus
from tod.errors import UserError
from tod.model.backbone import SCRATCH, load_config
from tod.model.kernels import gains_from_bf16
from tod.training import run_folder
from tod.training.arguments import Settings
from tod.training.flags import UNSUPPORTED, check_values

_SCRATCH_RATES = dict(zip(SCRATCH, (2e-3, 1e-3, 3e-4), strict=True))
_VALIDATIONS = 5
# Those that decide which weights a run ends with.
DECISIVE = (
    *("num_train_epochs", "max_steps", "seed", "learning_rate", "lr_scheduler_type", "lr_scheduler_kwargs"),
    *("warmup_steps", "optim", "optim_args", "weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon"),
    *("max_grad_norm", "bf16", "fp16", "eval_strategy", "eval_steps", "eval_delay"),
)


def training_arguments(settings: Settings, folder: Path, given: dict[str, Any]) -> TrainingArguments:
    check_values(given)
    for sharding in ("deepspeed", "fsdp"):
        if _launched_with(f"USE_{sharding.upper()}") == "true":
            raise UserError(f"a launch with {sharding} is not supported: {UNSUPPORTED[sharding]}")
    on_gpu = torch.cuda.is_available() and not given.get("use_cpu") and _launched_with("USE_CPU") != "true"
    defaults = {
        "num_train_epochs": 10,
        "learning_rate": 1e-3 if settings.lora else _SCRATCH_RATES.get(settings.model, 1e-4),
        "warmup_steps": 0.05,
        "weight_decay": 0.01,
        "adam_beta2": 0.98,
        "logging_steps": 20,
        "eval_strategy": "steps" if Corpus(str(settings.data)).has("val") else "no",
        "per_device_eval_batch_size": 192,  # turns
        "save_total_limit": 1,
        "use_cpu": not on_gpu,
        "disable_tqdm": False,
    }
    if not given.keys() & {"bf16", "fp16"}:
        defaults |= _precision(settings, folder, "cuda" if on_gpu else "cpu")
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
    args._n_gpu = min(args.n_gpu, 1)  # several GPUs take several processes; DataParallel cannot split a tree
    return args


def _precision(settings: Settings, folder: Path, device: str) -> dict[str, bool]:
    """The launcher's, else the one that the run began with, else the faster."""
    if (launched := _launched_with("MIXED_PRECISION")) in ("bf16", "fp16"):
        return {launched: True}
    if record := run_folder.record(folder):
        return {name: record["run"].get(name, False) for name in ("bf16", "fp16")}
    return {"bf16": gains_from_bf16(device, load_config(settings.model))}


def total_steps(args: TrainingArguments, steps_per_epoch: int) -> int:
    return args.max_steps if args.max_steps > 0 else math.ceil(args.num_train_epochs * steps_per_epoch)


def validation_interval(steps: int, steps_per_epoch: int, given: dict[str, Any]) -> int:
    if given.get("eval_strategy") == "epoch":
        return steps_per_epoch
    if chosen := given.get("eval_steps"):
        return math.ceil(chosen * steps if chosen < 1 else chosen)
    return steps_per_epoch * math.ceil(steps / steps_per_epoch / _VALIDATIONS)


def count_in_steps(args: TrainingArguments, steps_per_epoch: int, given: dict[str, Any]) -> None:
    """Turn every interval into steps, so that a run has one place where it saves, validates and stops."""
    steps = total_steps(args, steps_per_epoch)
    args.eval_steps = validation_interval(steps, steps_per_epoch, given)
    if args.eval_strategy == "epoch":
        args.eval_strategy, args.eval_delay = IntervalStrategy.STEPS, args.eval_delay * steps_per_epoch
    if args.save_strategy != "steps":
        every = steps_per_epoch if args.save_strategy == "epoch" else steps
        args.save_strategy, args.save_steps = SaveStrategy.STEPS, every


def _launched_with(option: str) -> str:
    return os.environ.get(f"ACCELERATE_{option}", "").lower()

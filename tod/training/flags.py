"""Which of Trainer's flags a run honours. No torch here, so that a mistake answers at once."""

import math
from collections.abc import Iterable
from typing import Any

from tod.errors import UserError, suggestion
from tod.training.arguments import trainer_flags

_INSTEAD = {
    "resume_from_checkpoint ignore_data_skip restore_callback_states_from_checkpoint overwrite_output_dir": (
        "rerun the same command to resume, or give a checkpoint as --model to start a new run from it"
    ),
    "save_only_model": "the finished model is saved apart from the optimiser; see python -m tod.hub export",
    "save_on_each_node": "put --output_dir on a file system that every node shares",
    "enable_jit_checkpoint": "SIGTERM always saves first",
    "metric_for_best_model greater_is_better": "the best checkpoint is the one with the best validation JGA",
    "do_predict bf16_full_eval fp16_full_eval": "score the finished run with python -m tod.eval",
    "deepspeed fsdp fsdp_config parallelism_config": "save memory with --lora or --activation_checkpointing",
    "auto_find_batch_size train_sampling_strategy group_by_length": "size batches with --tokens_per_batch",
    "label_smoothing_factor neftune_noise_alpha": "regularise with --objective rdrop or --dropout",
    "torch_compile torch_compile_backend torch_compile_mode use_liger_kernel liger_kernel_config": (
        "leave it out: every batch has its own shape, and the losses are fused already"
    ),
    "data_seed": "--seed also orders the data",
    "warmup_ratio": "--warmup_steps takes a share, such as 0.05",
    "evaluation_strategy": "it is now --eval_strategy",
    "hub_token": "run `hf auth login`, or set HF_TOKEN",
    "hub_private_repo": "a repository is private unless you give --hub_public",
    "hub_strategy hub_always_push hub_revision": "--push_to_hub uploads the finished model once, to main",
}
UNSUPPORTED = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}
_POSITIVE = (
    *("num_train_epochs", "max_steps", "learning_rate", "gradient_accumulation_steps", "logging_steps"),
    *("per_device_train_batch_size", "per_device_eval_batch_size", "eval_steps", "save_steps"),
)


def named_flags(words: Iterable[str], ours: set[str]) -> list[str]:
    """The Trainer arguments that these words of a command line set."""
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    names = [flag[2:].replace("-", "_").removeprefix("no_") for flag in flags]
    _refuse_unsupported(names)
    known = trainer_flags() - UNSUPPORTED.keys() if names else set()
    for flag, name in zip(flags, names, strict=True):
        if name not in known:
            hint = suggestion(flag, sorted("--" + each for each in known | ours))
            raise UserError(f"{flag} is not a flag; {hint if hint.endswith('?') else 'see --help'}")
    return names


def check_values(given: dict[str, Any]) -> None:
    _refuse_unsupported(given)
    for name in _POSITIVE:
        if given.get(name) is not None and not 0 < given[name] < math.inf:
            raise UserError(f"--{name} {given[name]}: it must be above 0")
    for name in ("weight_decay", "save_total_limit"):
        if not (given.get(name) or 0) >= 0:
            raise UserError(f"--{name} {given[name]}: it must be at least 0")
    if given.get("lr_scheduler_type") in ("reduce_lr_on_plateau", "greedy"):
        raise UserError("this --lr_scheduler_type follows a validation loss, and validation is by JGA")


def _refuse_unsupported(names: Iterable[str]) -> None:
    for name in names:
        if name in UNSUPPORTED:
            raise UserError(f"--{name} is not supported: {UNSUPPORTED[name]} (docs/runs.md)")

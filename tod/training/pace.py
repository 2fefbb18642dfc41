"""How many steps fit into `--minutes` on this machine."""

import math
import time
from itertools import cycle, islice
from statistics import median
from typing import Any

import torch
from accelerate.utils import gather_object

from tod.errors import UserError
from tod.training.objectives import Step
from tod.training.trainer import DialogueTrainer
from tod.training.trainer_arguments import total_steps, validation_interval

_TIMED_BATCHES = 6
_USABLE = 0.9  # the rest is for saves, and for building each epoch's trees


def steps_within(trainer: DialogueTrainer, started: float, given: dict[str, Any]) -> int:
    """The most steps, up to those asked for, that end within the limit. Every process gets the same number."""
    args, batches = trainer.args, trainer.batches
    step = max(gather_object([_step_seconds(trainer)]))
    left = trainer.settings.minutes * 60 * _USABLE - max(gather_object([time.perf_counter() - started]))
    # Untrained weights would ramble to the length limit, so a turn is reckoned as dear as in training.
    turns = sum(len(dialogue.turns) for dialogue in trainer.validation)
    validation = step * batches.steps * turns / batches.turns
    steps = total_steps(args, batches.steps)
    while steps:
        validations = math.ceil(steps / validation_interval(steps, batches.steps, given))
        if steps * step + validations * validation <= left:
            return steps
        steps -= 1 + steps // 200
    raise UserError(
        f"--minutes {trainer.settings.minutes:g} leaves no time to train: a step takes {step:.1f} s and"
        f" a validation about {validation:.0f} s. Allow more, or lower --val_dialogues"
    )


def _step_seconds(trainer: DialogueTrainer) -> float:
    """Real batches and a real optimiser, at a learning rate of zero."""
    model, batches = trainer.checkpoint.model.train(), trainer.batches
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=0, fused=True)
    filled = (item["batch"] for item in batches if item["batch"].trees)
    passes, updates = [], []
    for batch in islice(cycle(filled), _TIMED_BATCHES):
        started = time.perf_counter()
        with trainer.accelerator.autocast():
            loss, _ = trainer.objective(Step(model, trainer.checkpoint, batch, trainer.settings, 1, 1))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1).item()  # reading a number waits for the GPU
        passes.append(time.perf_counter() - started)
        optimizer.zero_grad(set_to_none=False)  # so that not even an overflow can reach the weights
        optimizer.step()
        optimizer.zero_grad()
        weights[-1].flatten()[0].item()
        updates.append(time.perf_counter() - started - passes[-1])
    # The first round also warms the kernels up.
    return median(passes[1:] or [0]) * trainer.args.gradient_accumulation_steps + median(updates[1:] or [0])

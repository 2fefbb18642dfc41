"""Each module here is an `--objective`, named after its file: a function `loss(step)`.

It returns the batch's share of its optimiser step's loss, and that share of each figure to log.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from tod.model.checkpoint import Checkpoint
from tod.training.arguments import Settings
from tod.training.batching import Batch

Loss = tuple[Tensor, dict[str, Tensor | float]]


@dataclass
class Step:
    model: Any  # as the Trainer wraps it; call it exactly once, so that processes stay in step
    checkpoint: Checkpoint
    batch: Batch
    settings: Settings
    epoch: float  # epochs done
    epochs: float  # in the whole run

"""SimpleTOD: token cross-entropy. Unlike the original, the history counts only with `--context_weight`."""

from tod.training.losses import nll
from tod.training.objectives import Loss, Step
from tod.training.packing import Packed


def loss(step: Step) -> Loss:
    packed = Packed(step.batch.trees, step.checkpoint.model.device, step.settings.context_weight)
    ce = nll(packed.logits(step.model), packed.labels, packed.weights) / step.batch.step_weight
    return ce, {"ce": ce}

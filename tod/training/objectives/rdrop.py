"""RDropTOD: two passes with independent dropout. Their KL has the same tokens and denominator as the NLL."""

from tod.training.losses import rdrop
from tod.training.objectives import Loss, Step
from tod.training.packing import Packed


def loss(step: Step) -> Loss:
    beta = step.settings.beta
    packed = Packed(step.batch.trees * 2, step.checkpoint.model.device, step.settings.context_weight)
    targets = len(packed.labels) // 2
    logits = packed.logits(step.model).unflatten(0, (2, targets))
    total, kl = rdrop(
        logits, packed.labels[:targets], packed.weights[:targets] / step.batch.step_weight, beta
    )
    return total, {"ce": (total - beta * kl) / 2, "kl": kl}

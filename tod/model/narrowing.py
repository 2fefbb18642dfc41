"""Cutting BERT's feed-forward layers down to the neurons that a corpus uses. They hold two thirds of its weights."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tod.corpus.sequence import START
from tod.errors import UserError

_SAMPLE_TOKENS, _ROW = 12_288, 96


@torch.no_grad()
def narrow(model: Any, tokenizer: Any, texts: Sequence[str], width: int) -> None:
    """Keep the `width` neurons that move the output most, and let them stand in for the others by least squares."""
    if model.config.model_type != "bert" or width > model.config.intermediate_size:
        raise UserError(f"--feed_forward {width} needs a BERT model whose layers are at least that wide")
    ids = [
        index for row in tokenizer(list(texts[:2000]), add_special_tokens=False).input_ids for index in row
    ]
    sample = torch.tensor(ids).repeat(_SAMPLE_TOKENS // len(ids) + 1)[:_SAMPLE_TOKENS].view(-1, _ROW)
    layers = list(model.bert.encoder.layer)
    narrowed: list[list[Tensor]] = []

    def refit(layer: Any, _module: Any, _inputs: Any, activations: Tensor) -> None:
        narrowed.append(
            _refit(layer.intermediate.dense, layer.output.dense, activations.flatten(0, 1), width)
        )

    hooks = [layer.intermediate.register_forward_hook(partial(refit, layer)) for layer in layers]
    sample[:, 0] = tokenizer.convert_tokens_to_ids(START)
    unmasked = torch.zeros(len(sample), 1, _ROW, _ROW)  # as it was pretrained
    model.eval().bert(sample, attention_mask=unmasked, use_cache=False)
    for hook, layer, weights in zip(hooks, layers, narrowed, strict=True):
        hook.remove()
        up, down = layer.intermediate.dense, layer.output.dense
        up.weight, up.bias, down.weight, down.bias = map(nn.Parameter, weights)
        up.out_features = down.in_features = width
    model.config.intermediate_size = width


def _refit(up: nn.Linear, down: nn.Linear, activations: Tensor, width: int) -> list[Tensor]:
    mean = activations.mean(0)
    centred = activations - mean
    kept = (centred.norm(dim=0) * down.weight.norm(dim=0)).topk(width).indices.sort().values
    covariance = (centred[:, kept].T @ centred).double()
    own = covariance[:, kept]
    ridge = 0.01 * own.diagonal().mean() * torch.eye(width)
    covariance[:, kept] += ridge  # towards the weights that the kept neurons had
    weight = down.weight @ torch.linalg.solve(own + ridge, covariance).T.float()
    return [up.weight[kept], up.bias[kept], weight, down.bias + (down.weight @ mean - weight @ mean[kept])]

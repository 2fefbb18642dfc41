"""Float32 matrix products through oneDNN, which on AMD processors is up to twice as fast as torch's default."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import pytorch_utils

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows [...,in], weight [out,in] -> [...,out]."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        left, right = upstream.flatten(0, -2).T, rows.flatten(0, -2).T
        for_weight = None
        if wanted[1]:  # laid out as the weight is, which spares a copy
            for_weight = _product(left, right) if weight.is_contiguous() else _product(right, left).T
        return (
            _product(upstream, weight.T) if wanted[0] else None,
            for_weight,
            left.sum(1) if wanted[2] else None,
        )


class _Layer(nn.Module):
    weight: Tensor
    bias: Tensor | None
    packed: Tensor | None = None

    @property
    def matrix(self) -> Tensor:
        return self.weight.T if isinstance(self, pytorch_utils.Conv1D) else self.weight

    @property
    def suits_onednn(self) -> bool:
        return _HAS_ONEDNN and self.weight.is_cpu and self.weight.dtype == torch.float32

    def forward(self, rows: Tensor) -> Tensor:
        if self.packed is not None:
            return _product(rows.float(), self.packed, self.bias)
        if self.suits_onednn and rows.numel() and not torch.is_autocast_enabled("cpu"):
            return _Product.apply(rows, self.matrix, self.bias)
        return super().forward(rows)


class Linear(_Layer, nn.Linear):  # type: ignore[misc]
    pass


class Conv1D(_Layer, pytorch_utils.Conv1D):
    pass


def use_onednn(model: nn.Module) -> None:
    for layer in model.modules():
        layer.__class__ = {nn.Linear: Linear, pytorch_utils.Conv1D: Conv1D}.get(type(layer), type(layer))


@contextmanager
def packed_weights(model: nn.Module) -> Iterator[None]:
    """For inference on a CPU: lay the weights out for oneDNN once, not in every product of a few rows."""
    layers = [
        one for one in model.modules() if isinstance(one, _Layer) and one.suits_onednn and one.packed is None
    ]
    for layer in layers:
        layer.packed = torch.ops.mkldnn._reorder_linear_weight(layer.matrix.detach().contiguous(), 64)
    try:
        yield
    finally:
        for layer in layers:
            layer.packed = None

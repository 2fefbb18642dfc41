"""Losses on logits, each a weighted sum over target tokens. The caller divides."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_CPU_CHUNK = 1 << 18  # logits that stay in the processor's cache
_GPU_CHUNK = 1 << 26


def nll(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """logits [N,V], labels [N], weights [N] -> scalar."""

    def chunk(log_p: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return _nll_and_gradient(log_p, log_p.exp(), labels)

    return _Chunked.apply(chunk, logits[None], labels, weights)[0]


def rdrop(logits: Tensor, labels: Tensor, weights: Tensor, beta: float) -> tuple[Tensor, Tensor]:
    """logits [2,N,V] -> NLL₁ + NLL₂ + β·KL, and the KL alone, where KL = ½(KL(p₁‖p₂) + KL(p₂‖p₁))."""

    def chunk(log_p: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        p, gap = log_p.exp(), log_p - log_p.flip(0)
        directed = (p * gap).sum(-1, keepdim=True)
        # d KL / d logits₁ = ½(p₁(log p₁ - log p₂ - KL(p₁‖p₂)) + p₁ - p₂), and likewise for the second.
        kl_gradient = gap.sub_(directed - 1).mul_(p).sub_(p.flip(0))
        losses, gradient = _nll_and_gradient(log_p, p, labels)
        kl = directed.mean(0).T
        return torch.cat([losses + beta * kl, kl]), gradient.add_(kl_gradient, alpha=beta / 2)

    total, kl = _Chunked.apply(chunk, logits, labels, weights)
    return total, kl.detach()


def _nll_and_gradient(log_p: Tensor, p: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """[passes,n,V] -> the passes' summed loss [1,n], and p - onehot in place of p."""
    index = labels.expand(len(p), -1)[..., None]
    return -log_p.gather(2, index).sum(0).T, p.scatter_add_(2, index, p.new_full(index.shape, -1))


class _Chunked(torch.autograd.Function):
    """Takes a few rows at a time, loss and gradient together, so no other [N,V] tensor is ever held.

    `chunk` gives per-token terms [terms,n] and the gradient of the first term. Only that one is differentiable.
    """

    @staticmethod
    def forward(
        ctx: Any, chunk: Callable[..., tuple[Tensor, Tensor]], logits: Tensor, labels: Tensor, weights: Tensor
    ) -> Tensor:
        rows = max((_CPU_CHUNK if logits.is_cpu else _GPU_CHUNK) // (logits.shape[0] * logits.shape[2]), 4)
        ctx.gradient, sums = torch.empty_like(logits), []
        for start in range(0, max(len(labels), 1), rows):
            span = slice(start, start + rows)
            terms, gradient = chunk(logits[:, span].float().log_softmax(-1), labels[span])
            torch.mul(gradient, weights[span, None], out=ctx.gradient[:, span])
            sums.append((terms * weights[span]).sum(1))
        return torch.stack(sums).sum(0)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None, None]:
        gradient, ctx.gradient = ctx.gradient, None
        return None, gradient.mul_(upstream[0]), None, None

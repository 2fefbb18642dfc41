"""Attention over pages of keys and values, for a few queries a row.

Both of its products are weighted sums of stored rows, which is what `embedding_bag` computes. With so few
queries that is three times as fast on a CPU as a batched product, and it reads each page where it lies.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

PAGE = 64  # slots


class Reading:
    """Pairs of a row and a page that it reads. The first pairs see as many slots as `filled` says."""

    def __init__(
        self, rows: np.ndarray, pages: np.ndarray, filled: np.ndarray, queries: int, device: torch.device
    ) -> None:
        by_row = np.argsort(rows, kind="stable")
        self.rows, self._pages, self._by_row = torch.tensor(np.stack([rows, pages, by_row]), device=device)
        self._starts = torch.tensor(np.flatnonzero(np.diff(rows[by_row], prepend=-1)), device=device)
        self.mask = torch.empty(len(rows), 1, queries, PAGE, device=device)
        limits = torch.tensor(filled, device=device).view(-1, 1, 1, 1)
        self.mask[: len(filled)] = _additive(torch.arange(PAGE, device=device) < limits)
        self._bags: dict[int, tuple[Tensor, Tensor]] = {}

    def show_last(self, visible: Tensor) -> None:
        """visible [pairs,Q,PAGE], for the pairs that `filled` did not cover."""
        self.mask[-len(visible) :, 0] = _additive(visible)

    def product(self, weights: Tensor, stored: Tensor) -> Tensor:
        """weights [pairs,H,Q,a] times each pair's page of stored [pages,H',a,b] -> [pairs,H,Q,b]."""
        (pairs, heads, queries, length), (_, stored_heads, _, width) = weights.shape, stored.shape
        if length not in self._bags:
            shared = torch.arange(heads, device=weights.device) * stored_heads // heads
            first = ((self._pages[:, None] * stored_heads + shared) * length).int()
            offsets = torch.arange(length, dtype=torch.int32, device=weights.device).repeat(queries)
            starts = torch.arange(0, weights.numel(), length, dtype=torch.int32, device=weights.device)
            self._bags[length] = (first[..., None] + offsets).flatten(), starts
        indices, starts = self._bags[length]
        sums = embedding_bag(
            indices, stored.view(-1, width), starts, mode="sum", per_sample_weights=weights.view(-1)
        )
        return sums.view(pairs, heads, queries, width)

    def sum_by_row(self, terms: Tensor) -> Tensor:
        """[pairs,...] -> [rows,...]. Unlike `index_add`, it adds in a fixed order on a GPU too."""
        return embedding_bag(self._by_row, terms.flatten(1), self._starts, mode="sum").view(
            -1, *terms.shape[1:]
        )


class Pages:
    """Per layer, keys [pages,H,d,PAGE] and values [pages,H,PAGE,d], in float32."""

    def __init__(self, count: int, spare: int) -> None:
        """`spare` more pages are set aside, untouched: most batches then never have to grow by a copy."""
        self._count, self._spare = count, spare
        self._layers: dict[int, list[Tensor]] = {}
        self._cleared: dict[int, int] = {}  # per layer, how many pages are ready for use

    def add(self, count: int) -> range:
        self._count += count
        return range(self._count - count, self._count)

    def write(self, layer: int, places: tuple[Tensor, Tensor], key: Tensor, value: Tensor) -> None:
        """key and value [H,N,d] go to `places`: a page and a slot for each of the N."""
        if self._cleared.get(layer) != self._count:
            self._make_room(layer, key, value)
        keys, values = self._layers[layer]
        keys.permute(0, 3, 1, 2)[places] = key.transpose(0, 1).float()
        values.transpose(1, 2)[places] = value.transpose(0, 1).float()

    def attend(self, layer: int, reading: Reading, query: Tensor, scale: float) -> Tensor:
        """query [n,H,Q,d] -> [n,H,Q,d]. In base 2, since torch's `exp` is slow on what the mask hides."""
        (keys, values), rows = self._layers[layer], reading.rows
        scores = reading.product(query.float().contiguous().index_select(0, rows), keys)
        torch.add(reading.mask, scores, alpha=scale / math.log(2), out=scores)
        tops = scores.amax(-1)
        spread = rows[:, None, None].expand_as(tops)
        top = tops.new_empty(query.shape[:3]).scatter_reduce_(0, spread, tops, "amax", include_self=False)
        weights = scores.sub_(top.index_select(0, rows)[..., None]).exp2_()
        total = reading.sum_by_row(weights.sum(-1, keepdim=True))
        return reading.sum_by_row(reading.product(weights, values)).div_(total).to(query.dtype)

    def _make_room(self, layer: int, key: Tensor, value: Tensor) -> None:
        cleared, old = self._cleared.get(layer, 0), self._layers.get(layer, [])
        if not old or len(old[0]) < self._count:
            outer, shapes = (
                (self._count + self._spare, len(key)),
                ((key.shape[2], PAGE), (PAGE, value.shape[2])),
            )
            self._layers[layer] = [torch.empty(*outer, *shape, device=key.device) for shape in shapes]
            for new, earlier in zip(self._layers[layer], old, strict=False):
                new[:cleared] = earlier[:cleared]
        for stored in self._layers[layer]:
            stored[cleared : self._count] = 0  # a hidden slot is still multiplied, so it must be finite
        self._cleared[layer] = self._count


def _additive(visible: Tensor) -> Tensor:
    return visible.float().sub_(1).mul_(1e30)

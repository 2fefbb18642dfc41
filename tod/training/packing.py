"""Trees laid end to end in one sequence, with attention computed only where a token may look.

A block is a run of tokens that sees a prefix of its trunk and itself. Blocks of like size form a group, and
a group is one batched product. Outside attention there is next to no padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tod.model.kernels import dropout
from tod.model.trees import Tree

_TRUNK_BLOCK = 128
# oneDNN takes 2 ms to build the kernel for a new shape, so sizes are rounded up to these and shapes recur.
_TOKEN_STEP, _BLOCK_STEP = 32, 16
# Masked-out scores that are cheaper than launching another group.
_SPARE_SCORES = {"cpu": 12_000, "cuda": 1_000_000}


class Block(NamedTuple):
    start: int
    length: int
    trunk: int  # where its trunk starts
    prefix: int  # how much of the trunk it sees
    ahead: int = 0  # how many of its own tokens the first one sees beyond itself


class Packed:
    def __init__(self, trees: Sequence[Tree], device: torch.device, context_weight: float = 0.0) -> None:
        ids: list[int] = []
        positions: list[int] = []
        weights: list[float] = []
        blocks = []
        for tree in trees:
            trunk, length = len(ids), max(branch.prefix for branch in tree.branches)
            ids += tree.trunk[:length]
            positions += range(length)
            weights += trunk_weights(tree, context_weight)[:length]
            size = -(-length // -(-length // _TRUNK_BLOCK))
            causal = [Block(trunk + at, min(size, length - at), trunk, at) for at in range(0, length, size)]
            blocks += [Block(trunk, length, trunk, 0, ahead=length - 1)] if tree.bidirectional else causal
            for branch in tree.branches:
                blocks.append(Block(len(ids), len(branch.ids), trunk, branch.prefix))
                ids += branch.ids
                positions += range(branch.prefix, branch.prefix + len(branch.ids))
                weights += branch.weights
        # Every trunk and branch opens with a weight of 0, so nothing is predicted across a joint.
        targets = np.flatnonzero(weights)
        self.ids, self.positions, self._predicting = (
            torch.tensor(_rounded(row), device=device) for row in (ids, positions, targets - 1)
        )
        self.labels = self.ids[self._predicting[: len(targets)] + 1]
        self.weights = torch.tensor(np.take(weights, targets), dtype=torch.float32, device=device)
        self._plan(blocks, device)

    def logits(self, model: Any) -> Tensor:
        """[targets, V], in the order of `labels` and `weights`."""
        outputs = model(
            input_ids=self.ids[None],
            position_ids=self.positions[None],
            attend=self._attend,
            logits_to_keep=self._predicting,
            use_cache=False,
        )
        return outputs.logits.squeeze(0)[: len(self.labels)]

    def _plan(self, blocks: list[Block], device: torch.device) -> None:
        self._masks, queries, keys, real = [], [], [], []
        for group in _grouped(blocks, _SPARE_SCORES.get(device.type, _SPARE_SCORES["cuda"])):
            start, length, trunk, prefix, ahead = np.array(group).T[..., None]
            row, column = (
                np.arange(size + -size % _BLOCK_STEP) for size in (length.max(), (prefix + length).max())
            )
            queries.append((start + np.minimum(row, length - 1)).ravel())
            own = start + np.minimum(column - prefix, length - 1)
            keys.append(np.where(column < prefix, trunk + column, own).ravel())
            real.append((row < length).ravel())
            last_seen = torch.tensor(prefix + np.maximum(row, ahead), device=device)[:, None, :, None]
            hidden = torch.arange(len(column), device=device) > last_seen
            self._masks.append(torch.where(hidden, -torch.inf, 0.0))  # [G,1,Q,K]
        self._sizes = [len(part) for part in queries], [len(part) for part in keys]
        gathered, kept = np.concatenate(queries), np.flatnonzero(np.concatenate(real))
        indices = gathered, np.concatenate(keys), _rounded(kept[np.argsort(gathered[kept])])
        self._queries, self._keys, self._order = (torch.tensor(index, device=device) for index in indices)

    def _attend(self, _: int, query: Tensor, key: Tensor, value: Tensor, scale: float, rate: float) -> Tensor:
        def gather(states: Tensor, index: Tensor, sizes: list[int]) -> tuple[Tensor, ...]:
            tokens = states.squeeze(0).transpose(0, 1)
            if tokens.shape[1] < query.shape[1]:
                tokens = tokens.repeat_interleave(query.shape[1] // tokens.shape[1], 1)
            return tokens.flatten(1).index_select(0, index).split(sizes)

        outputs = []
        for mask, *parts in zip(
            self._masks,
            gather(query, self._queries, self._sizes[0]),
            gather(key, self._keys, self._sizes[1]),
            gather(value, self._keys, self._sizes[1]),
            strict=True,
        ):
            q, k, v = (
                part.view(len(mask), -1, query.shape[1], query.shape[3]).transpose(1, 2) for part in parts
            )
            if rate and q.is_cpu:  # the fused CPU kernel has no dropout
                output = dropout(((q * scale) @ k.mT).add_(mask).softmax(-1), rate) @ v
            else:
                output = scaled_dot_product_attention(q, k, v, mask.to(q.dtype), rate, scale=scale)
            outputs.append(output.transpose(1, 2).flatten(0, 1).flatten(1))
        return torch.cat(outputs).index_select(0, self._order).view(1, -1, query.shape[1], query.shape[3])


def trunk_weights(tree: Tree, context_weight: float) -> list[float]:
    """A history token counts once for each turn that reads it, as it would in per-turn training."""
    weights = np.zeros(len(tree.trunk))
    for branch in tree.branches if context_weight else ():
        weights[1 : branch.prefix] += context_weight
    return weights.tolist()


def _rounded(indices: Any) -> np.ndarray:
    """With zeros added up to the next step. Nothing attends to them, and no loss counts them."""
    return np.pad(indices, (0, -len(indices) % _TOKEN_STEP))


def _grouped(blocks: list[Block], spare: int) -> list[list[Block]]:
    groups: list[list[Block]] = []
    sizes: list[tuple[int, int, int]] = []  # rows, columns, and the scores that are really needed
    for block in sorted(blocks, key=lambda block: -block.length * (block.prefix + block.length)):
        columns = block.prefix + block.length
        grown = [
            (max(r, block.length), max(c, columns), need + block.length * columns) for r, c, need in sizes
        ]
        waste = [
            (len(group) + 1) * r * c - 1.15 * need for group, (r, c, need) in zip(groups, grown, strict=True)
        ]
        if waste and min(waste) <= spare:
            best = waste.index(min(waste))
            groups[best].append(block)
            sizes[best] = grown[best]
        else:
            groups.append([block])
            sizes.append((block.length, columns, block.length * columns))
    return groups

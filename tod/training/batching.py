"""Batches by token budget. An epoch is a function of the seed and its number, and every process plans all of it.

So a resumed run sees what an unbroken one would, and a step's denominators need no communication.
"""

import heapq
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tod.model.trees import Tree
from tod.training.packing import trunk_weights


@dataclass
class Batch:
    trees: list[Tree]
    seed: int  # for its dropout and its samples
    step_weight: float  # of all targets in its optimiser step, over every process
    step_turns: int


class Batches:
    """The Trainer's data loader. The number of batches is the same in every epoch."""

    def __init__(
        self,
        trees_for_epoch: Callable[[int], list[Tree]],
        tokens: int,
        seed: int,
        context_weight: float = 0.0,
        trees_per_batch: int | None = None,
        accumulation: int = 1,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self._trees_for_epoch, self._seed, self._context_weight = trees_for_epoch, seed, context_weight
        self._rank, self._processes, self._per_step = rank, processes, accumulation * processes
        trees = trees_for_epoch(0)
        self.filler = trees[0]
        self.turns = sum(len(tree.branches) for tree in trees)
        self.cut_turns = sum(branch.cut for tree in trees for branch in tree.branches)
        wanted = max(sum(map(len, trees)) / tokens, len(trees) / (trees_per_batch or math.inf))
        self.steps = math.ceil(min(wanted, len(trees)) / self._per_step)
        self.epoch = self.skipped = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps * self._per_step // self._processes

    def __iter__(self) -> Iterator[dict[str, Batch]]:
        skipped, self.skipped = self.skipped, 0
        batches = self._plan()[self._rank :: self._processes]
        return ({"batch": batch} for batch in batches[skipped:])

    def _plan(self) -> list[Batch]:
        chance = random.Random(f"{self._seed}/{self.epoch}")
        trees = list(self._trees_for_epoch(self.epoch))
        chance.shuffle(trees)
        # Large trees go first, each to the emptiest batch, so that batches come out nearly equal.
        trees.sort(key=lambda tree: -len(tree).bit_length())
        shares: list[list[Tree]] = [[] for _ in range(self.steps * self._per_step)]
        loads = [(0, index) for index in range(len(shares))]
        for tree in trees:
            load, index = loads[0]
            shares[index].append(tree)
            heapq.heapreplace(loads, (load + len(tree), index))
        chance.shuffle(shares)
        batches = []
        for start in range(0, len(shares), self._per_step):
            step = shares[start : start + self._per_step]
            weight = sum(target_weight(tree, self._context_weight) for share in step for tree in share)
            turns = sum(len(tree.branches) for share in step for tree in share)
            batches += [Batch(share, chance.getrandbits(31), weight, turns) for share in step]
        return batches


def target_weight(tree: Tree, context_weight: float = 0.0) -> float:
    history = sum(trunk_weights(tree, context_weight)) if context_weight else 0
    return history + sum(sum(branch.weights) for branch in tree.branches)

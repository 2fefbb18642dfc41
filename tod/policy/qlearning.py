"""The Q-learner and replay buffer that Deep Dyna-Q and lead collection share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tod.policy.network import Adam, Array, Network, softmax
from tod.policy.stored import pack, unpack

Batch = dict[str, Array]
"""Columns of equal length. TD needs state, legal, action, reward, next_state, next_legal and done."""

ADVANTAGE_RATE = 0.5  # of the learning rate


@dataclass(frozen=True)
class Learner:
    target: bool = True  # a lagging copy values the next state
    double: bool = False  # the online network picks the next action, the copy values it
    dueling: bool = False  # Q = V + A - mean A


LEARNERS = {
    "dqn": Learner(target=False),
    "target": Learner(),
    "double": Learner(double=True),
    "dueling": Learner(double=True, dueling=True),
}


class Replay:
    """Keeps the newest `capacity` rows."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: Batch = {}
        self._strata: tuple[Array, Array, Array] | None = None

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, batch: Batch) -> None:
        count = min(len(batch["action"]), self.capacity)
        places = (self.added + np.arange(count)) % self.capacity
        for name, column in batch.items():
            if name not in self.columns:
                self.columns[name] = np.zeros((self.capacity, *column.shape[1:]), column.dtype)
            self.columns[name][places] = column[len(column) - count :]
        self.added, self._strata = self.added + count, None

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return self._rows((rng.random(size) * len(self)).astype(np.intp))

    def sample_by_action(self, size: int, rng: np.random.Generator) -> Batch:
        """Every action equally often. The column `weight` restores their true shares in a loss."""
        if self._strata is None:
            actions = self.columns["action"][: len(self)]
            order = np.argsort(actions, kind="stable")
            _, starts, counts = np.unique(actions[order], return_index=True, return_counts=True)
            self._strata = order, starts, counts
        order, starts, counts = self._strata
        strata = rng.integers(len(counts), size=size)
        weight = (counts[strata] * len(counts) / len(self)).astype(np.float32)
        return self._rows(order[starts[strata] + rng.integers(counts[strata])]) | {"weight": weight}

    def _rows(self, places: Array) -> Batch:
        return {name: column.take(places, 0) for name, column in self.columns.items()}


class QLearner:
    def __init__(
        self,
        blocks: Sequence[tuple[int, int]],
        hidden: Sequence[int],
        n_actions: int,
        learner: str,
        rng: np.random.Generator,
        gamma: float = 0.9,
        rate: float = 1e-3,
    ) -> None:
        self.learner, self.kind, self.n_actions, self.gamma = learner, LEARNERS[learner], n_actions, gamma
        self.online = Network(blocks, [*hidden, n_actions + self.kind.dueling], rng)
        self.target = Network(blocks, self.online.sizes, rng) if self.kind.target else self.online
        self.synchronize()
        rates = np.full_like(self.online.weights, rate)
        if self.kind.dueling:  # the last output is V, the others are A
            for part in self.online.layers(rates)[-1]:
                part[..., :-1] *= ADVANTAGE_RATE
        self.optimizer = Adam(self.online, rates)

    def copy(self, rate: float = 1e-3) -> "QLearner":
        """The same weights, with a fresh optimiser."""
        blocks, hidden, rng = self.online.blocks, self.online.sizes[:-1], np.random.default_rng(0)
        twin = QLearner(blocks, hidden, self.n_actions, self.learner, rng, self.gamma, rate)
        twin.online.weights[:] = self.online.weights
        twin.synchronize()
        return twin

    def synchronize(self) -> None:
        self.target.weights[:] = self.online.weights

    def values(self, states: Array) -> Array:
        return self._q(self.online(states))

    def best(self, states: Array, legal: Array) -> Array:
        return np.where(legal, self.values(states), -np.inf).argmax(1)

    def targets(self, batch: Batch) -> Array:
        """r + γ·Q(s', a'), where a' is the best legal action."""
        later = self._q(self.target(batch["next_state"]))
        picker = self.values(batch["next_state"]) if self.kind.double else later
        chosen = np.where(batch["next_legal"], picker, -np.inf).argmax(1)
        return batch["reward"] + self.gamma * ~batch["done"] * later[np.arange(len(later)), chosen]

    def update(
        self, batch: Batch, td: float = 1.0, imitation: float = 0.0, gap: float = 0.0, delta: float = 1.0
    ) -> None:
        """One step on td·Huber_delta(Q(s, a) - target) + imitation·cross-entropy(Q(s, ·), the human's action).

        `gap` is advantage learning: the target falls by that share of the action's distance from the best.
        Imitation needs the columns `human` and `weight`.
        """
        activations = self.online.forward(batch["state"])
        q = self._q(activations[-1])
        rows, slope = np.arange(len(q)), np.zeros_like(q)
        if imitation:
            slope = softmax(q, batch["legal"])
            slope[rows, batch["human"]] -= 1
            slope *= imitation * batch["weight"][:, None]
        if td:
            error = q[rows, batch["action"]] - self.targets(batch)
            if gap:
                error += gap * (np.where(batch["legal"], q, -np.inf).max(1) - q[rows, batch["action"]])
            slope[rows, batch["action"]] += td * np.minimum(np.maximum(error, -delta), delta)
        if self.kind.dueling:
            total = slope.sum(1, keepdims=True)
            slope = np.hstack([slope - total / self.n_actions, total])
        self.online.backward(activations, slope / len(q))
        self.optimizer.step()

    def _q(self, outputs: Array) -> Array:
        if not self.kind.dueling:
            return outputs
        advantage = outputs[:, :-1]
        return advantage + (outputs[:, -1:] - advantage.sum(1, keepdims=True) / self.n_actions)

    def to_json(self) -> dict[str, Any]:
        shape = {"blocks": self.online.blocks, "hidden": self.online.sizes[:-1], "n_actions": self.n_actions}
        weights = pack(self.online.weights, "<f4")
        return shape | {"learner": self.learner, "gamma": self.gamma, "weights": weights}

    @classmethod
    def from_json(cls, record: dict[str, Any], width: int, n_actions: int) -> "QLearner":
        """Refuses a network that does not take `width` inputs and give `n_actions` values."""
        weights, blocks = unpack(record["weights"], "<f4"), [(a, b) for a, b in record["blocks"]]
        widths = [sum(out for _, out in blocks), *record["hidden"], n_actions]
        least = sum(a * b for a, b in [*blocks, *pairwise(widths)])
        if (sum(a for a, _ in blocks), record["n_actions"]) != (width, n_actions) or least > len(weights):
            raise ValueError("the network does not fit the slots")
        if not np.isfinite(weights).all():
            raise ValueError("the weights are not all numbers")
        rng = np.random.default_rng(0)
        loaded = cls(blocks, record["hidden"], n_actions, record["learner"], rng, float(record["gamma"]))
        loaded.online.weights[:] = weights
        loaded.synchronize()
        return loaded

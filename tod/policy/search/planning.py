"""Value iteration over which attributes are filled. A state is an integer: bit i is the table's attribute i."""

from collections.abc import Sequence

import numpy as np

from tod.errors import UserError, suggestion
from tod.policy.network import Array
from tod.policy.search.table import Table

MAX_ATTRIBUTES = 20
TERMINAL_REWARD, STEP_REWARD = 100, -1
SAMPLED_ROWS, ENOUGH = 100, 0.9


def terminal_by_rules(attributes: Sequence[str], rules: Sequence[str]) -> Array:
    """Which states are terminal. A rule is `album+composer`, or a number: any that many attributes."""
    states = _states(len(attributes))
    terminal = states == states[-1]
    for rule in rules:
        if rule.isdecimal() and rule not in attributes:
            terminal |= np.bitwise_count(states) >= int(rule)
            continue
        for name in set(names := rule.split("+")) - set(attributes):
            raise UserError(f"terminal rule {rule}: {name!r} is no attribute; {suggestion(name, attributes)}")
        needed = sum(1 << attributes.index(name) for name in set(names))
        terminal |= states & needed == needed
    return terminal


def terminal_by_table(table: Table, limit: int) -> Array:
    """A state is terminal when its attributes narrow nine in ten sampled rows to `limit` results."""
    states, rng = _states(len(table.columns)), np.random.default_rng(0)
    narrowed, sample = np.zeros(len(states), np.int32), rng.permutation(table.size)[:SAMPLED_ROWS]
    for row in sample:
        agreeing = np.zeros(table.size, np.int32)  # for each row, the answers that it survives
        for bit, column in enumerate(table.columns.values()):
            cell = column.cell(row)
            agreeing[column.holders(cell[rng.integers(len(cell))]) if cell else slice(None)] |= 1 << bit
        narrowed += _over_supersets(np.bincount(agreeing, minlength=len(states)).astype(np.int32)) <= limit
    return (narrowed >= ENOUGH * len(sample)) | (states == states[-1])


def worths(terminal: Array, gamma: float) -> Array:
    """Each state's worth on arrival, reward + γ·v, where v is the mean worth of its successors.

    A user may fill several slots in a turn, so every strict superset is a successor, and all are equally
    likely. No path is longer than the number of attributes, so that many sweeps reach the fixed point.
    """
    count = len(terminal).bit_length() - 1
    successors = np.maximum(2.0 ** (count - np.bitwise_count(_states(count))) - 1, 1)
    worth = np.where(terminal, TERMINAL_REWARD, STEP_REWARD).astype(float)
    for _ in range(count):
        v = (_over_supersets(worth.copy()) - worth) / successors
        worth = np.where(terminal, TERMINAL_REWARD, STEP_REWARD + gamma * v)
    return worth.round(6)  # so that symmetric states tie exactly


def _over_supersets(values: Array) -> Array:
    """In place, each state's entry becomes the sum over the states that contain it."""
    for bit in range(len(values).bit_length() - 1):
        halves = values.reshape(-1, 2, 1 << bit)
        halves[:, 0] += halves[:, 1]
    return values


def _states(count: int) -> Array:
    if count > MAX_ATTRIBUTES:
        raise UserError(f"{count} attributes are too many to plan over; choose at most {MAX_ATTRIBUTES}")
    return np.arange(1 << count)

"""A simulated user who has one row in mind, and what a policy scores with such users."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tod.policy.network import Array
from tod.policy.report import mean_interval
from tod.policy.search.policy import SearchPolicy
from tod.policy.search.table import Table

CURVE_TURNS = 8


class Seeker(NamedTuple):
    target: int
    answers: dict[str, str]  # what the user can say
    opening: list[str]  # what the user says unasked


def seekers(table: Table, terminal: Array, count: int, seed: str, knows: Mapping[str, float]) -> list[Seeker]:
    """Each opens in a random state that is not terminal, and knows an attribute with the chance in `knows`."""
    rng, states, made = random.Random(seed), np.flatnonzero(~terminal).tolist() or [0], []
    for _ in range(count):
        target, state = rng.randrange(table.size), rng.choice(states)
        cells = {slot: column.cell(target) for slot, column in table.columns.items()}
        answers = {
            s: rng.choice(cell) for s, cell in cells.items() if cell and rng.random() < knows.get(s, 1)
        }
        made.append(
            Seeker(target, answers, [s for i, s in enumerate(cells) if state >> i & 1 and s in answers])
        )
    return made


def converse(policy: SearchPolicy, seeker: Seeker, learn: bool = False) -> tuple[int, bool]:
    """The user's turns, the opening included, and whether the target was offered."""
    known, turns = {slot: seeker.answers[slot] for slot in seeker.opening}, 1
    declined: set[str] = set()
    while slot := policy.next_slot(known, declined):
        turns += 1
        if learn:
            policy.learn(known, slot, slot in seeker.answers)
        if slot in seeker.answers:
            known[slot] = seeker.answers[slot]
        else:
            declined.add(slot)
    return turns, seeker.target in policy.offer(known)


def evaluate(policy: SearchPolicy, users: Sequence[Seeker]) -> tuple[dict[str, Any], Array]:
    """The scores, and each user's turns."""
    turns, found = np.array([converse(policy, user) for user in users]).T
    curve = [float((found & (turns <= most)).mean()) for most in range(1, CURVE_TURNS + 1)]
    scores = {
        "mean_turns": float(turns.mean()),
        "mean_turns_interval": mean_interval(turns),
        "success_rate": float(found.mean()),
        "success_within_3": curve[2],
        "success_by_turn": curve,
    }
    return scores, turns

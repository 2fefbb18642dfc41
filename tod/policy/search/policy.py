"""Which attribute to ask for: at random, by priority, by entropy, or by value iteration fused with entropy."""

import math
import random
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from tod.errors import UserError, suggestion
from tod.policy import TABLE_POLICIES, stored
from tod.policy.network import Array
from tod.policy.search import planning
from tod.policy.search.table import Table

PRIOR_ANSWERS = 3  # an attribute starts as if it had been answered this often, so each gets tried


class SearchPolicy:
    """`rules` say which states are terminal; without any, the table does."""

    def __init__(
        self,
        table: Table,
        name: str = "entropy",
        *,
        limit: int = 10,
        gamma: float = 0.8,
        rules: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        if name not in TABLE_POLICIES:
            raise UserError(f"unknown policy {name!r}; {suggestion(name, TABLE_POLICIES)}")
        self.table, self.name, self.limit, self.gamma = table, name, limit, gamma
        self.rules, self.seed, self._rng = list(rules), seed, random.Random(seed)
        self.asked, self.answered = dict.fromkeys(table.columns, 0.0), dict.fromkeys(table.columns, 0.0)
        self._bit = {attribute: 1 << place for place, attribute in enumerate(table.columns)}
        self._entropies = lru_cache(maxsize=4096)(self._measure)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "limit", "gamma", "rules", "seed")}

    def but(self, **changes: Any) -> "SearchPolicy":
        """A copy with other settings. It keeps what has been learned and, where it still holds, computed."""
        other = SearchPolicy(self.table, **self.settings | changes)
        other.asked, other.answered = dict(self.asked), dict(self.answered)
        if (other.limit, other.rules) == (self.limit, self.rules) and "terminal" in vars(self):
            other.terminal, other._entropies = self.terminal, self._entropies
        return other

    @cached_property
    def terminal(self) -> Array:
        if self.rules:
            return planning.terminal_by_rules(list(self.table.columns), self.rules)
        return planning.terminal_by_table(self.table, self.limit)

    @cached_property
    def worth(self) -> Array:
        return planning.worths(self.terminal, self.gamma)

    def next_slot(self, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
        given = {slot: value for slot, value in known.items() if value and slot not in declined}
        unasked = [slot for slot in self.table.columns if slot not in given and slot not in declined]
        if self.name in ("random", "priority"):
            if not unasked or len(self.table.matches(given)) <= self.limit:
                return None
            return self._rng.choice(unasked) if self.name == "random" else unasked[0]
        needed, entropies = self._entropies(frozenset(given.items()))
        # Bits beyond those needed save no turn, and finishing at once beats getting halfway twice as often.
        # Until something is learned, this orders the attributes as entropy alone does.
        gains = {
            slot: (min(entropy, needed) ** 2 * self.answer_rate(slot), entropy)
            for slot in unasked
            if (entropy := entropies.get(slot))
        }
        best = max(gains, key=gains.__getitem__, default=None)
        if self.name == "entropy" or best is None:
            return best
        # The full state is terminal and a successor of every other, so the best successor splits into every
        # step that is left. The plan assumes that users answer, so it may not pick a harder step than `best`.
        steps = [slot for slot in gains if self.answer_rate(slot) >= self.answer_rate(best)]
        state = sum(self._bit.get(slot, 0) for slot in given)
        return max(steps, key=lambda slot: (self.worth[state | self._bit[slot]], gains[slot]))

    def _measure(self, constraints: frozenset[tuple[str, str]]) -> tuple[float, dict[str, float]]:
        """The bits still needed before an offer, and each other attribute's entropy over the results."""
        known = dict(constraints)
        rows = self.table.matches(known)
        if len(rows) <= self.limit:
            return 0, {}
        others = (slot for slot in self.table.columns if slot not in known)
        return math.log2(len(rows) / self.limit), {
            s: round(self.table.columns[s].entropy(rows), 9) for s in others
        }

    def offer(self, known: Mapping[str, str]) -> list[int]:
        """Positions of the first `limit` matching rows."""
        return self.table.matches(known)[: self.limit].tolist()

    def learn(self, known: Mapping[str, str], slot: str, answered: bool) -> None:
        """Count one question that was put when `known` was known.

        Entropy already allows for empty cells, so a question counts only as far as the results had a value.
        """
        if len(rows := self.table.matches(known)):
            self.asked[slot] += float((self.table.columns[slot].sizes[rows] > 0).mean())
            self.answered[slot] += answered

    def answer_rate(self, slot: str) -> float:
        return min(1.0, (self.answered[slot] + PRIOR_ANSWERS) / (self.asked[slot] + PRIOR_ANSWERS))

    def save(self, path: str | Path) -> None:
        learned = {"asked": self.asked, "answered": self.answered}
        stored.write(path, "search", self.settings | learned | {"table": self.table.to_json()})


def from_json(record: dict[str, Any]) -> SearchPolicy:
    policy = SearchPolicy(
        Table.from_json(record["table"]),
        record["name"],
        limit=int(record["limit"]),
        gamma=float(record["gamma"]),
        rules=list(map(str, record["rules"])),
        seed=int(record["seed"]),
    )
    for slot in policy.table.columns:
        policy.asked[slot], policy.answered[slot] = (
            float(record["asked"][slot]),
            float(record["answered"][slot]),
        )
        if not (policy.asked[slot] >= 0 and policy.answered[slot] >= 0):
            raise ValueError(f"the counts of {slot} are negative")
    return policy

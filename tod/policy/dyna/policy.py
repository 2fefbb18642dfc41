"""A trained Deep Dyna-Q agent."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tod.policy import stored
from tod.policy.dyna.task import BOOKING, MAX_TURNS, TICKET, Move, Moves
from tod.policy.dyna.tracker import Reply, Tracker
from tod.policy.network import Array, to_array
from tod.policy.qlearning import QLearner


class DynaPolicy:
    def __init__(self, moves: Moves, q: QLearner, masked: bool) -> None:
        self.moves, self.q, self.masked = moves, q, masked

    def __call__(self, states: Array, legal: Array, trackers: Sequence[Tracker]) -> Sequence[int]:
        return self.q.best(states, legal).tolist()

    def next_slot(self, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
        """The best of the open questions and booking, had each settled slot been asked for in turn."""
        settled = [slot for slot in self.moves.slots if known.get(slot) or slot in declined]
        tracker = Tracker(self.moves, Reply("request", dict.fromkeys(settled[:2], ""), TICKET))
        for slot in settled[2:]:
            tracker.say(self.moves.index[Move("request", slot)], "")
            tracker.hear(Reply("inform", {slot: ""}))
        tracker.turns = min(tracker.turns, MAX_TURNS)
        legal = np.array([[m.act == "request" and m.slot not in settled for m in self.moves.all]])
        legal[0, self.moves.index[Move("inform", BOOKING)]] = True
        move = self.moves.all[self.q.best(to_array([tracker.state()], Tracker.width(self.moves)), legal)[0]]
        return move.slot if move.act == "request" else None

    def save(self, path: str | Path) -> None:
        slots = {"slots": self.moves.slots, "columns": self.moves.columns}
        stored.write(path, "dyna", slots | {"masked": self.masked, "q": self.q.to_json()})


def from_json(record: dict[str, Any]) -> DynaPolicy:
    moves = Moves(record["slots"], record["columns"])
    q = QLearner.from_json(record["q"], Tracker.width(moves), len(moves.all))
    return DynaPolicy(moves, q, record["masked"])

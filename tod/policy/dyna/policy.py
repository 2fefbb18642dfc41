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
    """`topic` is what every user opened with in training, and `common` what most users cared about."""

    def __init__(
        self, moves: Moves, q: QLearner, masked: bool, topic: Sequence[str], common: Sequence[str]
    ) -> None:
        self.moves, self.q, self.masked, self.topic, self.common = moves, q, masked, list(topic), list(common)

    def __call__(self, states: Array, legal: Array, trackers: Sequence[Tracker]) -> Sequence[int]:
        return self.q.best(states, legal).tolist()

    def next_slot(self, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
        """The best of the open questions and booking, had each settled slot been asked for in turn.

        The agent's other moves, such as "anything else?", are not to be had here. So the topic comes first,
        and booking waits for the common slots.
        """
        settled = [slot for slot in self.moves.slots if known.get(slot) or slot in declined]
        tracker = Tracker(self.moves, Reply("request", dict.fromkeys(settled[:2], ""), TICKET))
        for slot in settled[2:]:
            tracker.say(self.moves.index[Move("request", slot)], "")
            tracker.hear(Reply("inform", {slot: ""}))
        tracker.turns = min(tracker.turns, MAX_TURNS)
        due = {*self.topic} - {*settled} or {*self.common} - {*settled}
        unasked = due or {*self.moves.slots} - {*settled}
        legal = np.array([[m.act == "request" and m.slot in unasked for m in self.moves.all]])
        legal[0, self.moves.index[Move("inform", BOOKING)]] = not due
        move = self.moves.all[self.q.best(to_array([tracker.state()], Tracker.width(self.moves)), legal)[0]]
        return move.slot if move.act == "request" else None

    def save(self, path: str | Path) -> None:
        slots = {
            "slots": self.moves.slots,
            "columns": self.moves.columns,
            "topic": self.topic,
            "common": self.common,
        }
        stored.write(path, "dyna", slots | {"masked": self.masked, "q": self.q.to_json()})


def from_json(record: dict[str, Any]) -> DynaPolicy:
    moves = Moves(record["slots"], record["columns"])
    q = QLearner.from_json(record["q"], Tracker.width(moves), len(moves.all))
    if not {*record["columns"], *record["topic"], *record["common"]} <= {*moves.slots}:
        raise ValueError("a slot is missing")
    return DynaPolicy(moves, q, record["masked"], record["topic"], record["common"])

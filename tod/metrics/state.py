"""State tracking: exact match of whole states, and which slots went wrong."""

from collections.abc import Iterable
from typing import NamedTuple

from tod.corpus import Dialogue, Schema, Turn
from tod.metrics.predictions import Prediction, Predictions
from tod.metrics.protocols import rules_for
from tod.metrics.rules import Rules, Slots


class StateMatch(NamedTuple):
    """One turn's two states, normalised alike. Unparseable output has no slots, and is never correct."""

    gold: Slots
    predicted: Slots
    unparseable: bool

    @property
    def correct(self) -> bool:
        return self.gold == self.predicted and not self.unparseable

    @property
    def agreeing(self) -> int:
        return len(self.gold.items() & self.predicted.items())

    def errors(self) -> dict[tuple[str, str], str]:
        """(domain, slot) -> "missed", "invented" or "wrong"."""
        return {
            slot: "missed" if slot not in self.predicted else "wrong" if slot in self.gold else "invented"
            for slot in self.gold | self.predicted
            if self.gold.get(slot) != self.predicted.get(slot)
        }


def match_state(rules: Rules, turn: Turn, prediction: Prediction) -> StateMatch:
    unparseable = prediction.unparseable or prediction.state is None
    predicted = {} if unparseable else rules.comparable(prediction.state or {})
    return StateMatch(rules.comparable(turn.state), predicted, unparseable)


def joint_goal_accuracy(schema: Schema, dialogues: Iterable[Dialogue], predictions: Predictions) -> float:
    """The percentage of turns whose whole state is right. Every turn needs a prediction."""
    rules = rules_for(schema)
    correct = [
        match_state(rules, turn, prediction).correct
        for dialogue in dialogues
        for turn, prediction in zip(dialogue.turns, predictions[dialogue.id], strict=True)
    ]
    return 100 * sum(correct) / len(correct)

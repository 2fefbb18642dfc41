"""The lead-collecting policy and its four guards."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tod.errors import UserError
from tod.policy import stored
from tod.policy.leads.conversation import HISTORY, Conversation, Situation
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.flow import Flow, Message
from tod.policy.network import Array, to_array
from tod.policy.qlearning import QLearner

TIE = 0.01  # Q values closer than this are a tie
CHUNK = 4096  # situations encoded at once


class Decision(NamedTuple):
    slot: str | None
    reason: Literal["flow", "policy", "tie", "not allowed", "handover", "done"]


class FlowPolicy:
    """The configured flow: its first slot that may be asked. Masks and the handover bind every policy."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.slots = flow, list(flow.slots)

    def decide(self, situations: Sequence[Situation]) -> list[Decision]:
        decisions = [Decision(None, "handover" if moment.legal else "done") for moment in situations]
        free = [i for i, moment in enumerate(situations) if moment.legal and not moment.stuck]
        for start in range(0, len(free), CHUNK):
            places = free[start : start + CHUNK]
            some = [situations[place] for place in places]
            legal = to_array([moment.legal for moment in some], len(self.slots), bool)
            for place, decision in zip(places, self._choose(some, legal), strict=True):
                decisions[place] = decision
        return decisions

    def _choose(self, situations: Sequence[Situation], legal: Array) -> list[Decision]:
        return [Decision(self.slots[first], "flow") for first in legal.argmax(1).tolist()]

    def next_slot(self, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
        """As if each known slot had been asked for in turn. Declining one way of contact refuses them all."""
        conversation = Conversation(self.flow)
        conversation.hear(Message("", refused=any(slot in declined for slot in self.flow.contacts)))
        for slot in (slot for slot in known if known[slot] and slot in self.flow.slots):
            conversation.ask(slot)
            conversation.hear(self.flow.understand(known[slot], slot)._replace(filled=(slot,)))
        conversation.closed.update(declined)
        return self.decide([conversation.situation()._replace(stuck=False)])[0].slot


class LeadPolicy(FlowPolicy):
    """`habits` count how often the human agents asked each question."""

    def __init__(self, flow: Flow, q: QLearner, encoder: Encoder, habits: Sequence[int]) -> None:
        super().__init__(flow)
        self.q, self.encoder, self.habits = q, encoder, np.array(habits, int).reshape(len(flow.slots))

    def values(self, situations: Sequence[Situation]) -> Array:
        texts = self.encoder([text for moment in situations for text in moment.texts])
        if HISTORY * self.encoder.width != self.q.online.blocks[0][0]:
            raise UserError(f"{self.encoder.model} is not the encoder that this policy was trained with")
        features = to_array([moment.features for moment in situations], sum(Conversation.widths(self.flow)))
        return self.q.values(np.hstack([texts.reshape(len(situations), -1), features]))

    def _choose(self, situations: Sequence[Situation], legal: Array) -> list[Decision]:
        # The logs say nothing of a question that nobody asked; it is left to the flow.
        eligible = legal & (self.habits > 0)
        q, rows = np.where(eligible, self.values(situations), -np.inf), np.arange(len(legal))
        order = np.argsort(-q, axis=1, kind="stable")
        best, second = order[:, 0], order[:, min(1, len(self.slots) - 1)]
        tied = (q[rows, second] > q[rows, best] - TIE) & (self.habits[second] > self.habits[best])
        chosen, decisions = np.where(tied, second, best), super()._choose(situations, legal)
        for row in np.flatnonzero(eligible[rows, chosen]).tolist():
            slot = self.slots[chosen[row]]
            if self.flow.allowed and slot not in self.flow.allowed:
                decisions[row] = Decision(decisions[row].slot, "not allowed")
            else:
                decisions[row] = Decision(slot, "tie" if tied[row] else "policy")
        return decisions

    def save(self, path: str | Path) -> None:
        parts = {"flow": self.flow.to_json(), "encoder": self.encoder.model, "habits": self.habits.tolist()}
        stored.write(path, "leads", parts | {"q": self.q.to_json()})


def from_json(record: dict[str, Any]) -> LeadPolicy:
    flow = Flow.from_json(record["flow"], "flow")
    width = record["q"]["blocks"][0][0] + sum(Conversation.widths(flow))
    q = QLearner.from_json(record["q"], width, len(flow.slots))
    return LeadPolicy(flow, q, Encoder(str(record["encoder"])), record["habits"])

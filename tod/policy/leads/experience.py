"""Logged chats as transitions, one for each question."""

from collections.abc import Sequence

import numpy as np

from tod.policy.leads.conversation import HISTORY, Chat, Conversation
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.flow import Flow
from tod.policy.leads.rewards import rewards
from tod.policy.network import to_array
from tod.policy.qlearning import Batch


class Experience:
    """`rows` hold each sentence's number; with its vector in every row they would fill the memory."""

    def __init__(self, flow: Flow, chats: Sequence[Chat], encoder: Encoder) -> None:
        texts = list(dict.fromkeys(["", *(message.text for chat in chats for message in chat.messages)]))
        number, place = ({name: n for n, name in enumerate(names)} for names in (texts, flow.slots))
        self._vectors, self.widths = encoder(texts), (HISTORY * encoder.width, *Conversation.widths(flow))
        steps = [(chat, turn) for chat in chats for turn in range(len(chat.questions))]
        before = [chat.situations[turn] for chat, turn in steps]
        after = [chat.situations[min(turn + 1, len(chat.situations) - 1)] for chat, turn in steps]
        self.rows: Batch = {
            "action": np.array([place[chat.questions[turn]] for chat, turn in steps]),
            "reward": np.array([reward for chat in chats for reward in rewards(chat)], np.float32),
            "done": np.array([turn + 1 == len(chat.questions) for chat, turn in steps]),
            "turn": np.array([turn for _, turn in steps]),
            "lead_at": np.array([-1 if chat.lead_at is None else chat.lead_at for chat, _ in steps]),
        }
        for prefix, moments in (("", before), ("next_", after)):
            features = [moment.features for moment in moments]
            self.rows[f"{prefix}texts"] = np.array([[number[text] for text in m.texts] for m in moments])
            self.rows[f"{prefix}features"] = to_array(features, sum(self.widths[1:]), bool)
            self.rows[f"{prefix}legal"] = to_array([moment.legal for moment in moments], len(place), bool)

    def with_states(self, rows: Batch) -> Batch:
        """Some of the rows, with the networks' inputs."""
        batch = dict(rows)
        for prefix in ("", "next_"):
            texts = self._vectors[rows[f"{prefix}texts"]].reshape(len(rows["action"]), -1)
            batch[f"{prefix}state"] = np.hstack([texts, rows[f"{prefix}features"]])
        return batch

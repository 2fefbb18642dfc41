"""One live chat: the flow's nodes speak, and a policy chooses the questions or only watches."""

import json
from collections.abc import Sequence
from pathlib import Path

from tod.policy.leads.conversation import Conversation
from tod.policy.leads.policy import Decision, FlowPolicy


class Assistant:
    """With `shadow`, the flow acts, and each turn where the policy would have differed is added to that file."""

    def __init__(self, policy: FlowPolicy, shadow: str | Path | None = None, name: str = "") -> None:
        self.policy, self.shadow, self.name = policy, shadow, name
        self.conversation = Conversation(policy.flow)
        self.decision: Decision | None = None

    @property
    def over(self) -> bool:
        return self.decision is not None and self.decision.slot is None

    def reply(self, text: str) -> str:
        flow, conversation = self.policy.flow, self.conversation
        message = flow.understand(text, (self.decision and self.decision.slot) or "")
        conversation.hear(message)
        situations = [conversation.situation()]
        decision = self.policy.decide(situations)[0]
        if self.shadow:
            proposed, decision = decision, FlowPolicy(flow).decide(situations)[0]
            log_disagreements(self.shadow, [(self.name, len(conversation.messages), decision, proposed)])
        self.decision = decision
        if decision.slot:
            conversation.ask(decision.slot)
        closing = flow.handover if decision.reason == "handover" else flow.end
        responses = [flow.triggers[intent].response for intent in message.intents]
        return " ".join(
            filter(None, [*responses, flow.slots[decision.slot].ask if decision.slot else closing])
        )


def log_disagreements(path: str | Path, turns: Sequence[tuple[str, int, Decision, Decision]]) -> int:
    """Each turn is (chat, turn, the flow's decision, the policy's). No customer's words are written."""
    records = [
        {
            "format_version": 1,
            "chat": chat,
            "turn": turn,
            "flow": acted.slot,
            "policy": proposed.slot,
            "reason": proposed.reason,
        }
        for chat, turn, acted, proposed in turns
        if acted.slot != proposed.slot
    ]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
    return len(records)

"""A simulated customer and simulated human agents for the example flow. Every number here is made up.

There are three kinds of customer. Each gives contact details more readily after certain questions, and each
may leave at any turn. The kind shows only in the wording, and not always.
"""

import math
import random
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tod.policy.leads.conversation import Chat, Conversation, Situation
from tod.policy.leads.flow import Flow
from tod.policy.leads.policy import Decision, FlowPolicy
from tod.policy.leads.rewards import discounted_return
from tod.policy.network import Array
from tod.policy.report import mean_interval

CURVE_TURNS = 8


class Kind(NamedTuple):
    leaves: float  # the chance at each question
    trust: float  # log-odds of giving contact details when asked at once
    gains: dict[str, float]  # what each filled slot adds to that
    phrases: tuple[str, ...]


KINDS = (
    Kind(
        0.16,
        0.0,
        {"time": 1.5, "service_type": 0.3},
        ("很急", "马上就要", "越快越好", "今天能来人吧", "等不了了"),
    ),
    Kind(
        0.08,
        -1.5,
        {"budget": 2.4, "service_target": 0.6},
        ("多少钱", "价格怎么算", "有优惠吧", "贵了就不做了", "想找便宜点的"),
    ),
    Kind(
        0.04,
        -2.2,
        {"service_type": 0.6, "service_target": 0.8, "confirm": 2.0, "address": -0.4},
        ("先了解一下", "你们正规吧", "怕被坑", "看看再定", "第一次找你们"),
    ),
)
_ANSWERS = {
    "service_type": ("保洁", "要搬家", "空调维修", "做个深度保洁"),
    "service_target": ("家里", "公司", "出租房", "我爸妈家"),
    "address": ("朝阳区", "海淀区", "在浦东", "南山这边"),
    "time": ("今天下午", "明天", "这周末", "下周一"),
    "contact": ("电话 000-0000-0001", "000-0000-0002", "打 00000000003"),
    "budget": ("三百左右", "五百以内", "一千上下"),
    "confirm": ("可以", "好的", "行，就这样"),
}
_DODGES, _REFUSALS = ("还没想好", "再说吧", "不清楚"), ("不方便留电话", "先不留了", "别打电话")


class Customer:
    def __init__(self, rng: random.Random) -> None:
        self.rng, self.kind = rng, rng.choice(KINDS)

    def opening(self) -> str:
        need = [self.rng.choice(_ANSWERS["service_type"])] if self.rng.random() < 0.4 else []
        return self._coloured(["你好", *need], 0.75)

    def answer(self, slot: str, filled: set[str]) -> str | None:
        """None when the customer leaves."""
        rng, kind = self.rng, self.kind
        if rng.random() < kind.leaves:
            return None
        if slot != "contact":
            return (
                rng.choice(_DODGES)
                if rng.random() < 0.08
                else self._coloured([rng.choice(_ANSWERS[slot])], 0.25)
            )
        trust = kind.trust + sum(gain for known, gain in kind.gains.items() if known in filled)
        if rng.random() < 1 / (1 + math.exp(-trust)):
            return rng.choice(_ANSWERS[slot])
        return rng.choice(_REFUSALS) if rng.random() < 0.8 else "等会儿再说"

    def _coloured(self, parts: list[str], chance: float) -> str:
        return "，".join(
            [*parts, self.rng.choice(self.kind.phrases)] if self.rng.random() < chance else parts
        )


class HumanAgents(FlowPolicy):
    """They lean towards the script's next question, and towards contact details as the chat goes on."""

    def __init__(self, flow: Flow, seed: int) -> None:
        super().__init__(flow)
        self.rng = np.random.default_rng([seed, 2])

    def _choose(self, situations: Sequence[Situation], legal: Array) -> list[Decision]:
        leaning = legal.astype(float)
        leaning[np.arange(len(legal)), legal.argmax(1)] += 1
        leaning[:, self.slots.index("contact")] *= 1 + 0.3 * (~legal).sum(1)
        drawn = (leaning / self.rng.exponential(size=legal.shape)).argmax(1)
        return [Decision(self.slots[place], "policy") for place in drawn.tolist()]


def simulate(policy: FlowPolicy, count: int, seed: str) -> list[Chat]:
    """Chats with `count` simulated customers, all in step."""
    rng, understand = random.Random(seed), cache(policy.flow.understand)
    customers, talks = (
        [Customer(rng) for _ in range(count)],
        [Conversation(policy.flow) for _ in range(count)],
    )
    moments: list[list[Situation]] = [[] for _ in range(count)]
    heard = {i: understand(customer.opening()) for i, customer in enumerate(customers)}
    while heard:
        for i, message in heard.items():
            talks[i].hear(message)
            moments[i].append(talks[i].situation())
        live, heard = list(heard), {}
        for i, (slot, _) in zip(live, policy.decide([moments[i][-1] for i in live]), strict=True):
            if slot:
                talks[i].ask(slot)
                if text := customers[i].answer(slot, talks[i].filled):
                    heard[i] = understand(text, slot)
    return [Chat(str(i + 1), t.messages, t.questions, moments[i], t.lead_at) for i, t in enumerate(talks)]


def score(chats: Sequence[Chat]) -> dict[str, Any]:
    """Of chats that a policy really held. A chat is complete when it ends with nothing left to ask."""
    lead_at = np.array([math.inf if chat.lead_at is None else chat.lead_at for chat in chats])
    return {
        "conversion": float(np.isfinite(lead_at).mean()),
        "conversion_interval": mean_interval(np.isfinite(lead_at)),
        "conversion_by_turn": [float((lead_at <= turn).mean()) for turn in range(CURVE_TURNS + 1)],
        "completion": float(np.mean([not (chat.left or chat.situations[-1].legal) for chat in chats])),
        "mean_return": float(np.mean([discounted_return(chat) for chat in chats])),
        "mean_turns": float(np.mean([len(chat.questions) for chat in chats])),
    }

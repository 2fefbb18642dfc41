"""What logs can say about a policy that did not make them. None of it is a measured conversion rate."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from tod.policy.leads.conversation import Chat, Situation
from tod.policy.leads.experience import Experience
from tod.policy.leads.policy import CHUNK, Decision, FlowPolicy
from tod.policy.leads.training import Trainer
from tod.policy.network import Array
from tod.policy.qlearning import QLearner, Replay

COVERED = 0.05  # the least chance that a human asks a question, for the logs to cover it
LEAST_CHANCE = 0.02  # bounds the weight of one step
RESAMPLES, FITTING_STEPS = 400, 1200


def replay(policy: FlowPolicy, chats: Sequence[Chat]) -> list[list[Decision]]:
    """What the policy would have done wherever the human agent asked a question."""
    decisions = iter(policy.decide(_moments(chats)))
    return [[next(decisions) for _ in chat.questions] for chat in chats]


class Judge:
    """Replays policies over chats that `trainer` has not seen. Its clone gives the humans' chances."""

    def __init__(self, trainer: Trainer, chats: Sequence[Chat]) -> None:
        self.chats, self.seed = chats, trainer.seed
        self.experience = Experience(trainer.flow, chats, trainer.encoder)
        self.chances = trainer.behaviour(_moments(chats))

    def diagnose(self, policy: FlowPolicy) -> dict[str, Any]:
        replayed, place = replay(policy, self.chats), {slot: i for i, slot in enumerate(policy.slots)}
        chosen = [[decision.slot for decision in decisions] for decisions in replayed]
        ours = np.array([place[slot] if slot else -1 for slots in chosen for slot in slots])
        theirs, rows = self.experience.rows["action"], np.arange(len(ours))
        distances = map(Levenshtein.distance, chosen, (chat.questions for chat in self.chats))
        turns = self.experience.rows["turn"]
        return {
            "agreement": float((ours == theirs).mean()),
            "agreement_by_turn": (np.bincount(turns, ours == theirs) / np.bincount(turns)).tolist(),
            "coverage": float(((ours < 0) | (self.chances[rows, ours] >= COVERED)).mean()),
            "edit_distance": float(np.mean(list(distances))),
            **estimate(self.chats, chosen, self.chances[rows, theirs], self.seed),
            "fitted_estimate": self._fitted(ours),
            "reasons": dict(Counter(decision.reason for decisions in replayed for decision in decisions)),
        }

    def _fitted(self, ours: Array) -> float:
        """Fitted Q evaluation: a small network learns the chance of a lead when the policy asks from here on.

        It learns from every chat, so it is steadier than importance weighting; but it guesses where the logs
        are silent, and has no interval.
        """
        rows, rng, count = self.experience.rows, np.random.default_rng(self.seed), self.chances.shape[1]
        following, converts = np.roll(ours, -1), rows["lead_at"] == rows["turn"] + 1
        rows = rows | {
            "reward": converts.astype(np.float32),
            "done": rows["done"] | converts | (following < 0),
            "next_legal": following[:, None] == np.arange(count),
        }
        pending = (rows["lead_at"] < 0) | (rows["lead_at"] > rows["turn"])
        memory, firsts = Replay(max(pending.sum(), 1)), pending & (rows["turn"] == 0) & (ours >= 0)
        leads = float(sum(chat.lead_at == 0 for chat in self.chats))
        if firsts.any():
            memory.add({name: column[pending] for name, column in rows.items()})
            q = QLearner(
                [(width, 32) for width in self.experience.widths], [64], count, "target", rng, gamma=1
            )
            for step in range(FITTING_STEPS):
                if step % 40 == 0:
                    q.synchronize()
                q.optimizer.rate = 2e-3 * (1 - step / FITTING_STEPS)
                q.update(self.experience.with_states(memory.sample(128, rng)))
            for some in np.array_split(np.flatnonzero(firsts), firsts.sum() // CHUNK + 1):
                states = self.experience.with_states({name: column[some] for name, column in rows.items()})[
                    "state"
                ]
                leads += float(q.values(states)[np.arange(len(some)), ours[some]].clip(0, 1).sum())
        return leads / len(self.chats)


def estimate(
    chats: Sequence[Chat], chosen: Sequence[Sequence[str | None]], chances: Array, seed: int
) -> dict[str, Any]:
    """The importance-weighted share of chats in which the policy would obtain the lead.

    A chat counts for as long as its agent asked what the policy would, with the inverse of the chance of that.
    At each turn the chats that still count give the shares that convert and that go on; these are chained as
    in a survival curve, so the estimate stays between 0 and 1. `chances` are those of the logged questions.
    The interval is a bootstrap over chats, widened by whatever share outlives every chat that counts.
    """
    # Column 0 is the opening message; column t + 1 is the answer to question t.
    weights, leads, continues = np.zeros((3, len(chats), max(map(len, chosen)) + 1))
    starts, final = np.cumsum([0, *(len(chat.questions) for chat in chats)]), []
    for row, (chat, slots) in enumerate(zip(chats, chosen, strict=True)):
        weight = 1.0
        for turn in range(len(slots) + 1):
            goes_on = chat.lead_at != turn and turn < len(slots) and slots[turn] is not None
            weights[row, turn], leads[row, turn], continues[row, turn] = weight, chat.lead_at == turn, goes_on
            if not goes_on:
                final.append(weight)
            if not goes_on or slots[turn] != chat.questions[turn]:
                break
            weight /= max(chances[starts[row] + turn], LEAST_CHANCE)
    columns, rng = np.hstack([weights, weights * leads, weights * continues]), np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(len(chats), size=len(chats)), minlength=len(chats)) for _ in range(RESAMPLES)
    )
    converted, unknown = _chain(np.array([columns.sum(0), *(counts @ columns for counts in draws)]))
    return {
        "estimate": float(converted[0] / (1 - unknown[0])) if unknown[0] < 0.5 else None,
        "estimate_interval": [
            float(np.quantile(converted, 0.025)),
            float(np.quantile(converted + unknown, 0.975)),
        ],
        "effective_chats": float(np.sum(final) ** 2 / np.square(final).sum()) if final else 0.0,
    }


def _chain(sums: Array) -> tuple[Array, Array]:
    """From each resample's sums by turn: the share that converts, and the share that no chat speaks for."""
    at_risk, leads, continues = np.split(sums, 3, axis=1)
    total = np.maximum(at_risk, 1e-12)
    reaching = np.cumprod(np.hstack([np.ones((len(sums), 1)), continues / total])[:, :-1], axis=1)
    return (reaching * leads / total).sum(1), (reaching * (at_risk == 0)).sum(1)


def _moments(chats: Sequence[Chat]) -> list[Situation]:
    return [moment for chat in chats for moment in chat.situations[: len(chat.questions)]]

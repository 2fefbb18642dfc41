"""The world model: one MLP with heads for the user's action, the reward and the end of the dialogue.

As in the paper, it is given the goal that it plays. It departs in two ways. A reply about the slot that the
agent just named is one class whatever the slot, so a few dialogues teach it about every slot. And since only
the last turn's reward is unknown, the reward head gives the probability that an ending is a success.
"""

import random
from collections.abc import Sequence

import numpy as np

from tod.policy.dyna.dialogues import Users
from tod.policy.dyna.task import ACTS, BOOKING, DONTCARE, NO_MATCH, TICKET, Goal, Task
from tod.policy.dyna.tracker import Reply, Tracker
from tod.policy.dyna.user import opening
from tod.policy.network import Adam, Array, Network, softmax, to_array
from tod.policy.qlearning import Batch, Replay

SAME = "(the agent's slot)"
_KINDS = ("request", "inform", "confirm_question", "confirm_answer", "deny", "thanks", TICKET, BOOKING)
_FLAGS = 11


class WorldModel:
    def __init__(self, task: Task, hidden: int, capacity: int, rate: float, rng: np.random.Generator) -> None:
        self.task, self.rng, self.memory = task, rng, Replay(capacity)
        self._openings = random.Random(int(rng.integers(1 << 32)))
        slots = list(task.moves.bit)
        self.replies = [(act, slot) for act in ("inform", "request") for slot in slots]
        self.replies += [("inform", SAME), ("request", SAME), *((act, "") for act in ACTS)]
        self._class = {reply: place for place, reply in enumerate(self.replies)}
        self._kind = [_KINDS.index(m.slot if m.slot in (TICKET, BOOKING) else m.act) for m in task.moves.all]
        self.width = 3 * len(slots) + len(ACTS) + len(_KINDS) + _FLAGS
        self.network = Network([(self.width, hidden)], [hidden, len(self.replies) + 2], rng)
        self.optimizer = Adam(self.network, rate)

    def open(self, goals: Sequence[Goal]) -> list[Reply]:
        self._goals = goals
        return [opening(self.task, goal, self._openings) for goal in goals]

    def respond(self, live: Sequence[int], trackers: Sequence[Tracker]) -> list[Reply]:
        inputs, possible = self.encode([(self._goals[i], trackers[i]) for i in live])
        replies, success, end = self._heads(self.network(inputs), possible)
        # An ending comes with certainty or not at all; sampling it would end long dialogues by accident.
        cumulative = replies.cumsum(1)
        classes = (cumulative <= self.rng.random((len(live), 1)) * cumulative[:, -1:]).sum(1).tolist()
        outcomes = [p if over else None for p, over in zip(success.tolist(), end > 0.5, strict=True)]
        return [
            self._word(self.replies[choice], self._goals[i], trackers[i], outcome)
            for i, choice, outcome in zip(live, classes, outcomes, strict=True)
        ]

    def encode(self, dialogues: Sequence[tuple[Goal, Tracker]]) -> tuple[Array, Array]:
        """The inputs just after the agent's move, and the replies that the goal makes possible."""
        moves, n, inputs, possible = self.task.moves, len(self.task.moves.bit), [], []
        for goal, tracker in dialogues:
            slot = moves.all[tracker.last].slot
            wants, asks, named = (
                moves.bits(goal.constraints),
                moves.bits(goal.requests),
                moves.bit.get(slot, 0),
            )
            untold = moves.bits([s for s, v in goal.constraints.items() if tracker.values.get(s) != v])
            unanswered, ticket = asks & ~tracker.known, moves.bit[TICKET] & ~tracker.known
            unmatched = tracker.unmatched or NO_MATCH in tracker.values.values()
            repeated = moves.bit.get(tracker.reply.request, 0) & ~tracker.known
            bits = ((untold << n | unanswered | ticket) << n | repeated) << len(ACTS)
            bits = (bits | 1 << ACTS.index(tracker.reply.act)) << len(_KINDS) | 1 << self._kind[tracker.last]
            for flag in (
                *(named & wants, named & untold, named & asks, named & unanswered, named & tracker.known),
                *(untold, unanswered, untold | unanswered, repeated, tracker.booked, unmatched),
            ):
                bits = bits << 1 | bool(flag)
            inputs.append(bits)
            about_same = (3 if unanswered & named else 1) if named & ~moves.bits([TICKET, BOOKING]) else 0
            rest = ((1 << len(ACTS)) - 1) << 2 | about_same
            possible.append((rest << n | (unanswered | ticket) & ~named) << n | untold & ~named)
        return to_array(inputs, self.width), to_array(possible, len(self.replies), bool)

    def classify(self, reply: Reply, tracker: Tracker) -> int:
        named = self.task.moves.all[tracker.last].slot
        act, slot = ("request", reply.request) if reply.request else (reply.act, "")
        if reply.informs:
            act, slot = "inform", named if named in reply.informs else next(iter(reply.informs))
        return self._class[act, SAME if slot and slot == named else slot]

    def _word(self, choice: tuple[str, str], goal: Goal, tracker: Tracker, success: float | None) -> Reply:
        act, slot = choice
        slot = self.task.moves.all[tracker.last].slot if slot == SAME else slot
        if act == "inform" and slot:
            otherwise = tracker.values.get(slot, DONTCARE) if slot in goal.requests else DONTCARE
            return Reply(act, {slot: goal.constraints.get(slot, otherwise)}, "", success)
        return Reply(act, {}, slot, success)

    def error(self, batch: Batch) -> float:
        """The share of turns whose reply it gave under 5%, or whose ending or outcome it got wrong."""
        replies, success, end = self._heads(self.network(batch["inputs"]), batch["possible"])
        surprising = replies[np.arange(len(end)), batch["action"]] < 0.05
        misjudged = batch["done"] & ((success > 0.5) != (batch["success"] > 0.5))
        return float((surprising | misjudged | ((end > 0.5) != batch["done"])).mean())

    def update(self, batch: Batch) -> None:
        """One step on the sum of the three cross-entropies; the reward's counts at endings only."""
        activations = self.network.forward(batch["inputs"])
        replies, success, end = self._heads(activations[-1], batch["possible"])
        replies[np.arange(len(end)), batch["action"]] -= 1
        slope = np.column_stack([replies, (success - batch["success"]) * batch["done"], end - batch["done"]])
        self.network.backward(activations, slope / len(end))
        self.optimizer.step()

    @staticmethod
    def _heads(outputs: Array, possible: Array) -> tuple[Array, Array, Array]:
        success, end = (0.5 + 0.5 * np.tanh(outputs[:, -2:] / 2)).T
        return softmax(outputs[:, :-2], possible), success, end


class Recorder:
    """Stands between the agent and real users, and keeps what the world model learns from."""

    def __init__(self, users: Users, world: WorldModel) -> None:
        self.users, self.world = users, world
        self._turns: list[Batch] = []

    def open(self, goals: Sequence[Goal]) -> list[Reply]:
        self._goals = goals
        return self.users.open(goals)

    def respond(self, live: Sequence[int], trackers: Sequence[Tracker]) -> list[Reply]:
        inputs, possible = self.world.encode([(self._goals[i], trackers[i]) for i in live])
        replies = self.users.respond(live, trackers)
        classes = np.array([self.world.classify(r, trackers[i]) for i, r in zip(live, replies, strict=True)])
        possible[np.arange(len(live)), classes] = True  # a person may stray from the goal
        done = np.array([reply.success is not None for reply in replies])
        success = np.array([reply.success or 0 for reply in replies], np.float32)
        self._turns.append(
            {"inputs": inputs, "possible": possible, "action": classes, "done": done, "success": success}
        )
        return replies

    def turns(self) -> Batch:
        return {name: np.concatenate([turn[name] for turn in self._turns]) for name in self._turns[0]}

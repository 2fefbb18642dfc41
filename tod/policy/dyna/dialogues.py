"""Running a batch of dialogues in step, whoever plays the user: the simulator, a world model or a person."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tod.policy.dyna.task import MAX_TURNS, NO_MATCH, TICKET, Goal, Task
from tod.policy.dyna.tracker import Reply, Tracker
from tod.policy.network import Array, to_array
from tod.policy.qlearning import Batch

Agent = Callable[[Array, Array, Sequence[Tracker]], Sequence[int]]
"""(states, legal moves, trackers) -> a move for each."""


class Users(Protocol):
    def open(self, goals: Sequence[Goal]) -> list[Reply]: ...

    def respond(self, live: Sequence[int], trackers: Sequence[Tracker]) -> list[Reply]:
        """The replies to the last move in each of the dialogues whose positions are `live`."""


class Played(NamedTuple):
    transitions: Batch
    scores: dict[str, float]
    successes: Array  # of each dialogue


def reward(success: float | None) -> float:
    """-1 a turn; at the end, 2L for success and -L for failure."""
    return -1 if success is None else -1 + MAX_TURNS * (3 * success - 1)


def play(task: Task, goals: Sequence[Goal], agent: Agent, users: Users, masked: bool) -> Played:
    moves = task.moves
    trackers = [Tracker(moves, reply) for reply in users.open(goals)]

    def observe(some: Sequence[Tracker]) -> tuple[Array, Array]:
        for tracker in some:
            tracker.unmatched = task.answer(TICKET, tracker.values) == NO_MATCH
        legal = [tracker.fresh() if masked else (1 << len(moves.all)) - 1 for tracker in some]
        states = to_array([tracker.state() for tracker in some], Tracker.width(moves))
        return states, to_array(legal, len(moves.all), bool)

    live, steps = list(range(len(goals))), []
    states, legal = observe(trackers)
    while live:
        talking = [trackers[i] for i in live]
        actions = np.array(agent(states, legal, talking))
        for tracker, action in zip(talking, actions.tolist(), strict=True):
            act, slot = moves.all[action]
            tracker.say(action, task.answer(slot, tracker.values) if act == "inform" else "")
        for tracker, reply in zip(talking, users.respond(live, trackers), strict=True):
            timed_out = tracker.turns >= MAX_TURNS and reply.success is None
            tracker.hear(Reply("closing", {}, success=0.0) if timed_out else reply)
        outcomes = [tracker.reply.success for tracker in talking]
        done = np.array([outcome is not None for outcome in outcomes])
        rewards = np.array([reward(outcome) / MAX_TURNS for outcome in outcomes], np.float32)
        next_states, next_legal = observe(talking)
        steps.append((states, legal, actions, rewards, next_states, next_legal, done))
        live = [i for i, outcome in zip(live, outcomes, strict=True) if outcome is None]
        states, legal = next_states[~done], next_legal[~done]

    names = ("state", "legal", "action", "reward", "next_state", "next_legal", "done")
    batch = dict(zip(names, map(np.concatenate, zip(*steps, strict=True)), strict=True))
    successes = np.array([tracker.reply.success for tracker in trackers], float)
    scores = {
        "success_rate": float(successes.mean()),
        "mean_reward": float(batch["reward"].sum(dtype=float)) * MAX_TURNS / len(goals),
        "mean_turns": sum(tracker.turns for tracker in trackers) / len(goals),
    }
    return Played(batch, scores, successes)

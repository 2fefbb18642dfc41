"""The agenda-based user: it has constraints to state and questions to ask, and judges the outcome."""

import random
from collections.abc import Sequence

from tod.policy.dyna.task import BOOKING, DONTCARE, NO_MATCH, TICKET, Goal, Move, Task
from tod.policy.dyna.tracker import Reply, Tracker


def opening(task: Task, goal: Goal, rng: random.Random) -> Reply:
    """The topic, one more constraint at random, and one question."""
    stated = [*task.topic, rng.choice(list(goal.constraints))]
    return Reply("request", {s: goal.constraints[s] for s in stated}, rng.choice(goal.requests or [TICKET]))


class AgendaUser:
    def __init__(self, goal: Goal, first: Reply, rng: random.Random) -> None:
        self.goal, self.rng, self.last = goal, rng, first
        self.agenda = [s for s in (*goal.constraints, *goal.requests, TICKET) if s not in first.informs]
        self.heard = dict(first.informs)
        self.accepted = False

    def respond(self, move: Move, values: dict[str, str]) -> Reply:
        """`values` are the agent's, including the one that it has just told."""
        if move.act == "thanks":
            told_all = set(self.agenda) <= {TICKET} and NO_MATCH not in self.heard.values()
            self.last = Reply("thanks", {}, success=float(self.accepted and told_all))
        elif move.slot == BOOKING:
            self.heard[BOOKING] = values[BOOKING]
            self.accepted = all(values.get(slot) == value for slot, value in self.goal.constraints.items())
            self.last = Reply("thanks" if self.accepted else "deny", {})
        elif move.act == "request":
            self.last = self._asked(move.slot)
        elif move.act == "inform":
            self.last = self._told(move.slot, values[move.slot])
        elif move.act == "confirm_answer":
            self.last = self._raise(self.rng.choice(self.agenda)) if self.agenda else Reply("thanks", {})
        else:
            self.last = self.last._replace(informs={})
        return self.last

    def _asked(self, slot: str) -> Reply:
        if slot in self.goal.constraints or slot in self.agenda:
            return self._raise(slot)
        return Reply("inform", {slot: self.heard[slot] if slot in self.goal.requests else DONTCARE})

    def _told(self, slot: str, value: str) -> Reply:
        if self.goal.constraints.get(slot, value) != value:
            return self._raise(slot)
        self.heard[slot] = value
        if slot in self.agenda:
            self.agenda.remove(slot)
        if self.last.request not in ("", slot):
            return Reply("request", {}, self.last.request)
        if not self.agenda:
            return Reply("thanks", {})
        return self._raise(self.rng.choice([s for s in self.agenda if s != TICKET] or [TICKET]))

    def _raise(self, slot: str) -> Reply:
        if slot not in self.goal.constraints:
            return Reply("request", {}, slot)
        if slot in self.agenda:
            self.agenda.remove(slot)
        return Reply("inform", {slot: self.goal.constraints[slot]})


class Simulator:
    """Agenda users, one for each dialogue of a batch."""

    def __init__(self, task: Task, rng: random.Random) -> None:
        self.task, self.rng = task, rng

    def open(self, goals: Sequence[Goal]) -> list[Reply]:
        self._users = [AgendaUser(goal, opening(self.task, goal, self.rng), self.rng) for goal in goals]
        return [user.last for user in self._users]

    def respond(self, live: Sequence[int], trackers: Sequence[Tracker]) -> list[Reply]:
        moves = self.task.moves.all
        return [self._users[i].respond(moves[trackers[i].last], trackers[i].values) for i in live]

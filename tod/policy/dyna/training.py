"""Deep Dyna-Q's epoch: act, learn the world, plan."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from tod.errors import UserError, suggestion
from tod.policy import DYNA_VARIANTS
from tod.policy.dyna.dialogues import Agent, Played, Users, play
from tod.policy.dyna.policy import DynaPolicy
from tod.policy.dyna.task import Goal, Task
from tod.policy.dyna.tracker import Tracker, rule_move
from tod.policy.dyna.user import Simulator
from tod.policy.dyna.world import Recorder, WorldModel
from tod.policy.network import Array
from tod.policy.qlearning import Batch, QLearner, Replay

CURVE_EVERY, REPORT_EVERY = 5, 100  # epochs
CURVE_DIALOGUES, REPORT_DIALOGUES = 100, 1000


@dataclass(frozen=True)
class Settings:
    variant: str = "ddq"
    k: int = 60  # dialogues an epoch, the real one included
    adaptive: bool = True  # plan less while the world model is often wrong
    focus: float = 100  # extra weight, in planning, of a goal that keeps failing there
    masked: bool = True  # the agent does not repeat itself
    learner: str = "dueling"
    hidden: int = 80
    layers: int = 2
    gamma: float = 0.99
    gap: float = 0.3  # advantage learning, which keeps the agent out of idle loops
    averaging: float = 0.98  # the policy is a running average of the learner's weights, with this decay
    epsilon: float = 0.1
    rate: float = 1e-3
    buffer: int = 30_000
    batch: int = 64
    steps: int = 20  # minibatches in each update
    rounds: int = 3  # of planning, updating and synchronising in an epoch
    warm_dialogues: int = 100
    warm_updates: int = 8


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        k=10,
        adaptive=False,
        masked=False,
        learner="target",
        gamma=0.9,
        gap=0,
        layers=1,
        focus=0,
        averaging=0,
        buffer=5000,
        batch=16,
        steps=100,
        rounds=1,
    ),
}


class Trainer:
    def __init__(
        self,
        task: Task,
        goals: Sequence[Goal],
        settings: Settings,
        seed: int,
        start: DynaPolicy | None = None,
    ) -> None:
        """Trains on `goals`. With `start`, it goes on from that policy's weights."""
        if settings.variant not in DYNA_VARIANTS:
            raise UserError(
                f"unknown variant {settings.variant!r}; {suggestion(settings.variant, DYNA_VARIANTS)}"
            )
        self.task, self.goals, self.settings, self.seed = task, goals, settings, seed
        self.rng, self.simulator = np.random.default_rng(seed), Simulator(task, random.Random(seed))
        self.resumed = start is not None
        blocks, deeper = (
            [(Tracker.width(task.moves), settings.hidden)],
            [settings.hidden] * (settings.layers - 1),
        )
        fresh = QLearner(blocks, deeper, len(task.moves.all), settings.learner, self.rng, settings.gamma)
        q, masked = (start.q, start.masked) if start else (fresh, settings.masked)
        self.q, self.policy = (
            q.copy(settings.rate),
            DynaPolicy(task.moves, q.copy(), masked, task.topic, task.common),
        )
        self.world = WorldModel(task, settings.hidden, settings.buffer, 3e-3, self.rng)
        self.real, self.imagined = Replay(settings.buffer), Replay(settings.buffer)
        self.real_dialogues, self.world_error = 0, 0.0  # the warm start is not counted, as in the paper
        self.epochs = 0
        self._failing, self._reachable = np.zeros(len(goals)), np.array([task.reachable(g) for g in goals])
        self.plans = settings.variant.startswith("ddq")

    def warm_start(self) -> None:
        """The rule agent's dialogues, or a resumed policy's, fill the real buffer and pre-train the world."""
        teacher = self._explore if self.resumed else rule_agent(self.task)
        self._converse(self.settings.warm_dialogues, teacher, self.simulator)
        for _ in range(self.settings.warm_updates):
            if self.settings.variant in ("ddq", "ddq-frozen"):
                self._fit(self.world.update, self.world.memory)
            if not self.resumed:
                self._fit(self._update, self.real)
                self.q.synchronize()
        self.policy.q.online.weights[:] = self.q.online.weights

    def epoch(self, person: Users | None = None) -> dict[str, float]:
        """Returns the real dialogue's scores. A person gets the agent's best moves, with no exploration."""
        settings = self.settings
        count = settings.k if settings.variant == "dqn-k" and not person else 1
        played = self._converse(count, self.policy if person else self._explore, person or self.simulator)
        self.real_dialogues += count
        for round_ in range(settings.rounds):
            self._fit(self._update, self.real)
            if person:  # too few turns to count on their being sampled
                self._update(played.transitions)
            if settings.variant in ("ddq", "ddq-random"):
                self._fit(self.world.update, self.world.memory)
            if planned := -(-self.planned // settings.rounds):
                self._plan(planned, rehearse=round_ == 1)
                self._fit(self._update, self.imagined)
            self.q.synchronize()
        self.epochs += 1
        young = 0 if self.resumed else 5 / (self.epochs + 4)  # early weights are not worth keeping
        served, share = self.policy.q.online.weights, max(1 - settings.averaging, young)
        served += share * (self.q.online.weights - served)
        return played.scores

    @property
    def planned(self) -> int:
        """K - 1 dialogues; when adaptive, falling to none as the world model's error nears one half."""
        trust = max(0, 1 - 2 * self.world_error) if self.settings.adaptive else 1
        return round((self.settings.k - 1) * trust) if self.plans else 0

    def _plan(self, count: int, rehearse: bool) -> None:
        """A rehearsal plays the policy as it stands, to find the goals that it fails without exploring."""
        weights = 1 + self.settings.focus * self._failing
        picks = self.rng.choice(len(self.goals), count, p=weights / weights.sum())
        goals, agent = [self.goals[i] for i in picks], self.policy if rehearse else self._explore
        played = play(self.task, goals, agent, self.world, self.policy.masked)
        self.imagined.add(played.transitions)
        if rehearse:
            self._failing[picks] += 0.15 * (
                (1 - played.successes) * self._reachable[picks] - self._failing[picks]
            )

    def _converse(self, count: int, agent: Agent, users: Users) -> Played:
        recorder = Recorder(users, self.world)
        played = play(
            self.task, self._draw(count), agent, recorder if self.plans else users, self.policy.masked
        )
        self.real.add(played.transitions)
        if self.plans:
            turns = recorder.turns()
            if len(self.world.memory):  # measured before the model has learned from these turns
                self.world_error += 0.2 * (self.world.error(turns) - self.world_error)
            self.world.memory.add(turns)
        return played

    def _draw(self, count: int) -> list[Goal]:
        return [self.goals[i] for i in self.rng.integers(len(self.goals), size=count)]

    def _explore(self, states: Array, legal: Array, trackers: Sequence[Tracker]) -> Sequence[int]:
        wander = self.rng.random(len(states)) < self.settings.epsilon
        return np.where(wander, _any_legal(legal, self.rng), self.q.best(states, legal)).tolist()

    def _update(self, batch: Batch) -> None:
        """In units of L, success and failure lie 3 apart; a lower Huber threshold hides rare failures."""
        self.q.update(batch, gap=self.settings.gap, delta=3)

    def _fit(self, update: Callable[[Batch], None], replay: Replay) -> None:
        for _ in range(self.settings.steps):
            update(replay.sample(self.settings.batch, self.rng))


def rule_agent(task: Task) -> Agent:
    return lambda states, legal, trackers: [rule_move(tracker, task.common) for tracker in trackers]


def random_agent(seed: int) -> Agent:
    rng = np.random.default_rng(seed)
    return lambda states, legal, trackers: _any_legal(legal, rng).tolist()


def _any_legal(legal: Array, rng: np.random.Generator) -> Array:
    return np.where(legal, rng.random(legal.shape), -1).argmax(1)


def evaluate(
    task: Task, goals: Sequence[Goal], agent: Agent, masked: bool, seed: int, least: int = REPORT_DIALOGUES
) -> dict[str, float]:
    """Scores against the simulator on each goal equally often; a list far longer than `least` is sampled."""
    rng = random.Random(f"evaluation {seed}")
    chosen = rng.sample(goals, least) if len(goals) > 2 * least else list(goals) * -(-least // len(goals))
    return play(task, chosen, agent, Simulator(task, rng), masked).scores


def train(trainer: Trainer, epochs: int) -> dict[str, Any]:
    """Returns the last scores, the curve, and the real dialogues after which it first reached 50%."""
    curve: list[dict[str, float]] = []

    def measure(epoch: int, dialogues: int) -> dict[str, float]:
        policy = trainer.policy
        scores = evaluate(trainer.task, trainer.goals, policy, policy.masked, trainer.seed, dialogues)
        progress = {"epoch": epoch, "real_dialogues": trainer.real_dialogues, "planned": trainer.planned}
        curve.append(progress | scores)
        return scores

    trainer.warm_start()
    scores = measure(0, CURVE_DIALOGUES if epochs else REPORT_DIALOGUES)
    name = f"{trainer.settings.variant}, seed {trainer.seed}"
    for epoch in tqdm(range(1, epochs + 1), name, unit="epoch", leave=False, disable=None):
        trainer.epoch()
        if epoch % REPORT_EVERY == 0 or epoch == epochs:
            scores = measure(epoch, REPORT_DIALOGUES)
        elif epoch % CURVE_EVERY == 0:
            measure(epoch, CURVE_DIALOGUES)
    half = next((point["real_dialogues"] for point in curve if point["success_rate"] >= 0.5), None)
    return scores | {"dialogues_to_half": half, "curve": curve}

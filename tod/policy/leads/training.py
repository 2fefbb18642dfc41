"""Learning from logs alone: clone the human agents, then improve on them by Q-learning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tod.errors import UserError, suggestion
from tod.policy.leads.conversation import Chat, Situation
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.experience import Experience
from tod.policy.leads.flow import Flow
from tod.policy.leads.policy import CHUNK, LeadPolicy
from tod.policy.leads.rewards import CLOSING, GAMMA
from tod.policy.network import Array, softmax, to_array
from tod.policy.qlearning import LEARNERS, Batch, QLearner, Replay

MIN_CHATS = 10
THIN = 40  # λ ends no lower than this over the logged questions per slot
CHECK_EVERY, PATIENCE = 40, 3  # minibatches, and checks, while cloning


@dataclass(frozen=True)
class Settings:
    steps: int = 2000
    passes: int = 5  # over the logs at most, so that small ones are not learned by heart
    batch: int = 128
    replay: int = 200_000
    rate: float = 1e-3
    synchronize: int = 50  # steps between copies to the target network
    imitation: tuple[float, float] = (0.5, 0.01)  # λ at first, and from a quarter of the way on
    unlogged: float = 0.02  # the share of a batch that tries another action than the human's
    projections: tuple[int, int, int] = (192, 48, 32)  # messages; questions; intents, slots and turn
    hidden: int = 256


class Trainer:
    """Building it clones the agents. The clone is the imitation baseline, and the start of each learner."""

    def __init__(
        self, flow: Flow, chats: Sequence[Chat], encoder: Encoder, settings: Settings, seed: int
    ) -> None:
        chats = [chat for chat in chats if chat.questions]
        if len(chats) < MIN_CHATS:
            raise UserError(
                f"only {len(chats)} chats with a question are left to train on; give at least {MIN_CHATS}"
            )
        self.flow, self.encoder, self.settings, self.seed = flow, encoder, settings, seed
        self.experience, self.replay = Experience(flow, chats, encoder), Replay(settings.replay)
        rows = self.experience.rows
        self.habits = np.bincount(rows["action"], minlength=len(flow.slots))
        # Agents are not bound by the masks. Where they broke one, a model of them must be free to.
        masked = ~rows["legal"][np.arange(len(rows["action"])), rows["action"]]
        self._unmasked = np.isin(np.arange(len(flow.slots)), rows["action"][masked])
        checked = sum(len(chat.questions) for chat in chats[: min(max(len(chats) // 10, 2), 500)])
        check = {name: column[:checked] for name, column in rows.items()}
        self.replay.add({name: column[checked:] for name, column in rows.items()})
        self.imitation = self._policy(self._clone(self._expand(check)))
        self.replay.add(check)

    def behaviour(self, situations: Sequence[Situation]) -> Array:
        """How likely a human agent is to ask each question, [len(situations), slots]."""
        chunks = (situations[start : start + CHUNK] for start in range(0, len(situations), CHUNK))
        legal = to_array([moment.legal for moment in situations], len(self.flow.slots), bool)
        return softmax(np.vstack([self.imitation.values(chunk) for chunk in chunks]), legal | self._unmasked)

    def train(self, learner: str = "dueling") -> LeadPolicy:
        if learner not in LEARNERS:
            raise UserError(f"unknown learner {learner!r}; {suggestion(learner, LEARNERS)}")
        settings, rng = self.settings, np.random.default_rng([self.seed, 1])
        q = self._network(learner, rng)
        clone = self.imitation.q.online
        for ours, cloned in zip(q.online.layers(q.online.weights), clone.layers(clone.weights), strict=True):
            for part, source in zip(ours, cloned, strict=True):
                part[..., : source.shape[-1]] = source  # a dueling network has one more output
        steps = min(settings.steps, max(settings.passes * len(self.replay) // settings.batch, 200))
        rate, (first, last) = q.optimizer.rate, settings.imitation
        # Thin logs cannot tell a better question from a lucky one, so the humans keep more of a say.
        last = min(first, max(last, THIN * len(self.habits) / len(self.replay)))
        for step in tqdm(range(steps), learner, delay=1, leave=False, disable=None):
            if step % settings.synchronize == 0:
                q.synchronize()
            q.optimizer.rate = rate * min(1, 2 * (1 - step / steps))
            batch = self._expand(self.replay.sample_by_action(settings.batch, rng))
            q.update(self._with_unlogged(batch, rng), imitation=max(last, first * (1 - 4 * step / steps)))
        return self._policy(q)

    def _with_unlogged(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """Some rows try a random legal action. The logs cannot say what follows, so it earns a closing reward."""
        other = np.where(batch["legal"], rng.random(batch["legal"].shape), -1).argmax(1)
        tried = (rng.random(len(other)) < self.settings.unlogged) & (other != batch["human"])
        closing = np.where(batch["lead_at"] >= 0, CLOSING[False, True], CLOSING[False, False]).astype(
            np.float32
        )
        action, reward = np.where(tried, other, batch["action"]), np.where(tried, closing, batch["reward"])
        return batch | {"action": action, "reward": reward, "done": batch["done"] | tried}

    def _clone(self, check: Batch) -> QLearner:
        """Stops when chats that it does not train on stop getting likelier, which keeps it calibrated."""
        rng = np.random.default_rng([self.seed, 0])
        q, losses = self._network("dqn", rng), list[float]()
        average, rows = q.copy(), np.arange(len(check["human"]))
        while len(losses) <= self.settings.steps // CHECK_EVERY:
            for _ in range(CHECK_EVERY):
                batch = self._expand(self.replay.sample(self.settings.batch, rng))
                q.update(batch | {"weight": np.ones(self.settings.batch, np.float32)}, td=0, imitation=1)
                average.online.weights += 0.05 * (q.online.weights - average.online.weights)
            likelihood = softmax(average.values(check["state"]), check["legal"])[rows, check["human"]]
            losses.append(-float(np.log(likelihood).mean()))
            if losses[-1] == min(losses):
                best = average.copy()
            elif losses.index(min(losses)) < len(losses) - PATIENCE:
                break
        return best

    def _network(self, learner: str, rng: np.random.Generator) -> QLearner:
        settings = self.settings
        blocks = list(zip(self.experience.widths, settings.projections, strict=True))
        return QLearner(blocks, [settings.hidden], len(self.flow.slots), learner, rng, GAMMA, settings.rate)

    def _policy(self, q: QLearner) -> LeadPolicy:
        return LeadPolicy(self.flow, q, self.encoder, self.habits.tolist())

    def _expand(self, rows: Batch) -> Batch:
        next_legal = rows["next_legal"] & (self.habits > 0)
        masks = {"legal": rows["legal"] | self._unmasked, "next_legal": next_legal}
        ends = {"human": rows["action"], "done": rows["done"] | ~next_legal.any(1)}
        return self.experience.with_states(rows) | masks | ends

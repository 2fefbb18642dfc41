"""Beam search, greedy search and sampling, over many turns at once and in stages.

A stage of beam search gives what `generate` gives with its defaults (length penalty 1, heuristic stop).
The next stage goes on from the best hypothesis without reading anything again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tod.decoding.cache import Cache, Memory
from tod.decoding.grammar import ACCEPT, FORBIDDEN, START
from tod.model.codec import Ids

_NEVER = -1e9
STEPS_PER_SYNC = {"cpu": 1, "cuda": 8}  # between syncs, a GPU never waits for the host


class Sampling(NamedTuple):
    temperature: float
    seeds: Sequence[Sequence[int]]  # one per turn, so that batching and sharding do not change the draws


class Hypotheses:
    """The live turns of a stage: every tensor has a row per turn, and most a column per hypothesis."""

    def __init__(self, width: int, limit: Tensor, grammar: Tensor) -> None:
        turns, longest = len(limit), int(limit.max())
        self.grammar, self.width, self.limit = grammar, width, limit
        self.ids = limit.new_zeros(turns, width, longest, dtype=torch.int32)
        self.node = limit.new_full((turns, width), START)
        self.done = torch.zeros_like(limit, dtype=torch.bool)
        self.lengths = torch.zeros_like(self.node)  # of the finished hypotheses; 0 while there is none
        self.visible = self.best_visible = self.position = limit  # set once the prompt is read

    def keep(self, rows: Tensor) -> None:
        for name, tensor in vars(self).items():
            if isinstance(tensor, Tensor) and name != "grammar":
                setattr(self, name, tensor[rows])

    def allowed(self, scores: Tensor) -> Tensor:
        if len(self.grammar) <= ACCEPT + 1:  # a lone stop token forbids nothing
            return scores
        return scores.masked_fill(self.grammar[self.node] == FORBIDDEN, _NEVER)

    def advance(self, logits: Tensor, step: int) -> Tensor:
        """Choose token number `step` of each hypothesis from logits [n,W,V]. Returns [n,W]."""
        raise NotImplementedError

    def finished(self) -> Tensor:
        raise NotImplementedError


class Beams(Hypotheses):
    def __init__(self, width: int, limit: Tensor, grammar: Tensor) -> None:
        super().__init__(width, limit, grammar)
        self.finished_ids = self.ids.clone()
        self.finished_scores = torch.full_like(self.node, 2 * _NEVER, dtype=torch.float32)
        self.scores = torch.full_like(self.finished_scores, _NEVER)
        self.scores[:, 0] = 0

    def advance(self, logits: Tensor, step: int) -> Tensor:
        width = self.width
        # Twice the width, so that enough go on even if every beam's best token is the stop.
        scores, tokens = self.allowed(logits.log_softmax(-1).expand(-1, width, -1)).topk(2 * width)
        scores, places = (scores + self.scores[..., None]).flatten(1).topk(2 * width)
        parents, tokens = places // (2 * width), tokens.flatten(1).gather(1, places)
        nodes = self.grammar[self.node.gather(1, parents), tokens].long().clamp_(min=START)
        ids = _take(self.ids, parents)
        ids[:, :, step] = tokens
        at_limit = self.limit <= step + 1
        stops = (nodes == ACCEPT) | at_limit[:, None]

        ending = stops[:, :width] & ~self.done[:, None] & (scores[:, :width] > _NEVER / 2)
        ended = torch.where(ending, scores[:, :width] / (step + 1), 3 * _NEVER)
        self.finished_scores, kept = torch.cat([self.finished_scores, ended], 1).topk(width)
        self.finished_ids = _take(torch.cat([self.finished_ids, ids[:, :width]], 1), kept)
        self.lengths = torch.cat([self.lengths, ending * (step + 1)], 1).gather(1, kept)
        paths = torch.cat(
            [self.best_visible[:, None].expand(-1, width, -1), _take(self.visible, parents[:, :width])], 1
        )
        self.best_visible = _take(paths, kept[:, :1])[:, 0]

        self.scores, going = (scores + stops * _NEVER).topk(width)
        self.ids, self.node = _take(ids, going), nodes.gather(1, going)
        self.visible = _take(self.visible, parents.gather(1, going))
        hopeless = self.scores[:, 0] / (step + 1) <= self.finished_scores[:, -1]
        self.done = self.done | at_limit | hopeless | (self.scores[:, 0] < _NEVER / 2)
        return tokens.gather(1, going)

    def finished(self) -> Tensor:
        return self.finished_ids


class Samples(Hypotheses):
    """Independent draws from the whole distribution: no top-k, no top-p."""

    def __init__(self, width: int, limit: Tensor, grammar: Tensor, sampling: Sampling) -> None:
        super().__init__(width, limit, grammar)
        self.temperature = sampling.temperature
        draws = [np.random.default_rng(seed).random((self.ids.shape[2], width)) for seed in sampling.seeds]
        self.draws = torch.tensor(np.stack(draws), dtype=torch.float32, device=limit.device)

    def advance(self, logits: Tensor, step: int) -> Tensor:
        cumulative = self.allowed(logits.expand(-1, self.width, -1) / self.temperature).softmax(-1).cumsum(-1)
        wanted = self.draws[:, step, :, None].clamp(min=1e-12) * cumulative[..., -1:]
        tokens = torch.searchsorted(cumulative, wanted)[..., 0].clamp_(max=logits.shape[-1] - 1)
        self.ids[:, :, step] = tokens
        self.node = self.grammar[self.node, tokens].long().clamp_(min=START)
        going = self.lengths == 0
        self.best_visible = torch.where(going[:, :1], self.visible[:, 0], self.best_visible)
        self.lengths += (going & ((self.node == ACCEPT) | (self.limit[:, None] <= step + 1))) * (step + 1)
        self.done = (self.lengths > 0).all(1)
        return tokens

    def finished(self) -> Tensor:
        return self.ids


class Decoder:
    """Reads the contexts once. Consecutive contexts that extend each other share their keys and values."""

    @torch.inference_mode()
    def __init__(
        self,
        model: Any,
        contexts: Sequence[Ids],
        window: int,
        memories: Sequence[Memory] = (),
        bidirectional: bool = False,
    ) -> None:
        self.cache, self.window = Cache(model, contexts, memories, bidirectional), window
        self._positions = [len(context) for context in contexts]
        self._unread: list[Ids] = [[] for _ in contexts]  # a stage's last token is read by the next
        self._paths = torch.zeros(len(contexts), 0, dtype=torch.bool, device=model.device)

    def append(self, turn: int, ids: Ids) -> None:
        """Tokens that are given rather than searched for. The next search reads them."""
        self._unread[turn] = self._unread[turn] + ids

    @torch.inference_mode()
    def search(
        self,
        prompts: Sequence[Ids],
        grammar: Tensor,
        limits: Sequence[int],
        width: int = 1,
        sampling: Sampling | None = None,
    ) -> list[list[Ids]]:
        """Append a prompt to each turn and write until the grammar accepts. Returns hypotheses, best first."""
        cache, device = self.cache, self.cache.device
        cache.select(range(len(prompts)))
        prompts = [
            (unread + prompt)[: max(self.window - position - 1, 1)]
            for unread, prompt, position in zip(self._unread, prompts, self._positions, strict=True)
        ]
        self._positions = [at + len(prompt) for at, prompt in zip(self._positions, prompts, strict=True)]
        room = [max(min(most, self.window - at), 1) for most, at in zip(limits, self._positions, strict=True)]
        limit = torch.tensor(room, device=device)
        live = Samples(width, limit, grammar, sampling) if sampling else Beams(width, limit, grammar)
        logits = self._read(prompts, live)

        results: list[list[Ids]] = [[] for _ in prompts]
        steps_per_sync = STEPS_PER_SYNC.get(device.type, 1)
        for step in range(max(room)):
            tokens = live.advance(logits, step)
            if (step + 1) % steps_per_sync == 0 or step + 1 == max(room):
                tokens = self._retire(live, tokens, results)
                if not cache.turns:
                    break
            logits = self._step(live, tokens, step)
        return results

    def _read(self, prompts: Sequence[Ids], live: Hypotheses) -> Tensor:
        device, longest = self.cache.device, max(map(len, prompts))
        ids = torch.tensor([prompt + [0] * (longest - len(prompt)) for prompt in prompts], device=device)
        lengths = torch.tensor([len(prompt) for prompt in prompts], device=device)[:, None]
        live.position = torch.tensor(self._positions, device=device)
        offsets = torch.arange(longest, device=device)
        paths = pad(self._paths, (0, longest))
        slots = _free_slots(paths, longest)
        own = paths.new_zeros(len(prompts), longest, paths.shape[1]).scatter_(2, slots[..., None], True)
        visible = paths[:, None] | (own.cumsum(1) > 0)
        positions = (live.position[:, None] - lengths + offsets).clamp(max=self.window - 1)
        logits = self.cache.feed(ids, positions, slots, visible, keep=(offsets == lengths - 1).view(1, -1))
        live.best_visible = _take(visible, lengths - 1)[:, 0]
        live.visible = live.best_visible[:, None].repeat(1, live.width, 1)
        return logits[:, None]

    def _step(self, live: Hypotheses, tokens: Tensor, step: int) -> Tensor:
        live.visible, live.best_visible = (
            pad(live.visible, (0, live.width)),
            pad(live.best_visible, (0, live.width)),
        )
        slots = _free_slots(live.visible.any(1) | live.best_visible, live.width)
        live.visible.scatter_(2, slots[..., None], True)
        positions = (live.position + step).clamp_(max=self.window - 1)[:, None].expand_as(tokens)
        return self.cache.feed(tokens, positions, slots, live.visible).unflatten(0, tokens.shape)

    def _retire(self, live: Hypotheses, tokens: Tensor, results: list[list[Ids]]) -> Tensor:
        """Hand over the finished turns, and drop them and the slots that nobody sees any more."""
        done = live.done.tolist()
        if rows := [row for row, over in enumerate(done) if over]:
            turns = [self.cache.turns[row] for row in rows]
            for turn, ids, lengths in zip(
                turns, live.finished()[rows].tolist(), live.lengths[rows].tolist(), strict=True
            ):
                results[turn] = [
                    tokens[:length] for tokens, length in zip(ids, lengths, strict=True) if length
                ]
                self._positions[turn] += len(results[turn][0]) - 1
                self._unread[turn] = results[turn][0][-1:]
            slots = max(self._paths.shape[1], live.best_visible.shape[1])
            self._paths = pad(self._paths, (0, slots - self._paths.shape[1]))
            self._paths[turns] = pad(live.best_visible[rows], (0, slots - live.best_visible.shape[1]))
            order = [row for row, over in enumerate(done) if not over]
            self.cache.select([self.cache.turns[row] for row in order])
            if not order:
                return tokens
            kept = torch.tensor(order, device=tokens.device)
            live.keep(kept)
            tokens = tokens[kept]
        used = int((live.visible.any(1) | live.best_visible).any(0).nonzero().max()) + 1
        live.visible, live.best_visible = live.visible[..., :used], live.best_visible[:, :used]
        return tokens


def _take(tensor: Tensor, columns: Tensor) -> Tensor:
    """tensor [n,W,...] and columns [n,K] -> [n,K,...]."""
    return tensor[torch.arange(len(tensor), device=tensor.device)[:, None], columns]


def _free_slots(occupied: Tensor, count: int) -> Tensor:
    """The first `count` free slots of each row."""
    wanted = torch.arange(1, count + 1, device=occupied.device).repeat(len(occupied), 1)
    return torch.searchsorted((~occupied).cumsum(1), wanted)

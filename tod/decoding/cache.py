"""Keys and values for decoding many turns at once.

A history is stored once, in a lane that all its turns and beams read. What a turn generates goes into that
turn's own slots, and a hypothesis is just the set of slots that it sees, so reordering beams copies nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from operator import eq
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from tod.model.codec import Ids
from tod.model.trees import continues

_PREFILL_TOKENS = 2048
_SLOT_BLOCK = 64


@dataclass
class Memory:
    """A conversation's history as the model has read it, kept between turns."""

    ids: Ids = field(default_factory=list)
    layers: dict[int, Tensor] = field(default_factory=dict)  # [2,H,L,d] each


class Cache:
    """Rows are turns. The first `live` of them are decoded, and `turns[row]` says which turn a row holds."""

    def __init__(
        self, model: Any, contexts: Sequence[Ids], memories: Sequence[Memory], bidirectional: bool
    ) -> None:
        self.model, self.device, self._causal = model, model.device, not bidirectional
        trunks: list[Ids] = []
        self._lane_of = []
        for context in contexts:
            if memories or bidirectional or not trunks or not continues(trunks[-1], context):
                trunks.append(context)
            trunks[-1] = context
            self._lane_of.append(len(trunks) - 1)
        self._prefixes = [len(context) for context in contexts]
        self._history: dict[int, Tensor] = {}  # [2,lanes,H,L,d] per layer
        self._written: dict[int, Tensor] = {}  # [2,turns,H,slots,d] per layer
        self.turns = list(range(len(contexts)))
        self.live = self.slots = 0
        self._prefill(
            trunks, () if bidirectional else memories
        )  # later text changes how such a context is read

    def select(self, live: Sequence[int]) -> list[int]:
        """Bring these rows to the front by the fewest swaps. Returns their old rows, in their new order."""
        order, staying = list(range(len(self.turns))), set(live)
        holes = [row for row in range(len(live)) if row not in staying]
        movers = [row for row in live if row >= len(live)]
        for hole, mover in zip(holes, movers, strict=True):
            order[hole], order[mover] = mover, hole
        for written in self._written.values() if holes else ():
            written[:, holes + movers] = written[:, movers + holes]
        self.turns, self.live = [self.turns[row] for row in order], len(live)
        self._seat()
        return order[: self.live]

    def feed(
        self, ids: Tensor, positions: Tensor, slots: Tensor, visible: Tensor, keep: Tensor | int = 0
    ) -> Tensor:
        """Read Q tokens per live row into `slots` [n,Q], each seeing `visible` [n,Q,S]. Returns logits."""
        (rows, queries), used = ids.shape, visible.shape[-1]
        self.slots = max(self.slots, -(-used // _SLOT_BLOCK) * _SLOT_BLOCK)
        own_mask = _additive(visible)[:, None]
        if queries not in self._history_masks:
            self._history_masks[queries] = _additive(self._sees).repeat_interleave(queries, 1)[:, None]
        history_mask, row_index = self._history_masks[queries], self._rows[:, None]
        lanes, seats, length = self._sees.shape

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            new = torch.stack([key[0], value[0]]).unflatten(2, (rows, queries))  # [2,H,n,Q,d]
            written = self._room(layer, new)
            written.transpose(1, 2)[:, :, row_index, slots] = new
            query = query[0].transpose(0, 1).unflatten(0, (rows, queries))  # [n,Q,H,d]
            own, own_weight = _attend(query, written[:, :rows, :, :used], own_mask, scale)
            seated = query[self._occupant].view(lanes, seats * queries, *query.shape[2:])
            history = self._history[layer][:, self._lanes, :, :length]
            past, past_weight = (
                part.unflatten(1, (seats, queries)).flatten(0, 1)[self._seat_of]
                for part in _attend(seated, history, history_mask, scale)
            )
            share = torch.sigmoid(own_weight - past_weight)[..., None].to(own.dtype)
            return torch.lerp(past, own, share).flatten(0, 1)[None]

        return self._forward(ids.reshape(1, -1), positions.reshape(1, -1), attend, keep)

    def _forward(self, ids: Tensor, positions: Tensor, attend: Any, keep: Tensor | int) -> Tensor:
        outputs = self.model(
            input_ids=ids, position_ids=positions, attend=attend, logits_to_keep=keep, use_cache=False
        )
        return outputs.logits.flatten(0, -2).float()

    def _room(self, layer: int, new: Tensor) -> Tensor:
        written = self._written.get(layer)
        if written is None:
            written = new.new_zeros(2, len(self.turns), new.shape[1], self.slots, new.shape[-1])
        elif written.shape[3] < self.slots:
            written = pad(written, (0, 0, 0, self.slots - written.shape[3]))
        self._written[layer] = written
        return written

    def _seat(self) -> None:
        """Seat each live row in its lane, so that one product serves all the turns of a dialogue."""
        turns = self.turns[: self.live]
        if not turns:
            return
        first, last = min(self._lane_of[turn] for turn in turns), max(self._lane_of[turn] for turn in turns)
        by_lane: list[list[int]] = [[] for _ in range(first, last + 1)]
        for row, turn in enumerate(turns):
            by_lane[self._lane_of[turn] - first].append(row)
        seats = max(map(len, by_lane))
        occupant = [row for rows in by_lane for row in rows + [0] * (seats - len(rows))]
        seat_of = {
            row: lane * seats + seat for lane, rows in enumerate(by_lane) for seat, row in enumerate(rows)
        }
        prefixes = torch.tensor([self._prefixes[turns[row]] for row in occupant]).view(-1, seats, 1)
        self._lanes, self._rows = slice(first, last + 1), torch.arange(self.live, device=self.device)
        self._occupant = torch.tensor(occupant, device=self.device)
        self._seat_of = torch.tensor([seat_of[row] for row in range(self.live)], device=self.device)
        self._sees = (torch.arange(int(prefixes.max())) < prefixes).to(self.device)
        self._history_masks: dict[int, Tensor] = {}

    def _prefill(self, trunks: list[Ids], memories: Sequence[Memory]) -> None:
        self._shape = len(trunks), max(map(len, trunks))
        starts = [0] * len(trunks)
        for lane, memory in enumerate(memories):
            starts[lane] = sum(takewhile(bool, map(eq, memory.ids, trunks[lane][:-1])))
            for layer, stored in memory.layers.items():
                self._lanes_of(layer, stored)[:, lane, :, : starts[lane]] = stored[:, :, : starts[lane]]
        group: list[tuple[int, int, Ids]] = []
        for lane, trunk in enumerate(trunks):
            group.append((lane, starts[lane], trunk[starts[lane] :]))
            if lane == len(trunks) - 1 or sum(len(ids) for *_, ids in group) >= _PREFILL_TOKENS:
                self._read(group)
                group = []
        for lane, memory in enumerate(memories):
            memory.ids = trunks[lane]
            memory.layers = {
                n: all[:, lane, :, : len(memory.ids)].clone() for n, all in self._history.items()
            }

    def _lanes_of(self, layer: int, like: Tensor) -> Tensor:
        if layer not in self._history:
            self._history[layer] = like.new_zeros(
                2, self._shape[0], like.shape[1], self._shape[1], like.shape[3]
            )
        return self._history[layer]

    def _read(self, group: list[tuple[int, int, Ids]]) -> None:
        """Read new history into lanes: (lane, position of the first new token, the new tokens)."""
        offsets = [0, *accumulate(len(ids) for *_, ids in group)]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            new, outputs = torch.cat([key, value]), []
            for (lane, start, ids), offset in zip(group, offsets, strict=False):
                end, span = start + len(ids), slice(offset, offset + len(ids))
                stored = self._lanes_of(layer, new)[:, lane, None, :, :end]
                stored[:, 0, :, start:] = new[:, :, span]
                mask = query.new_ones(len(ids), end, dtype=torch.bool).tril(start) if start else None
                outputs.append(
                    scaled_dot_product_attention(
                        query[:, :, span],
                        stored[0],
                        stored[1],
                        mask,
                        is_causal=self._causal and not start,
                        scale=scale,
                        enable_gqa=True,
                    ).transpose(1, 2)
                )
            return torch.cat(outputs, 1)

        ids = torch.tensor([[token for *_, ids in group for token in ids]], device=self.device)
        positions = torch.cat([torch.arange(start, start + len(ids)) for _, start, ids in group])
        self._forward(ids, positions[None].to(self.device), attend, keep=1)


def _additive(visible: Tensor) -> Tensor:
    return visible.float().sub_(1).mul_(1e30)


def _attend(query: Tensor, stored: Tensor, mask: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """query [B,Q,H,d], stored [2,B,H',S,d], mask [B,1,Q,S] -> output [B,Q,H,d], log of its weight [B,Q,H]."""
    batch, queries, heads, _ = query.shape
    groups = heads // stored.shape[2]  # query heads that share a key head count as more queries
    query = query.transpose(1, 2).reshape(batch, stored.shape[2], groups * queries, -1).to(stored.dtype)
    mask = mask.repeat(1, 1, groups, 1) if groups > 1 else mask
    output, weight = (_fused if query.is_cpu else _composed)(query, stored[0], stored[1], mask, scale)
    return output.reshape(batch, heads, queries, -1).transpose(1, 2), weight.reshape(
        batch, heads, -1
    ).transpose(1, 2)


def _fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    # The kernel behind scaled_dot_product_attention, which does not pass its log-sum-exp on.
    return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
        query, key, value, attn_mask=mask, scale=scale
    )


def _composed(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    scores = torch.add(mask, query @ key.mT, alpha=scale)
    return scores.softmax(-1).to(value.dtype) @ value, scores.logsumexp(-1)

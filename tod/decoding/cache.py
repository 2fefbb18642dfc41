"""Keys and values for decoding many turns at once, in pages.

A history is stored once, in pages that all its turns and beams read. What a turn generates goes into that
turn's own slots, and a hypothesis is just the set of slots that it sees, so reordering beams copies nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from operator import eq
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from tod.decoding.pages import PAGE, Pages, Reading
from tod.model.codec import Ids
from tod.model.trees import continues

_PREFILL_TOKENS = 2048


@dataclass
class Memory:
    """A conversation's history as the model has read it, kept between turns."""

    ids: Ids = field(default_factory=list)
    layers: dict[int, Tensor] = field(default_factory=dict)  # [2,H,L,d] each


class _Trunk(NamedTuple):
    ids: Ids
    first_page: int
    memory: Memory | None
    known: int  # how many of its tokens the memory holds


class Cache:
    """Rows are the turns that are being decoded, and `turns[row]` says which."""

    def __init__(
        self, model: Any, contexts: Sequence[Ids], memories: Sequence[Memory], bidirectional: bool
    ) -> None:
        self.model, self.device, self._causal = model, model.device, not bidirectional
        longest: list[Ids] = []
        trunk_of = []
        for context in contexts:
            if memories or bidirectional or not longest or not continues(longest[-1], context):
                longest.append(context)
            longest[-1] = context
            trunk_of.append(len(longest) - 1)
        starts = [0, *accumulate(_pages_for(len(ids)) for ids in longest)]
        self._first_page, self._prefixes = np.take(starts, trunk_of), np.array(list(map(len, contexts)))
        self._own = starts[-1] + np.arange(len(contexts))[:, None]  # [turns,blocks]; -1 until one is needed
        self._pages = Pages(starts[-1] + len(contexts), spare=3 * len(contexts) // 2)
        self.select(range(len(contexts)))
        # Later text changes how a bidirectional context is read, so no memory of one can serve again.
        kept = memories if memories and self._causal else [None] * len(longest)
        self._prefill(list(map(_Trunk, longest, starts, kept, map(_remembered, kept, longest))))

    def select(self, turns: Sequence[int]) -> None:
        self.turns, self._planned = list(turns), (0, 0)

    def feed(
        self, ids: Tensor, positions: Tensor, slots: Tensor, visible: Tensor, keep: Tensor | int = 0
    ) -> Tensor:
        """Read Q tokens per row into `slots` [n,Q], each seeing `visible` [n,Q,S]. Returns logits."""
        (rows, queries), blocks = ids.shape, _pages_for(visible.shape[-1])
        if self._planned != (queries, blocks):
            self._plan(queries, blocks)
        seen = pad(visible, (0, blocks * PAGE - visible.shape[-1])).unflatten(2, (blocks, PAGE))
        self._reading.show_last(seen.transpose(1, 2).flatten(0, 1))
        places = self._live_pages.gather(1, slots // PAGE).flatten(), slots.flatten() % PAGE

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            self._pages.write(layer, places, key[0], value[0])
            by_row = query[0].unflatten(1, (rows, queries)).transpose(0, 1)
            output = self._pages.attend(layer, self._reading, by_row, scale)
            return output.transpose(1, 2).flatten(0, 1)[None]

        return self._forward(ids.reshape(1, -1), positions.reshape(1, -1), attend, keep)

    def _plan(self, queries: int, blocks: int) -> None:
        """Which pages each row reads: its history's up to its prefix, and `blocks` of its own."""
        self._own = np.pad(self._own, ((0, 0), (0, max(blocks - self._own.shape[1], 0))), constant_values=-1)
        own = self._own[self.turns, :blocks]
        own[own < 0] = self._pages.add(int((own < 0).sum()))
        self._own[self.turns, :blocks] = own
        prefixes = self._prefixes[self.turns]
        rows, blocks_in = np.nonzero(np.arange(0, prefixes.max(), PAGE) < prefixes[:, None])
        pages = self._first_page[self.turns][rows] + blocks_in
        order = np.argsort(pages, kind="stable")  # a page's readers follow each other while it is at hand
        filled = (prefixes[rows] - blocks_in * PAGE)[order]
        readers = np.concatenate([rows[order], np.arange(len(own)).repeat(blocks)])
        self._reading = Reading(
            readers, np.concatenate([pages[order], own.ravel()]), filled, queries, self.device
        )
        self._live_pages, self._planned = torch.tensor(own, device=self.device), (queries, blocks)

    def _forward(self, ids: Tensor, positions: Tensor, attend: Any, keep: Tensor | int) -> Tensor:
        outputs = self.model(
            input_ids=ids, position_ids=positions, attend=attend, logits_to_keep=keep, use_cache=False
        )
        return outputs.logits.flatten(0, -2).float()

    def _prefill(self, trunks: list[_Trunk]) -> None:
        group, tokens = [], 0
        for trunk in trunks:
            group.append(trunk)
            tokens += len(trunk.ids) - trunk.known
            if trunk is trunks[-1] or tokens >= _PREFILL_TOKENS:
                self._read(group)
                group, tokens = [], 0

    def _read(self, trunks: list[_Trunk]) -> None:
        fresh = [trunk.ids[trunk.known :] for trunk in trunks]
        slots = torch.cat([t.first_page * PAGE + torch.arange(len(t.ids)) for t in trunks]).to(self.device)
        places, sizes = (slots // PAGE, slots % PAGE), list(map(len, fresh))
        read: list[dict[int, Tensor]] = [{} for _ in trunks]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
            outputs, wholes = [], []
            parts = query.split(sizes, 2), torch.cat([key, value]).split(sizes, 2)
            for (ids, _page, memory, known), layers, asking, whole in zip(trunks, read, *parts, strict=True):
                mask = None
                if memory and known:
                    whole = torch.cat([memory.layers[layer][:, :, :known], whole], 2)
                    mask = query.new_ones(len(ids) - known, len(ids), dtype=torch.bool).tril(known)
                if memory:
                    layers[layer] = whole if known else whole.clone()
                causal = self._causal and not known
                output = scaled_dot_product_attention(
                    asking, whole[:1], whole[1:], mask, is_causal=causal, scale=scale, enable_gqa=True
                )
                outputs.append(output.transpose(1, 2))
                wholes.append(whole)
            self._pages.write(layer, places, *torch.cat(wholes, 2))
            return torch.cat(outputs, 1)

        ids = torch.tensor([[token for ids in fresh for token in ids]], device=self.device)
        positions = torch.cat([torch.arange(trunk.known, len(trunk.ids)) for trunk in trunks])
        self._forward(ids, positions[None].to(self.device), attend, keep=1)
        for trunk, layers in zip(trunks, read, strict=True):
            if trunk.memory:
                trunk.memory.ids, trunk.memory.layers = trunk.ids, layers


def _pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def _remembered(memory: Memory | None, ids: Ids) -> int:
    return sum(takewhile(bool, map(eq, memory.ids, ids[:-1]))) if memory else 0

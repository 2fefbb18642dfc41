"""What may be written next and when to stop, as a table on the model's device: [node, token] -> node."""

from typing import Any

import torch
from torch import Tensor

from tod.model.codec import Codec, Ids

FORBIDDEN, START, ACCEPT = -1, 0, 1


def until(stop: Ids, vocabulary_size: int) -> Tensor:
    """Anything, up to and including `stop`."""
    nodes = [START, *range(ACCEPT + 1, len(stop) + 1), ACCEPT]
    table = torch.full((len(stop) + 1, vocabulary_size), START, dtype=torch.int16)
    table[:, stop[0]] = nodes[1]
    for node, token, following in zip(nodes, stop, nodes[1:], strict=False):
        table[node, token] = following
    return table


def until_marker(codec: Codec, name: str, model: Any) -> Tensor:
    return until(codec.encode([codec.serializer.marker(name)]), model.config.vocab_size).to(model.device)


class _Graph:
    def __init__(self) -> None:
        self.edges: list[dict[int, int]] = [{}, {}]

    def node(self) -> int:
        self.edges.append({})
        return len(self.edges) - 1

    def path(self, node: int, ids: Ids, end: int | None = None) -> int:
        """Follow or lay a path from `node`. Its last edge leads to `end`, if that is given."""
        for place, token in enumerate(ids, 1):
            if token not in self.edges[node]:
                self.edges[node][token] = end if end is not None and place == len(ids) else self.node()
            node = self.edges[node][token]
        return node


def state_grammar(codec: Codec, vocabulary_size: int) -> Tensor:
    """`domain slot value , …` with the schema's slots only, and for a closed slot only its values."""
    text, schema, graph = codec.serializer, codec.schema, _Graph()
    stop, separator = codec.encode([text.marker("endofbelief")]), codec.encode([text.separator])
    item, free_text = graph.node(), graph.node()
    after_value = {free_text}
    opens_text = set()
    value_roots: dict[tuple[str, ...], int] = {}  # slots with the same values share their nodes
    for domain, slot in schema.tracked:
        values = tuple(schema.domains[domain].slots[slot].values)
        if values not in value_roots:
            root = value_roots[values] = graph.node()
            listed = [*values, schema.dontcare] if values else []
            for value in listed + [""] * text.updates:
                after_value.add(graph.path(root, codec.encode(text.value(value))))
        root = graph.path(item, codec.encode(text.names([domain, slot])))
        # Merged, not linked: one slot's name may be the beginning of another's.
        graph.edges[root] = graph.edges[value_roots[values]] | graph.edges[root]
        if not values:
            opens_text.add(root)
    for node in after_value:
        graph.path(node, separator, item)
        graph.path(node, stop, ACCEPT)
    for escaped in ("\\,", "\\\\"):
        graph.path(free_text, codec.encode([escaped]), free_text)
    graph.edges[START] = dict(graph.edges[item])
    graph.path(START, stop, ACCEPT)

    spelled = [
        codec.decode([token]) if token < len(codec.tokenizer) else "," for token in range(vocabulary_size)
    ]
    plain = [
        token
        for token, piece in enumerate(spelled)
        if token not in codec.added and not set(piece) & set(",\\")
    ]
    opening = [token for token in plain if spelled[token].strip() and spelled[token].startswith(text.gap)]
    blank = [token for token in plain if spelled[token] == text.gap]
    needs_text = graph.node()  # after a lone space, where a value must still begin
    table = torch.full(
        (len(graph.edges), vocabulary_size),
        FORBIDDEN,
        dtype=torch.int16 if len(graph.edges) < 1 << 15 else torch.int32,
    )
    table[free_text, plain] = free_text
    table[needs_text, [token for token in plain if spelled[token].strip()]] = free_text
    for node in opens_text:
        table[node, opening], table[node, blank] = free_text, needs_text
    for node, edges in enumerate(graph.edges):
        table[node, list(edges)] = torch.tensor(list(edges.values()), dtype=table.dtype)
    for token, following in graph.edges[free_text].items():
        if token in blank:  # a space may begin the separator or just be a space
            table[following, plain] = free_text
    return table

"""The text that the model reads and writes, for training, RL, evaluation and chat alike.

It follows SimpleTOD, with two departures. Chinese fields stand without spaces between them, as a Chinese
BERT tokenizer would see them anyway. A comma inside a value is escaped, so that every state reads back.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from tod.corpus.dialogue import Act, State, triples
from tod.corpus.schema import Schema
from tod.corpus.text import HAN, clean
from tod.corpus.tracking import Lookup, apply_changes, changes


class Symbol(str):
    """A piece of the sequence that is one added token. Plain pieces never turn into one, whatever they spell."""


Pieces = list[str]

START, END, DELETED = Symbol("[CLS]"), Symbol("[SEP]"), Symbol("<|deleted|>")
_SECTIONS = ("context", "belief", "action", "response")
_MARKERS = ("user", "system", *_SECTIONS, *(f"endof{section}" for section in _SECTIONS))
_NARROW = {ord(char) + 0xFEE0: char for char in map(chr, range(0x21, 0x7F)) if char.isalnum()}
_ITEM = re.compile(r"(?:\\.|[^,\\])*,", re.DOTALL)
MANY_MATCHES = 4


@dataclass
class SequenceFormat:
    state_format: str = "full"
    history: int = 0  # utterances that a turn reads; 0 for all
    db_marker: bool = False
    markers: str = "added"
    name_tokens: bool = False
    constrained: bool = False
    bidirectional: bool = False  # each token of the context sees all of it
    responses: bool = True  # False for a corpus of states alone
    acts: list[Act] = field(default_factory=list)  # those seen in training


class Serializer:
    def __init__(self, schema: Schema, layout: SequenceFormat) -> None:
        self.schema, self.layout = schema, layout
        self.updates = layout.state_format == "update"
        self.gap = "" if _needs_no_spaces(schema) else " "
        self.separator = self.gap + ","
        self.labels = {"".join(self.names(pair)).strip(): pair for pair in schema.tracked}
        self._label = re.compile(f"({_any_of(self.labels)}){self.gap}(.+)", re.DOTALL)
        self._placeholder = re.compile(f"({_any_of(schema.placeholders)})")
        self._acts = {"".join(self.names(act)).strip(): Act(*act) for act in layout.acts}
        self._rank = {pair: rank for rank, pair in enumerate(schema.tracked)}

    def symbols(self) -> list[str]:
        """Every added token apart from the placeholders."""
        markers = [*_MARKERS, *["previous"] * self.updates, *["db"] * self.layout.db_marker]
        names = [name for parts in (*self.schema.tracked, *self.layout.acts) for name in self.names(parts)]
        pieces = [START, END, *map(self.marker, markers), *[DELETED] * self.updates, *names]
        return list(dict.fromkeys(str(piece) for piece in pieces if isinstance(piece, Symbol)))

    def marker(self, name: str) -> str:
        return Symbol(f"<|{name}|>") if self.layout.markers == "added" else f"<|{name}|>"

    def names(self, parts: Iterable[str]) -> Pieces:
        return [Symbol(f"<{part}>") if self.layout.name_tokens else self.gap + part for part in parts if part]

    def value(self, value: str) -> Pieces:
        if not value:
            return [DELETED]
        parts = re.split(r"([,\\])", self.gap + value)
        return ["\\" + part if index % 2 else part for index, part in enumerate(parts) if part]

    def opening(self, previous: State) -> Pieces:
        """What stands before the first utterance."""
        recalled = [self.marker("previous"), *self._items(triples(previous))] if self.updates else []
        return [START, self.marker("context"), *recalled]

    def utterance(self, index: int, text: str) -> Pieces:
        return [self.marker("system" if index % 2 else "user"), self.gap + clean(text).translate(_NARROW)]

    def state_prompt(self) -> Pieces:
        return [self.marker("endofcontext"), self.marker("belief")]

    def state(self, previous: State, state: State) -> Pieces:
        items = changes(previous, state) if self.updates else triples(state)
        items.sort(key=lambda item: self._rank[item[:2]])
        return [*self._items(items), self.marker("endofbelief")]

    def reply_prompt(self, lookup: Lookup) -> Pieces:
        if not self.layout.db_marker:
            return [self.marker("action")]
        count = "-" if lookup.matches is None else min(lookup.matches, MANY_MATCHES)
        booking = {"incomplete": "?", "ready": "+", "failed": "!"}[lookup.booking]
        found = [*self.names([lookup.domain]), f"{self.gap}{count}", booking]
        return [self.marker("db"), *found, self.marker("action")]

    def acts(self, acts: Iterable[Act]) -> Pieces:
        return [*self._joined(map(self.names, acts)), self.marker("endofaction"), self.marker("response")]

    def response(self, response: str) -> Pieces:
        parts = self._placeholder.split(self.gap + clean(response))
        pieces = [Symbol(part) if index % 2 else part for index, part in enumerate(parts) if part]
        return [*pieces, self.marker("endofresponse")]

    def parse_state(self, text: str, previous: State) -> tuple[State, bool]:
        """The state that a generated text gives, and whether all of the text was well formed."""
        body, ended, _ = text.rpartition(self.marker("endofbelief"))
        listed = (body + "," if body.strip() else "") if ended else text
        items, found = _ITEM.findall(listed), dict[tuple[str, str], str]()
        sound = bool(ended) and "".join(items) == listed
        for item in items:
            match = self._label.fullmatch(item[:-1].strip().replace(DELETED, self.gap + DELETED))
            if not match:
                sound = False
                continue
            value = "" if match[2].strip() == DELETED else re.sub(r"\\(.)", r"\1", match[2])
            sound &= found.setdefault(self.labels[match[1]], value) == value
        listing = [(domain, slot, value) for (domain, slot), value in found.items()]
        # Under constraints only a cut-off or repeated item can occur, and the rest stands without it.
        return apply_changes(previous if self.updates else {}, listing), sound or self.layout.constrained

    def parse_reply(self, text: str) -> tuple[list[Act], str, bool]:
        """Acts, the delexicalised response, and whether the text had both and came to an end."""
        listed, opened, rest = text.partition(self.marker("endofaction") + self.marker("response"))
        response, ended, _ = rest.partition(self.marker("endofresponse"))
        acts = [self._acts[item] for item in map(str.strip, listed.split(",")) if item in self._acts]
        return acts, response.strip(), bool(opened and ended)

    def _items(self, items: Iterable[tuple[str, str, str]]) -> Pieces:
        return self._joined(
            [*self.names([domain, slot]), *self.value(value)] for domain, slot, value in items
        )

    def _joined(self, items: Iterable[Pieces]) -> Pieces:
        return [piece for item in items for piece in (self.separator, *item)][1:]


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _needs_no_spaces(schema: Schema) -> bool:
    """Whether the names are Chinese and no `domain slot` begins another."""
    labels = sorted(domain + slot for domain, slot in schema.tracked)
    distinct = not any(longer.startswith(shorter) for shorter, longer in pairwise(labels))
    return distinct and all(re.fullmatch(f"[{HAN}]+", label) for label in labels)

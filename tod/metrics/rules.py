"""What scoring needs to know about a corpus. The schema says it all, unless a benchmark has its own rules."""

import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from tod.corpus import Database, Schema, State
from tod.corpus.dialogue import triples
from tod.corpus.text import PLACEHOLDER, fold, placeholder

Slots = dict[tuple[str, str], str]
"""(domain, slot) -> value: a state in the form in which it is compared."""

BRACKETED = re.compile(rf"{PLACEHOLDER.pattern}|\[[\w\s-]+\]")


class Response(NamedTuple):
    text: str  # as BLEU reads it, each placeholder one word
    labels: frozenset[str]  # the known placeholders in it
    unknown: list[str]


class Rules:
    def __init__(self, schema: Schema, database: Database | None = None) -> None:
        self.schema = schema
        self.database = database or Database(schema, {})
        self.bleu_tokenizer = "zh" if schema.language.lower().startswith("zh") else "13a"

    def comparable(self, state: State) -> Slots:
        return {(domain, slot): value for domain, slot, value in triples(self.schema.normalize(state))}

    def response(self, text: str) -> Response:
        found = BRACKETED.findall(text)
        # Letters and digits only, so that no tokenizer splits it.
        text = BRACKETED.sub(lambda match: f" slot{match[0].encode(errors='replace').hex()} ", text)
        labels = frozenset(name for name in found if name in self.schema.placeholders)
        return Response(text, labels, [name for name in found if name not in labels])

    def bleu_text(self, text: str) -> str:
        """A response's `text`, ready for BLEU's tokenizer."""
        return text

    def label(self, domain: str, slot: str) -> str:
        """What a response holds when it gives this slot."""
        return placeholder(domain, slot)

    def search_state(self, state: State) -> State:
        """A predicted state, as the database and the choice of active domains see it."""
        return {domain: {} for domain in state} | self.schema.normalize(state)

    def oracle_state(self, state: State) -> State:
        """The same, for a gold state."""
        return self.search_state(state)

    def has_entities(self, domain: str) -> bool:
        """Whether there is something to offer, as there is not for a taxi."""
        return bool(self.schema.domains[domain].key)

    def entities(self, domain: str, constraints: Mapping[str, str]) -> frozenset[Hashable]:
        """The entities that fit. Rows with one key are one entity."""
        keys = self.database.keys(domain)
        return frozenset(keys[row] for row in self.database.matches(domain, constraints))

    def file_id(self, dialogue_id: str) -> str:
        return dialogue_id

    def file_response(self, text: str) -> str:
        return text


def loose_id(dialogue_id: str) -> str:
    """`SNG0073.json` as `sng0073`."""
    return fold(dialogue_id).removesuffix(".json")

"""Translating a whole corpus: names and values first, then the text around them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from data_prep.lexicon import YES_NO, Lexicon
from data_prep.templates import fillers
from data_prep.translate.glossary import Glossary
from data_prep.translate.sentences import Masked, Sentences, mask
from data_prep.translate.terms import Term, Terms
from tod.corpus import SPLITS, Act, Corpus, Dialogue, Domain, Goal, Row, Schema, Turn
from tod.corpus.dialogue import triples
from tod.corpus.text import PLACEHOLDER, fold, placeholder


class Translation:
    """Does all the asking when it is made. `schema`, `tables` and `dialogues` then only put text together."""

    def __init__(self, corpus: Corpus, language: str, glossary: Glossary, sentences: Sentences) -> None:
        self.corpus, self.source, self.language, self.sentences = corpus, corpus.schema, language, sentences
        self.splits = list(filter(corpus.has, SPLITS))
        self.terms = Terms(self.source, corpus.database, glossary, sentences)
        self._entities: Lexicon[Term] = Lexicon()
        # A phrase whose key has a colon lists the source language's words for one of its names.
        self._phrases = {key: text for key, text in self.source.phrases.items() if ":" not in key}
        self._settle_terms()
        turns = (turn for dialogue in self._everything() for turn in dialogue.turns)
        texts = (text for turn in turns for text, _ in (self._prose(turn.user, turn), *self._answer(turn)))
        phrases = (self._prose(phrase, Turn("")).text for phrase in self._phrases.values())
        sentences.learn({*texts, *phrases}, "sentences")

    def _everything(self) -> Iterator[Dialogue]:
        return (dialogue for split in self.splits for dialogue in self.corpus.stream(split))

    def _settle_terms(self) -> None:
        slots = {name: dict.fromkeys(domain.slots) for name, domain in self.source.domains.items()}
        intents = {self.source.request_intent: None}
        cells: list[Term] = []
        for name, rows in self.corpus.database.tables.items():
            for column, cell in (item for row in rows for item in row.items()):
                slots[name][column] = None
                _each_text(cell, lambda text: cells.append((name, column, text)))  # noqa: B023
        for term in dict.fromkeys(cells):
            if term[1] == self.source.domains[term[0]].key:
                self._entities.add(term[2], term)
        others = {("", "", self.source.dontcare): None}
        for name, domain in self.source.domains.items():
            others.update(
                ((name, slot, value), None) for slot, spec in domain.slots.items() for value in spec.values
            )
        for dialogue in self._everything():
            others.update(
                dict.fromkeys(triples({name: goal.constraints for name, goal in dialogue.goal.items()}))
            )
            for turn in dialogue.turns:
                others.update(dict.fromkeys([*triples(turn.state), *(self._filled(turn) or ())]))
                for domain_name, intent, slot in turn.acts:
                    slots.setdefault(domain_name, {})[slot] = intents[intent] = None
        self.terms.settle_names(slots, slots.values(), intents)
        self.terms.settle_values(cells, others)

    def _filled(self, turn: Turn) -> list[Term] | None:
        """The slot and the value behind each placeholder, if the answer is its template filled in."""
        names, values = PLACEHOLDER.findall(turn.response), fillers(turn.response, turn.system)
        if values is None or not all(name in self.source.placeholders for name in names):
            return None
        return [(*self.source.placeholders[name], value) for name, value in zip(names, values, strict=True)]

    def _placeholder(self, name: str) -> str:
        if name not in self.source.placeholders:
            return name
        domain, slot = self.source.placeholders[name]
        return placeholder(self.terms.name("domains", domain), self.terms.name("slots", slot))

    def _prose(self, text: str, turn: Turn) -> Masked:
        """Mask the state's values, entity names, the glossary's terms and literals."""
        held: Lexicon[Term] = Lexicon()
        for term in triples(turn.state):
            slot = self.source.domains[term[0]].slots[term[1]]
            normal = self.source.normalize_value(*term)
            if normal not in YES_NO and normal != fold(self.source.dontcare):
                for spelling in [
                    term[2],
                    *(a for a, value in slot.folded_aliases.items() if value == normal),
                ]:
                    held.add(spelling, term)
        # Outside the state, one word in lower case is just a word, though a restaurant is called "ask".
        named = (
            hit for hit in self._entities.find(text) if not re.fullmatch("[a-z]+", text[hit[0] : hit[1]])
        )
        found = [*held.find(text), *named]
        spans = [(*name.span(), self._placeholder(name[0])) for name in PLACEHOLDER.finditer(text)]
        spans += [(start, end, self.terms.value(*terms[-1])) for start, end, terms in found]
        return mask(text, spans + self.terms.spans(text))

    def _answer(self, turn: Turn) -> tuple[Masked, Masked]:
        """The answer as said and its template. They share one translation where they can."""
        response, filled = self._prose(turn.response, turn), self._filled(turn)
        if filled is None or len(filled) != sum(bool(PLACEHOLDER.fullmatch(p)) for p in response.parts):
            return self._prose(turn.system, turn), response
        values = (self.terms.value(*term) for term in filled)
        parts = [next(values) if PLACEHOLDER.fullmatch(part) else part for part in response.parts]
        return Masked(response.text, parts), response

    def _constraints(self, domain: str, slots: dict[str, str]) -> dict[str, str]:
        return {self.terms.name("slots", s): self.terms.value(domain, s, value) for s, value in slots.items()}

    def dialogues(self, split: str) -> Iterator[Dialogue]:
        name = self.terms.name
        for dialogue in self.corpus.stream(split):
            goals = {
                name("domains", d): Goal(
                    self._constraints(d, goal.constraints), [name("slots", s) for s in goal.requests]
                )
                for d, goal in dialogue.goal.items()
            }
            yield Dialogue(dialogue.id, list(map(self._turn, dialogue.turns)), goals)

    def _turn(self, turn: Turn) -> Turn:
        name, texts = self.terms.name, (self._prose(turn.user, turn), *self._answer(turn))
        user, system, response = (self.sentences.render(*text) for text in texts)
        state = {name("domains", d): self._constraints(d, slots) for d, slots in turn.state.items()}
        acts = [Act(name("domains", d), name("intents", i), name("slots", s)) for d, i, s in turn.acts]
        return Turn(user, system, response, state, acts, [name("domains", d) for d in turn.booked])

    def tables(self) -> dict[str, list[Row]]:
        def cell(domain: str, column: str, content: Any) -> Any:
            return _each_text(content, lambda text: self.terms.value(domain, column, text))

        return {
            self.terms.name("domains", domain): [
                {self.terms.name("slots", c): cell(domain, c, content) for c, content in row.items()}
                for row in rows
            ]
            for domain, rows in self.corpus.database.tables.items()
        }

    def schema(self, engine: str) -> Schema:
        """Aliases go, as states now hold the values they stood for. So does a benchmark's protocol."""
        name, source, domains = self.terms.name, self.source, {}
        for d, domain in source.domains.items():
            slots = {
                name("slots", s): replace(
                    slot,
                    values=list(dict.fromkeys(self.terms.value(d, s, v) for v in slot.values)),
                    aliases={},
                )
                for s, slot in domain.slots.items()
            }
            domains[name("domains", d)] = Domain(
                slots, name("slots", domain.key), name("slots", domain.reference)
            )
        return replace(
            source,
            domains=domains,
            name=f"{source.name or self.corpus.folder.name}-{self.language}",
            language=self.language,
            description=f"{source.description} Machine-translated with {engine}.".strip(),
            dontcare=self.terms.value("", "", source.dontcare),
            request_intent=name("intents", source.request_intent),
            protocol="",
            phrases={
                key: self.sentences.render(*self._prose(text, Turn("")))
                for key, text in self._phrases.items()
            },
        )


def _each_text(cell: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(cell, list):
        return [_each_text(item, change) for item in cell]
    if isinstance(cell, dict):
        return {key: _each_text(item, change) for key, item in cell.items()}
    return change(cell) if isinstance(cell, str) else cell

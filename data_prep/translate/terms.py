"""Settling the translation of every name and value, before any utterance is translated."""

import logging
import re
from collections.abc import Iterable

from data_prep.lexicon import Lexicon
from data_prep.translate.glossary import Glossary, slot_key
from data_prep.translate.sentences import Sentences, has_words, literal, mask
from tod.corpus import Database, Schema, Slot
from tod.corpus.tables import cell_values
from tod.corpus.text import HAN, column_key, fold
from tod.errors import first_few

log = logging.getLogger(__name__)

Term = tuple[str, str, str]
"""A domain, a slot and a value."""

_ECHO = re.compile(r"(\D{2,40}?)(?:[ ,，、]*\1)+", re.IGNORECASE)


class Terms:
    """The supplied glossary comes first and the engine fills its gaps. `used` is the glossary to keep."""

    def __init__(self, schema: Schema, database: Database, supplied: Glossary, sentences: Sentences) -> None:
        self.schema, self.database, self.supplied, self.sentences = schema, database, supplied, sentences
        self.used = Glossary(terms=supplied.terms)
        self.fixed: Lexicon[str] = Lexicon()
        for source, target in supplied.terms.items():
            self.fixed.add(source, target)
        self._targets: dict[Term, str] = {}

    def value(self, domain: str, slot: str, source: str) -> str:
        return self._targets[domain, slot, source]

    def name(self, part: str, source: str) -> str:
        return getattr(self.used, part).get(column_key(source), source)

    def settle_names(
        self, domains: Iterable[str], slots: Iterable[Iterable[str]], intents: Iterable[str]
    ) -> None:
        """`slots` are groups of names that must stay distinct: those of each domain."""
        groups = [("domains", [*domains]), ("intents", [*intents]), *(("slots", [*group]) for group in slots)]
        new = {
            n for part, names in groups for n in names if column_key(n) not in getattr(self.supplied, part)
        }
        machine = self._machine({name: _in_words(name) for name in new}, "names")
        for part, names in groups:
            for name in filter(None, names):
                target = getattr(self.supplied, part).get(column_key(name)) or machine[name]
                # A name is also a file's name, a part of a placeholder and a word in the model's sequence.
                getattr(self.used, part)[column_key(name)] = "_".join(re.findall(r"\w+", target)) or name
        while clash := next(
            ((part, n) for part, names in groups if (n := self._clashing(part, names))), None
        ):
            del getattr(self.used, clash[0])[column_key(clash[1])]
            log.warning("The name %r is not translated, as it would become another's.", clash[1])

    def _clashing(self, part: str, names: list[str]) -> str:
        """A translated name that another name in its group shares, or ""."""
        first: dict[str, str] = {}
        for name in names:
            other = first.setdefault(column_key(self.name(part, name)), name)
            if other != name and self.name(part, name) != name:
                return name
            if other != name and self.name(part, other) != other:
                return other
        return ""

    def settle_values(self, cells: Iterable[Term], others: Iterable[Term]) -> None:
        """`cells` are the tables' values, which must stay distinct within a column."""
        cells = list(dict.fromkeys(cells))
        terms = dict.fromkeys([*cells, *others])
        meant = {term: self._meant(*term) for term in terms}
        open_terms = {t: source for t, source in meant.items() if not self._is_code(*t[:2], source)}
        new: dict[str, str] = {}
        for (domain, slot, _), source in open_terms.items():
            if not self.supplied.value(domain, slot, source):
                new.setdefault(fold(source), "any" if fold(source) == "dontcare" else source)
        machine = self._machine(new, "values")

        def proposed(domain: str, slot: str, source: str) -> str:
            if fold(source) == fold(self.schema.dontcare):
                domain = slot = ""  # one word for all slots
            return self.supplied.value(domain, slot, source) or machine.get(fold(source), source)

        owners: dict[Term, str] = {}
        kept: dict[Term, None] = {}
        for domain, slot, source in ((*cell[:2], open_terms[cell]) for cell in cells if cell in open_terms):
            known = self.schema.slot(domain, slot)
            if known and (known.tracked or slot == self.schema.domains[domain].key):
                owner = owners.setdefault((domain, slot, fold(proposed(domain, slot, source))), fold(source))
                if owner != fold(source):
                    kept[domain, slot, fold(source)] = None
        if kept:
            log.warning(
                "Not translated, as two table values would become one: %s", first_few(v for *_, v in kept)
            )
        for term, source in meant.items():
            domain, slot, _ = term
            self._targets[term] = literal(source)
            if term in open_terms:
                target = source if (domain, slot, fold(source)) in kept else proposed(domain, slot, source)
                self._targets[term] = target
                if self.used.values.setdefault(fold(source), target) != target:
                    self.used.slot_values.setdefault(slot_key(domain, slot), {})[fold(source)] = target

    def _meant(self, domain: str, name: str, value: str) -> str:
        """What an alias or a loose spelling of one cell stands for: translated alone, it would not match."""
        slot, normal = (
            self.schema.slot(domain, name) or Slot(),
            self.schema.normalize_value(domain, name, value),
        )
        if normal == fold(self.schema.dontcare):
            return self.schema.dontcare
        if slot.match == "fuzzy" and slot.role == "search" and self.database.tables.get(domain):
            cells = {
                cell
                for row in self.database.query(domain, {name: value})
                for cell in cell_values(row.get(name))
            }
            if len(cells) == 1:
                return cells.pop()
        return value if normal == fold(value) else normal

    def _is_code(self, domain: str, slot: str, value: str) -> bool:
        """Times, phones, postcodes and references are not words."""
        is_reference = domain in self.schema.domains and slot == self.schema.domains[domain].reference != ""
        return is_reference or not has_words(mask(value).text)

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        return [(start, end, targets[0]) for start, end, targets in self.fixed.find(text)]

    def _machine(self, sources: dict[str, str], title: str) -> dict[str, str]:
        """Given one word, a model may run on. Such a term is asked again as a sentence, or else kept."""
        targets, left = dict(sources), dict(sources)
        for as_sentence in (False, True):
            texts = {key: f"{s[:1].upper()}{s[1:]}." if as_sentence else s for key, s in left.items()}
            masked = {key: mask(text, self.spans(text)) for key, text in texts.items()}
            self.sentences.learn((text for text, _ in masked.values()), title, may_stay=True)
            for key, text in masked.items():
                target = _as_term(self.sentences.render(*text), sources[key])
                if _words(target) <= 1.5 * (_words(sources[key]) + 1):
                    targets[key] = target
                    del left[key]
        if left:
            log.warning("Not translated, as the engine ran on: %s", first_few(left.values()))
        return targets


def _as_term(reply: str, source: str) -> str:
    """Without an added full stop, without a `|`, which would split a cell, and said once."""
    term = reply.replace("|", " ")
    term = term if source[-1:] in ".!?" else term.rstrip(" .。!！?？") or source
    echo = _ECHO.fullmatch(term)
    return echo[1] if echo and not _ECHO.fullmatch(source) else term


def _words(text: str) -> float:
    return len(re.findall(rf"[^\W{HAN}]+", text)) + len(re.findall(f"[{HAN}]", text)) / 2


def _in_words(name: str) -> str:
    """`leaveAt` and `leave_at` as `leave at`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()

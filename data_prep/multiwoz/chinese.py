"""The Chinese corpus: the translation's text, with its English twin's annotation put through the glossary."""

import re
from functools import lru_cache, partial

from data_prep.delexicalize import Coverage, delexicalize
from data_prep.multiwoz.annotation import Annotation
from data_prep.multiwoz.glossary import Glossary, tidy
from data_prep.multiwoz.ontology import CHINESE
from data_prep.multiwoz.source import Translation
from data_prep.multiwoz.unannotated import Unannotated
from data_prep.multiwoz.wording import MEASURE_WORDS, wordings
from tod.corpus import Act, Dialogue, Goal, Row, Turn

_BARE_COUNT = re.compile(rf"(_{CHINESE['choice']}\])(?!多?{MEASURE_WORDS})的?")
_ADDRESS_IN_PARTS = re.compile(rf"(\[\w+_{CHINESE['address']}\])(?:(?:[，,]|[上内里]?的)?\1)+")


class Chinese:
    def __init__(self, tables: dict[str, list[Row]], translation: Translation) -> None:
        self._translation = translation
        self._glossary = Glossary(translation.glossary, tables)
        self._wordings = lru_cache(maxsize=1 << 16)(partial(wordings, glossary=self._glossary))
        self._unannotated = Unannotated(tables, self._glossary)
        self.aliases = self._glossary.aliases
        self.tables = {CHINESE[d]: [self._slots(d, row) for row in rows] for d, rows in tables.items()}
        self.coverage = Coverage()

    def dialogue(self, name: str, goal: dict[str, Goal], notes: list[Annotation]) -> Dialogue:
        turns = []
        for (user, system), note in zip(self._translation.turns(name, len(notes)), notes, strict=True):
            state = {CHINESE[domain]: self._slots(domain, slots) for domain, slots in note.state.items()}
            acts = [Act(*(CHINESE.get(part, part) for part in act)) for act in note.acts]
            booked = [CHINESE[domain] for domain in note.booked]
            system = tidy(system)
            turns.append(Turn(tidy(user), system, self._response(system, note), state, acts, booked))
        goals = {
            CHINESE[domain]: Goal(self._slots(domain, g.constraints), [CHINESE[slot] for slot in g.requests])
            for domain, g in goal.items()
        }
        return Dialogue(name, turns, goals)

    def _slots(self, domain: str, values: dict[str, str]) -> dict[str, str]:
        return {
            CHINESE.get(slot, slot): self._glossary.translate(domain, slot, value)
            for slot, value in values.items()
            if slot != "openhours"  # English sentences, which the glossary does not have
        }

    def _response(self, text: str, note: Annotation) -> str:
        ways = [self._wordings(mention) for mention in note.mentions]
        # No act vouches for these, so only their surest wording is tried, and no near match.
        ways += [[self._wordings(fact)[0]._replace(near=0)] for fact in self._unannotated.find(text, note)]
        placed: set[int] = set()
        for attempt in range(max(map(len, ways), default=0)):
            if trying := [i for i, way in enumerate(ways) if i not in placed and attempt < len(way)]:
                text, found = delexicalize(text, [ways[i][attempt] for i in trying])
                placed.update(i for i, hit in zip(trying, found, strict=True) if hit)
        for index, mention in enumerate(note.mentions):
            self.coverage.add(mention.slot, index in placed)
        # A filled placeholder is a whole address, and a number, which needs a measure word that 许多 did not.
        return _BARE_COUNT.sub(r"\1个", _ADDRESS_IN_PARTS.sub(r"\1", text))

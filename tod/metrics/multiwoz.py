"""Where the standard MultiWOZ evaluation (Nekvinda and Dušek, 2021) departs from the schema's rules.

Inform, Success and BLEU keep its quirks, so that they compare with the leaderboard. Its substring joint
accuracy, and its silent stand-ins for whatever is missing, are not kept.
"""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache

from rapidfuzz.distance import Indel, Levenshtein
from rapidfuzz.fuzz import partial_ratio

from tod.corpus import Database, Schema, State
from tod.corpus.text import fold
from tod.metrics import moses
from tod.metrics.multiwoz_spellings import DONTCARE, LABELS, UNSET, normalize_slot, normalize_value
from tod.metrics.rules import BRACKETED, Response, Rules, Slots, loose_id

_PLACEHOLDER = re.compile(r"\[([\w\s]+)\](?:es|s|-s|-es)?")
_CLOCK = re.compile(r"(\d\d):(\d\d)")
_UNCONSTRAINED = (*DONTCARE, "not mentioned")
_UNSTATED = {*DONTCARE, *UNSET}
_FUZZY = ("name", "food", "departure", "destination")
_VENUE = ("name", "id", "address", "area", "phone", "postcode", "pricerange", "type")
_COLUMNS = {
    "restaurant": (*_VENUE, "food"),
    "hotel": (*_VENUE, "internet", "parking", "stars"),
    "attraction": (*_VENUE, "entrancefee"),
    "train": ("departure", "destination", "trainid", "day", "price", "duration", "leave", "arrive"),
}


class MultiWozRules(Rules):
    def __init__(self, schema: Schema, database: Database | None = None) -> None:
        super().__init__(schema, database)
        self.bleu_tokenizer = "13a"
        # The protocol knows `[hotel_phone]` but not `[hotel_bookday]`: such a one goes by its slot.
        self._standard_names = {
            name[1:-1]: standard
            for name, (_, slot) in schema.placeholders.items()
            if name[1:-1] not in LABELS and (standard := _standard_name(slot))
        }
        self._pair = lru_cache(maxsize=1 << 16)(self._comparable_pair)
        self._slots = lru_cache(maxsize=256)(self._comparable_slots)
        self._column = lru_cache(maxsize=None)(self._index_column)
        self._passing = lru_cache(maxsize=4096)(self._find_passing)

    def comparable(self, state: State) -> Slots:
        flat: Slots = {}
        for domain, slots in state.items():
            flat |= self._slots(fold(domain), *slots.items())
        return flat

    def _comparable_slots(self, domain: str, *slots: tuple[str, str]) -> Slots:
        return dict(
            self._pair(domain, slot, fold(value)) for slot, value in slots if fold(value) not in UNSET
        )

    def _comparable_pair(self, domain: str, slot: str, value: str) -> tuple[tuple[str, str], str]:
        # Published systems write `people`, `book people` or `bookpeople`.
        slot = normalize_slot(re.sub("[_-]", "", slot))
        value = (
            self.schema.dontcare if value in DONTCARE else normalize_value(slot.removeprefix("book"), value)
        )
        if not self.schema.slot(domain, slot) and self.schema.slot(domain, f"book{slot}"):
            slot = f"book{slot}"
        return (domain, slot), self.schema.normalize_value(domain, slot, value)

    def response(self, text: str) -> Response:
        labels, unknown = set(), []

        def replace(match: re.Match[str]) -> str:
            label = LABELS.get(self._standard_names.get(match[1], match[1]))
            if label:
                labels.add(label)
            else:
                unknown.append(f"[{match[1]}]")
            return label or ""

        text = _PLACEHOLDER.sub(replace, text.lower())
        unknown += BRACKETED.findall(text)  # `[hotel-name]`, which the protocol leaves as text
        return Response(text.replace("-s", "").replace("-ly", ""), frozenset(labels), unknown)

    def bleu_text(self, text: str) -> str:
        return moses.respace(text)

    def label(self, domain: str, slot: str) -> str:
        return LABELS.get(_standard_name(slot), slot)

    def search_state(self, state: State) -> State:
        return {domain: _normalize(*slots.items()) for domain, slots in state.items()}

    def oracle_state(self, state: State) -> State:
        stated: State = {}
        for domain in sorted(state):
            if slots := {slot: v.lower() for slot, v in state[domain].items() if v not in _UNSTATED}:
                stated[domain] = slots
        return self.search_state(stated)

    def has_entities(self, domain: str) -> bool:
        return domain in _COLUMNS and super().has_entities(domain)

    def entities(self, domain: str, constraints: Mapping[str, str]) -> frozenset[Hashable]:
        passing = [
            self._passing(domain, slot, normalize_value(slot, value))
            for slot, value in constraints.items()
            if slot in _COLUMNS[domain] and value not in _UNCONSTRAINED
        ]
        keys = self.database.keys(domain)
        rows = frozenset.intersection(*sorted(passing, key=len)) if passing else range(len(keys))
        return frozenset(map(keys.__getitem__, rows))

    def _index_column(self, domain: str, slot: str) -> dict[str, list[int]]:
        rows_by_cell: dict[str, list[int]] = {}
        for index, row in enumerate(self.database.tables[domain]):
            rows_by_cell.setdefault(str(row.get(slot, "?")), []).append(index)
        return rows_by_cell

    def _find_passing(self, domain: str, slot: str, wanted: str) -> frozenset[int]:
        passes, column = _test(slot, wanted), self._column(domain, slot)
        return frozenset().union(*(rows for cell, rows in column.items() if cell == "?" or passes(cell)))

    def file_id(self, dialogue_id: str) -> str:
        return loose_id(dialogue_id)

    def file_response(self, text: str) -> str:
        return BRACKETED.sub(lambda m: f"[{self._standard_names.get(m[0][1:-1], m[0][1:-1])}]", text)


def similarity(a: str, b: str) -> int:
    """`partial_ratio` as fuzzywuzzy 0.18 has it. RapidFuzz's tries more windows, which changes outcomes."""
    if a == b or not a or not b:
        return 100 if a == b else 0
    short, long = sorted((a, b), key=len)
    starts = {max(0, block.b - block.a) for block in Levenshtein.opcodes(short, long).as_matching_blocks()}
    return round(100 * max(Indel.normalized_similarity(short, long[i : i + len(short)]) for i in starts))


def _test(slot: str, wanted: str) -> Callable[[str], bool]:
    if slot in _FUZZY:
        # RapidFuzz's score is never the lower of the two, and is much the quicker to rule a cell out.
        return lambda cell: partial_ratio(cell, wanted) > 89 and similarity(cell, wanted) >= 90
    if slot == "leave":
        return lambda cell: _minutes(cell) >= _minutes(wanted)
    if slot == "arrive":
        return lambda cell: _minutes(cell) <= _minutes(wanted)
    return lambda cell: cell == wanted


@lru_cache(maxsize=4096)
def _minutes(time: str) -> int:
    clock = _CLOCK.match(time)
    return 60 * int(clock[1]) + int(clock[2]) if clock else 0


@lru_cache(maxsize=256)  # a domain's slots mostly stay as they were the turn before
def _normalize(*slots: tuple[str, str]) -> dict[str, str]:
    return {(name := normalize_slot(slot)): normalize_value(name, value) for slot, value in slots}


@lru_cache(maxsize=1024)
def _standard_name(slot: str) -> str:
    return next((name for name in (slot.lower(), f"value_{slot.lower()}") if name in LABELS), "")

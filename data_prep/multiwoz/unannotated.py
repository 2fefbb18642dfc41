"""The facts that stand in a Chinese response although no act gives them. Left in, a bot would recite them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rapidfuzz.fuzz import partial_ratio

from data_prep.delexicalize import squeeze
from data_prep.multiwoz.annotation import Annotation, Mention
from data_prep.multiwoz.glossary import Glossary, core
from data_prep.multiwoz.ontology import DONTCARE, PLACES
from tod.corpus import Row

_TRAIN_ID = re.compile(r"tr\d{4}")
_DISTINCTIVE_LENGTH = 6  # `ask` is a restaurant, and `the place` a nightclub
_NAMED_IN_ENGLISH = 90


class Unannotated:
    def __init__(self, tables: dict[str, list[Row]], glossary: Glossary) -> None:
        self._glossary = glossary
        self._trains: dict[str, list[Row]] = defaultdict(list)
        for row in tables["train"]:
            self._trains[row["trainid"].lower()].append(row)
        self._cells: dict[str, list[Mention]] = defaultdict(list)
        for domain, rows in tables.items():
            for row in rows:
                for slot in ("name", "address", "phone", "postcode"):
                    for spelling in glossary.spellings(domain, slot, row[slot]) if slot in row else ():
                        self._cells[squeeze(spelling)].append(Mention(domain, slot, row[slot]))
        self._any_cell = re.compile("|".join(map(re.escape, sorted(self._cells, key=len, reverse=True))))

    def find(self, text: str, note: Annotation) -> list[Mention]:
        letters = squeeze(text)
        candidates = [
            *(r for r in note.receipts if r.slot in ("reference", "phone") and squeeze(r.value) in letters),
            *self._train_facts(letters, note),
            *self._table_cells(letters, note),
            *_booking_details(note),
        ]
        given, found = [core(mention.value) for mention in note.mentions], []
        for mention in candidates:
            key = core(mention.value)
            in_part = mention.slot in (*PLACES, "address")  # an act often gives a part of one of these
            if not any(
                key == other or (in_part and len(other) > 3 and _nested(key, other)) for other in given
            ):
                found.append(mention)
                given.append(key)
        return found

    def _train_facts(self, letters: str, note: Annotation) -> Iterator[Mention]:
        for train in _TRAIN_ID.findall(letters):
            yield Mention("train", "trainid", train)
            wanted = note.state.get("train", {}).items()
            if rows := self._trains.get(train):  # ids are not unique: take the row most like the state
                row = max(rows, key=lambda row: len(row.items() & wanted))
                slots = ("leave", "arrive", "price", "duration")
                yield from (Mention("train", slot, row[slot]) for slot in slots if slot in row)

    def _table_cells(self, letters: str, note: Annotation) -> Iterator[Mention]:
        for spelling in self._any_cell.findall(letters):
            cell = min(self._cells[spelling], key=lambda cell: note.focus.index(cell.domain))
            # Some names are everyday words in Chinese (火锅店), so the English twin must name the place too.
            key = core(cell.value)
            if len(key) >= _DISTINCTIVE_LENGTH and partial_ratio(key, core(note.system)) >= _NAMED_IN_ENGLISH:
                yield self._as_taxi_stop(cell, note)

    def _as_taxi_stop(self, cell: Mention, note: Annotation) -> Mention:
        if cell.slot == "name" and note.focus[0] == "taxi":
            for slot, value in note.state.get("taxi", {}).items():
                if slot in PLACES and self._glossary.place(value) == self._glossary.place(cell.value):
                    return Mention("taxi", slot, value)
        return cell


def _booking_details(note: Annotation) -> Iterator[Mention]:
    """What the user asked for, said back. A train's times are left out: the user's are only bounds."""
    domain = note.focus[0]
    asked = {act.slot for act in note.acts if act.intent == "request"}
    for slot, value in note.state.get(domain, {}).items():
        exact = slot.startswith("book") or slot == "day" or (domain == "taxi" and slot not in PLACES)
        if exact and value != DONTCARE and slot not in asked:
            yield Mention(domain, slot, value)


def _nested(a: str, b: str) -> bool:
    return a in b or b in a

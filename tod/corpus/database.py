"""The tables behind a corpus, and which rows fit a state."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

from rapidfuzz.fuzz import partial_ratio

from tod.corpus.schema import Schema
from tod.corpus.tables import Row, cell_values
from tod.corpus.text import fold

FUZZY_THRESHOLD = 90
_QUANTITY = re.compile(
    r"(?P<year>\d{4})[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)(?:[ t日]*(?P<at>\d\d?:\d\d))?"
    r"|(?P<clock>\d\d?:\d\d)"
    r"|(?P<number>(?:^-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)(?P<scale>[千万](?![米克]))?"
    r"|^(?:免费|free$)"
)
_NO_LESS = re.compile(
    r"以上|至少|不[低少]于|(?<!不)超过|or more|at least|(?:no|not) less|^(?:over|above|more than|>)"
)
_NO_MORE = re.compile(
    r"以[下内]|[最至]多|不(?:超过|高于)|or less|at most|(?:no|not) more|^(?:under|below|less|up to|<)"
)


class Database:
    """A table per domain, with columns named after the schema's slots."""

    def __init__(self, schema: Schema, tables: Mapping[str, list[Row]]) -> None:
        self.schema = schema
        self.tables = dict(tables)
        self._column = lru_cache(maxsize=None)(self._index_column)
        self._passing = lru_cache(maxsize=4096)(self._find_passing)
        self._keys: dict[str, list[str | int]] = {}

    def query(self, domain: str, constraints: Mapping[str, str]) -> list[Row]:
        return [self.tables[domain][index] for index in sorted(self.matches(domain, constraints))]

    def matches(self, domain: str, constraints: Mapping[str, str]) -> frozenset[int]:
        """Positions of the rows that pass every search slot. Other slots and "don't care" are ignored."""
        passing, free = [], ("", fold(self.schema.dontcare))
        for name, value in constraints.items() if domain in self.tables else ():
            slot, wanted = self.schema.slot(domain, name), self.schema.normalize_value(domain, name, value)
            if slot and slot.role == "search" and wanted not in free and self._column(domain, name):
                passing.append(self._passing(domain, name, wanted))
        if not passing:
            return frozenset(range(len(self.tables.get(domain, ()))))
        return frozenset.intersection(*sorted(passing, key=len))

    def keys(self, domain: str) -> list[str | int]:
        """What each row is an instance of: its key, or its position if it has none."""
        if domain not in self._keys:
            names = (cell_values(row.get(self.schema.domains[domain].key)) for row in self.tables[domain])
            self._keys[domain] = [fold(" ".join(name)) or position for position, name in enumerate(names)]
        return self._keys[domain]

    def _index_column(self, domain: str, slot: str) -> dict[str, list[int]]:
        rows_by_value: dict[str, list[int]] = {}
        for index, row in enumerate(self.tables[domain]):
            for value in cell_values(row.get(slot)):
                rows_by_value.setdefault(self.schema.normalize_value(domain, slot, value), []).append(index)
        return rows_by_value

    def _find_passing(self, domain: str, slot: str, wanted: str) -> frozenset[int]:
        column, described = self._column(domain, slot), self.schema.domains[domain]
        match = described.slots[slot].match
        # An entity named in full is that one, and not also those whose names contain its name.
        if match == "exact" or (match == "fuzzy" and slot == described.key and wanted in column):
            cells = [wanted]
        elif match == "fuzzy":
            cells = [cell for cell in column if partial_ratio(cell, wanted, score_cutoff=FUZZY_THRESHOLD)]
        else:
            low, high = _bounds(match, wanted)
            cells = [
                wanted,
                *(c for c in column if (have := quantity(c)) is not None and low <= have <= high),
            ]
        return frozenset(row for cell in cells for row in column.get(cell, ()))


@lru_cache(maxsize=1 << 16)
def quantity(text: str) -> float | None:
    """The first number, clock time or date in a folded text, as a number that orders its like."""
    found = _QUANTITY.search(text)
    return _value(found) if found else None


def _bounds(match: str, wanted: str) -> tuple[float, float]:
    """The least and greatest quantity that pass. Under `range` the words say which: `50-100`, `4分以上`."""
    ends = [_value(found) for found in _QUANTITY.finditer(wanted)][:2]
    if not ends:
        return math.inf, -math.inf
    if match == "at_most" or (match == "range" and len(ends) == 1 and _NO_MORE.search(wanted)):
        return -math.inf, ends[0]
    if match == "at_least" or (len(ends) == 1 and _NO_LESS.search(wanted)):
        return ends[0], math.inf
    return min(ends), max(ends)


def _value(found: re.Match[str]) -> float:
    if found["number"]:
        return float(found["number"].replace(",", "")) * {"千": 1e3, "万": 1e4}.get(found["scale"], 1)
    hours, minutes = (found["clock"] or found["at"] or "0:0").split(":")
    year, month, day = (int(found[part] or 0) for part in ("year", "month", "day"))
    return (((year * 13 + month) * 32 + day) * 24 + int(hours)) * 60 + int(minutes)

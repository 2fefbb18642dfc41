"""The tables behind a corpus, and which rows fit a state."""

import re
from collections.abc import Mapping
from functools import lru_cache

from rapidfuzz.fuzz import partial_ratio

from tod.corpus.schema import Schema
from tod.corpus.tables import Row, cell_values
from tod.corpus.text import fold

FUZZY_THRESHOLD = 90
_QUANTITY = re.compile(r"(\d+):(\d\d)|\d+(?:\.\d+)?")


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
        passing = []
        for name, value in constraints.items() if domain in self.tables else ():
            slot, wanted = self.schema.slot(domain, name), self.schema.normalize_value(domain, name, value)
            if slot and slot.role == "search" and wanted not in ("", fold(self.schema.dontcare)):
                if self._column(domain, name):
                    passing.append(self._passing(domain, name, wanted))
        if not passing:
            return frozenset(range(len(self.tables.get(domain, ()))))
        return frozenset.intersection(*sorted(passing, key=len))

    def keys(self, domain: str) -> list[str | int]:
        """What each row is an instance of: its key, or its position if it has none."""
        if domain not in self._keys:
            key, rows = self.schema.domains[domain].key, self.tables[domain]
            self._keys[domain] = [
                fold(" ".join(cell_values(row.get(key)))) or n for n, row in enumerate(rows)
            ]
        return self._keys[domain]

    def _index_column(self, domain: str, slot: str) -> dict[str, list[int]]:
        rows_by_value: dict[str, list[int]] = {}
        for index, row in enumerate(self.tables[domain]):
            for value in cell_values(row.get(slot)):
                rows_by_value.setdefault(self.schema.normalize_value(domain, slot, value), []).append(index)
        return rows_by_value

    def _find_passing(self, domain: str, slot: str, wanted: str) -> frozenset[int]:
        column, match = self._column(domain, slot), self.schema.domains[domain].slots[slot].match
        if match == "exact":
            return frozenset(column.get(wanted, ()))
        return frozenset(row for cell, rows in column.items() if _passes(cell, match, wanted) for row in rows)


def _passes(cell: str, match: str, wanted: str) -> bool:
    if match == "fuzzy":
        return partial_ratio(cell, wanted) >= FUZZY_THRESHOLD
    have, bound = quantity(cell), quantity(wanted)
    if have is None or bound is None:
        return cell == wanted
    return have >= bound if match == "at_least" else have <= bound


def quantity(text: str) -> float | None:
    """The first number in a text, or the first clock time in minutes."""
    found = _QUANTITY.search(text)
    if not found:
        return None
    return 60 * int(found[1]) + int(found[2]) if found[1] else float(found[0])

"""The tables behind a corpus, and which rows fit a state."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.fuzz import partial_ratio

from tod.corpus.quantities import Notation, bounds, quantity
from tod.corpus.schema import Schema
from tod.corpus.tables import Row, cell_values
from tod.corpus.text import fold

FUZZY_THRESHOLD = 90


class Column(NamedTuple):
    notation: Notation
    rows: dict[str, list[int]]  # by plain value


class Database:
    """A table per domain, with columns named after the schema's slots."""

    def __init__(self, schema: Schema, tables: Mapping[str, list[Row]]) -> None:
        self.schema = schema
        self.tables = dict(tables)
        self._column = lru_cache(maxsize=None)(self._index_column)
        self._passing = lru_cache(maxsize=4096)(self._find_passing)
        self.quantity = lru_cache(maxsize=1 << 16)(self._read_quantity)  # a turn sorts its matches by it
        self._keys: dict[str, list[str | int]] = {}

    def query(self, domain: str, constraints: Mapping[str, str]) -> list[Row]:
        return [self.tables[domain][index] for index in sorted(self.matches(domain, constraints))]

    def matches(self, domain: str, constraints: Mapping[str, str]) -> frozenset[int]:
        """Positions of the rows that pass every search slot. Other slots and "don't care" are ignored."""
        passing, free = [], ("", fold(self.schema.dontcare))
        for name, value in constraints.items() if domain in self.tables else ():
            slot, wanted = self.schema.slot(domain, name), self.schema.normalize_value(domain, name, value)
            if slot and slot.role == "search" and wanted not in free and self._column(domain, name).rows:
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

    def require_comparable(self, domain: str, source: object) -> None:
        """Refuse a column that is compared by size, if its numbers or dates can be read in two ways."""
        for name, slot in self.schema.domains[domain].slots.items():
            if slot.role == "search" and slot.match not in ("exact", "fuzzy"):
                self._column(domain, name).notation.require_clear(f"{source}, column {name}")

    def _read_quantity(self, domain: str, slot: str, cell: str) -> float | None:
        return quantity(self._column(domain, slot).notation.plain(fold(cell)))

    def _index_column(self, domain: str, slot: str) -> Column:
        written: dict[str, list[int]] = {}
        for index, row in enumerate(self.tables[domain]):
            for value in cell_values(row.get(slot)):
                written.setdefault(self.schema.normalize_value(domain, slot, value), []).append(index)
        column = Column(Notation(written, self.schema.language), {})
        for value, rows in written.items():
            column.rows.setdefault(column.notation.plain(value), []).extend(rows)
        return column

    def _find_passing(self, domain: str, slot: str, wanted: str) -> frozenset[int]:
        (notation, column), described = self._column(domain, slot), self.schema.domains[domain]
        match, wanted = described.slots[slot].match, notation.plain(wanted)
        # An entity named in full is that one, and not also those whose names contain its name.
        if match == "exact" or (match == "fuzzy" and slot == described.key and wanted in column):
            cells = [wanted]
        elif match == "fuzzy":
            cells = [cell for cell in column if partial_ratio(cell, wanted, score_cutoff=FUZZY_THRESHOLD)]
        else:
            low, high = bounds(match, wanted)
            cells = [
                wanted,
                *(c for c in column if (have := quantity(c)) is not None and low <= have <= high),
            ]
        return frozenset(row for cell in cells for row in column.get(cell, ()))

"""A table as integer columns with inverted lists, so that a decision reads only the rows still in play."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tod.corpus import Database, Row, Schema
from tod.corpus.tables import cell_values, name_columns, read_table
from tod.corpus.text import fold
from tod.errors import UserError, suggestion
from tod.policy.network import Array
from tod.policy.stored import pack, unpack


def normal(value: str) -> str:
    """Folded, and without the `.0` that an export puts on whole numbers in a column with gaps."""
    folded = fold(value)
    return folded[:-2] if folded.endswith(".0") and folded[:-2].isdecimal() else folded


class Column:
    """Row i holds `sizes[i]` values: none, one or several. `codes` are their places in `values`, row by row."""

    def __init__(self, values: list[str], sizes: Array, codes: Array) -> None:
        self.values, self.sizes, self.codes = values, sizes.astype(np.int32), codes.astype(np.int32)
        self._code = {value: code for code, value in enumerate(values)}
        self._starts = np.cumsum(self.sizes) - self.sizes
        owners = np.repeat(np.arange(len(sizes)), self.sizes)
        self._holders = (np.sort(self.codes.astype(np.int64) << 32 | owners) & 0xFFFFFFFF).astype(np.int32)
        self._bounds = np.r_[0, np.cumsum(np.bincount(self.codes, minlength=len(values)))]
        self._only = np.full(len(sizes), -1, np.int32)  # the value of a row that has just one
        self._only[self.sizes == 1] = self.codes[self._starts[self.sizes == 1]]

    @classmethod
    def from_cells(cls, cells: Iterable[Any], normalize: Callable[[str], str] = normal) -> "Column":
        codes: dict[str, int] = {}
        seen: dict[str, list[int]] = {}
        coded = []
        for cell in cells:
            if (text := repr(cell)) not in seen:
                values = dict.fromkeys(map(normalize, cell_values(cell)))
                seen[text] = [codes.setdefault(value, len(codes)) for value in values if value]
            coded.append(seen[text])
        return cls(list(codes), np.fromiter(map(len, coded), int), np.fromiter(chain(*coded), int))

    def cell(self, row: int) -> list[str]:
        return [self.values[code] for code in self.codes[self._starts[row] :][: self.sizes[row]]]

    def holders(self, value: str) -> Array:
        """The rows that hold a value in its normal form, in order."""
        code = self._code.get(value)
        return self._holders[slice(0) if code is None else slice(*self._bounds[code : code + 2])]

    def entropy(self, rows: Array) -> float:
        """The bits that an answer is expected to save: the mean of log2(rows before / rows after).

        With one value in every cell this is Shannon's entropy. An empty cell saves nothing, and the user
        names any one value of a cell that has several.
        """
        only = self._only[rows]
        single, others = only[only >= 0], rows[only < 0]
        several = others[self.sizes[others] > 1]
        if not len(several):
            chance = counts = np.unique(single, return_counts=True)[1]
        else:
            sizes = self.sizes[several]
            shared = self.codes[self._places(several)]
            values, counts = np.unique(np.concatenate([single, shared]), return_counts=True)
            unsaid = np.bincount(values.searchsorted(shared), np.repeat(1 - 1 / sizes, sizes), len(values))
            chance = counts - unsaid
        return float(chance @ np.log2(len(rows) / counts)) / len(rows)

    def commonest(self, rows: Array, count: int) -> list[str]:
        codes, counts = np.unique(self.codes[self._places(rows)], return_counts=True)
        return [self.values[code] for code in codes[np.argsort(-counts, kind="stable")[:count]]]

    def _places(self, rows: Array) -> Array:
        sizes = self.sizes[rows]
        return np.repeat(self._starts[rows] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


class Table:
    """`columns` are the attributes to ask for, in order of priority. `names` label the rows in an offer."""

    def __init__(self, columns: Mapping[str, Column], size: int, names: Sequence[str] = ()) -> None:
        self.columns, self.size, self.names = dict(columns), size, list(names)

    @classmethod
    def from_rows(cls, rows: list[Row], attributes: Sequence[str] = ()) -> "Table":
        """Without `attributes`, every column that tells some rows apart is one."""
        rows = name_columns(rows, attributes)
        present = list(dict.fromkeys(chain(*rows)))
        for name in attributes:
            if name not in present:
                raise UserError(f"no column {name!r} with a value in it; {suggestion(name, present)}")
        columns = {name: Column.from_cells(row.get(name) for row in rows) for name in attributes or present}
        if not attributes:
            columns = {n: column for n, column in columns.items() if column.entropy(np.arange(len(rows)))}
        if not columns:
            raise UserError("no column tells the rows apart; a table needs a header and two different rows")
        unasked = ([" ".join(cell_values(row.get(n))) for row in rows] for n in present if n not in columns)
        names = next((cells for cells in unasked if len(set(cells)) > len(rows) / 2), [])
        return cls(columns, len(rows), names)

    def matches(self, known: Mapping[str, str]) -> Array:
        """Positions of the rows that hold every known value. A slot that is no attribute is ignored."""
        lists = [
            self.columns[name].holders(normal(v)) for name, v in known.items() if v and name in self.columns
        ]
        rows, *others = sorted(lists, key=len) or [self._all]
        for other in others:
            rows = rows[other.take(other.searchsorted(rows), mode="clip") == rows] if len(rows) else rows
        return rows

    @cached_property
    def _all(self) -> Array:
        return np.arange(self.size, dtype=np.int32)

    def describe(self, row: int) -> str:
        cells = ("|".join(column.cell(row)[:3]) or "-" for column in self.columns.values())
        return " · ".join([*self.names[row : row + 1], *cells])

    def to_json(self) -> dict[str, Any]:
        columns = {
            name: {"values": c.values, "sizes": pack(c.sizes, "<u4"), "codes": pack(c.codes, "<u4")}
            for name, c in self.columns.items()
        }
        return {"names": self.names, "columns": columns}

    @staticmethod
    def from_json(record: dict[str, Any]) -> "Table":
        if "schema" in record:
            schema = Schema.from_json(record["schema"], "schema")
            return DomainTable(Database(schema, {record["domain"]: record["rows"]}), record["domain"])
        columns = {}
        for name, column in record["columns"].items():
            sizes, codes = unpack(column["sizes"], "<u4"), unpack(column["codes"], "<u4")
            if sizes.sum() != len(codes) or (codes >= len(column["values"])).any():
                raise ValueError(f"the cells of {name} do not add up")
            columns[name] = Column(column["values"], sizes, codes)
        (size,) = {len(column.sizes) for column in columns.values()}
        return Table(columns, size, record["names"])


class DomainTable(Table):
    """A corpus's table. Its database does the matching, so aliases, ranges and "don't care" hold."""

    def __init__(self, database: Database, domain: str) -> None:
        schema, self.database, self.domain = database.schema, database, domain
        if domain not in schema.domains:
            raise UserError(f"no domain {domain!r}; {suggestion(domain, schema.domains)}")
        rows, described = database.tables.get(domain, []), schema.domains[domain]

        def column(slot: str) -> Column:
            cells = (row.get(slot) for row in rows)
            return Column.from_cells(cells, lambda value: schema.normalize_value(domain, slot, value))

        columns = {slot: column(slot) for slot in described.with_role("search") if slot != described.key}
        names = [" ".join(cell_values(row.get(described.key))) for row in rows if described.key]
        super().__init__({slot: c for slot, c in columns.items() if c.values}, len(rows), names)

    def matches(self, known: Mapping[str, str]) -> Array:
        return np.sort(np.fromiter(self.database.matches(self.domain, known), np.int32))

    def to_json(self) -> dict[str, Any]:
        rows = self.database.tables.get(self.domain, [])
        return {"schema": self.database.schema.to_json(), "domain": self.domain, "rows": rows}


def read(path: str | Path, attributes: Sequence[str] = (), encoding: str = "utf-8-sig") -> Table:
    rows = read_table(path, encoding, attributes)
    try:
        return Table.from_rows(rows, attributes)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

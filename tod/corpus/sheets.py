"""Finding the table in a grid of cells: its sheet, its header, and the rows that are not data."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from tod.corpus.grids import Grid
from tod.corpus.text import clean, column_key, fold
from tod.errors import UserError, first_few

log = logging.getLogger(__name__)

_HEADER_WITHIN = 30  # rows
_TOTAL = re.compile(r"\s*(?:(?:grand ?|sub-? ?)?totals?|sum|[合总總小共] ?[计計])[:：]?", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*\d[\d.,: ]*[^\W\d]{0,3}\W*")
_UNIT = re.compile(
    r"[-—%$¥£€]|[(\[]\D+[)\]]|单位:?.*|rmb|cny|usd|eur|gbp|km|kg|min|万?元|公里|千?米|分钟|小时"
)


class _Sheet:
    def __init__(self, title: str, grid: Grid, expected: set[str]) -> None:
        self.title, self.rest = title, ((number, cells) for number, cells in grid if any(cells))
        top = list(islice(self.rest, _HEADER_WITHIN)) or [(0, [])]
        start = _header_index([cells for _, cells in top], expected)
        (self.header_number, self.header), self.first_rows = top[start], top[start + 1 :]
        self.keys = [column_key(name) for name in self.header if name]
        self.fit = len(expected.intersection(self.keys))

    def rivals(self, chosen: "_Sheet") -> bool:
        """Whether it could as well be the table, or another part of it. A few notes could not."""
        is_alike = 2 * len(set(self.keys) & set(chosen.keys)) > len(chosen.keys)
        is_table = len(self.keys) > 2 and len(self.first_rows) > 2
        return bool(self.first_rows) and (is_alike or (is_table and self.fit == chosen.fit))


def grid_rows(
    grids: Mapping[str, Grid], path: str | Path, columns: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Of the sheet whose header names most of `columns`, or else of the first."""
    sheets = [_Sheet(title, grid, set(map(column_key, columns))) for title, grid in grids.items()]
    if not (sheets := [sheet for sheet in sheets if sheet.keys]):
        raise UserError(f"{path}: the file is empty")
    chosen = max(sheets, key=lambda sheet: (bool(sheet.first_rows), sheet.fit))
    if rivals := [sheet.title for sheet in sheets if sheet is not chosen and sheet.rivals(chosen)]:
        raise UserError(
            f"{path}: the sheets {first_few([chosen.title, *rivals])} each hold a table; "
            "join them into one sheet, or hide all but the one to read"
        )
    return _rows(chosen, path)


def _rows(sheet: _Sheet, path: str | Path) -> Iterator[tuple[int, dict[str, str]]]:
    header = [clean(cell) for cell in sheet.header]
    if twice := [name for name in header if name and sheet.keys.count(column_key(name)) > 1]:
        raise UserError(
            f"{path}, row {sheet.header_number}: the header repeats {first_few(twice)}; rename one"
        )
    for number, cells in sheet.first_rows[:1]:
        if all(_UNIT.fullmatch(fold(cell)) for cell in cells if cell):
            log.info("%s, row %d holds units, and is left out.", path, number)
            del sheet.first_rows[0]
    for number, cells in chain(sheet.first_rows, sheet.rest):
        if cells == sheet.header:  # files joined end to end repeat their header
            continue
        if _is_total(cells):
            log.info("%s, row %d holds totals, and is left out.", path, number)
            continue
        row = {}
        for index, cell in enumerate(cells):
            if cell and index < len(header) and header[index]:
                row[header[index]] = cell
            elif cell and index:  # an unnamed first column is a row counter
                raise UserError(
                    f"{path}, row {number}: {cell!r:.40} has no column name in row {sheet.header_number}; "
                    "name the column, or put quotes around a cell that holds the separator"
                )
        if row:
            yield number, row


def _is_total(cells: list[str]) -> bool:
    """The word, perhaps merged over several cells, and then only amounts."""
    label = next(filter(None, cells))
    return bool(_TOTAL.fullmatch(label)) and all(c in ("", "-", label) or _AMOUNT.fullmatch(c) for c in cells)


def _header_index(rows: list[list[str]], expected: set[str]) -> int:
    """The row that names most expected columns, or else the first that is too wide to be a title."""
    named = [len(expected.intersection(map(column_key, cells))) for cells in rows]
    if max(named) > 1:
        return named.index(max(named))
    widths = [len(set(cells) - {""}) for cells in rows]  # a merged title fills its row with one text
    return next((index for index, width in enumerate(widths) if width > max(widths) / 2), 0)

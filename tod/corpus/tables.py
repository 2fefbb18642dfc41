"""Reading a table file into rows: JSON, JSON Lines, CSV, TSV or XLSX."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tod.corpus.grids import Grid, csv_grid, decode, xlsx_grid
from tod.corpus.text import clean, fold
from tod.errors import UserError, first_few
from tod.files import parse_json

Row = dict[str, Any]
"""column -> cell. A cell is text, a number, or a list of them; an unknown cell is left out."""

SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".zip")
_HEADER_WITHIN = 30  # rows


def read_table(path: str | Path, encoding: str = "utf-8-sig", columns: Collection[str] = ()) -> list[Row]:
    """Every row. Cells of CSV and XLSX files are text. `columns` are names to expect in the header."""
    return [row for _, row in numbered_rows(path, encoding, columns)]


def numbered_rows(
    path: str | Path, encoding: str = "utf-8-sig", columns: Collection[str] = ()
) -> Iterator[tuple[int, Row]]:
    """Every row with its number: as a spreadsheet shows it, or its place in a JSON list."""
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        return _under_header(xlsx_grid(path), path, columns)
    if suffix in (".csv", ".tsv", ".txt"):
        return _under_header(csv_grid(path, encoding), path, columns)
    if suffix == ".jsonl":
        lines = enumerate(decode(path, encoding).split("\n"), 1)
        return _records(((n, parse_json(line, path, n)) for n, line in lines if line.strip()), path)
    if suffix in (".json", ".zip"):
        return json_rows(
            parse_json(unzip_json(path) if suffix == ".zip" else decode(path, encoding), path), path
        )
    raise UserError(f"{path}: not a table file; save it as .csv, .xlsx or .json")


def json_rows(content: Any, source: str | Path) -> Iterator[tuple[int, Row]]:
    if not isinstance(content, list):
        raise UserError(f"{source}: expected a list of objects, one for each row")
    return _records(enumerate(content, 1), source)


def cell_values(cell: Any) -> list[str]:
    """A cell's values as text: none, one or several."""
    values = cell if isinstance(cell, list) else [cell]
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return [str(value) for value in whole if value not in (None, "")]


def column_key(name: str) -> str:
    """What `Price Range`, `price_range` and `pricerange` have in common."""
    return re.sub(r"[\s_\-]+", "", fold(name))


def name_columns(rows: list[Row], names: Iterable[str]) -> list[Row]:
    """Spell columns as in `names` where only case and spacing differ, and split `a|b` cells into lists."""
    spelling = {column_key(name): name for name in names}
    exact = set(spelling.values())
    renamed = {c: spelling.get(column_key(c), c) for c in set(chain(*rows)) - exact}
    return [{renamed.get(column, column): _split(cell) for column, cell in row.items()} for row in rows]


def _split(cell: Any) -> Any:
    return [part.strip() for part in cell.split("|")] if isinstance(cell, str) and "|" in cell else cell


def unzip_json(path: str | Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if n.endswith(".json") and not n.startswith("__MACOSX")]
            if len(names) != 1:
                raise UserError(f"{path}: expected one JSON file in the archive, found {len(names)}")
            return archive.read(names[0])
    except zipfile.BadZipFile as error:
        raise UserError(f"{path}: not a whole ZIP archive ({error})") from None


def _records(records: Iterable[tuple[int, Any]], source: str | Path) -> Iterator[tuple[int, Row]]:
    for number, record in records:
        if isinstance(record, list) and len(record) == 2:  # CrossWOZ stores [name, row]
            record = record[1]
        if not isinstance(record, dict):
            raise UserError(f"{source}, row {number}: expected an object of columns and cells")
        # `cell == cell` drops the NaN that pandas writes for an empty cell.
        yield number, {name: cell for name, cell in record.items() if cell not in (None, "") and cell == cell}


def _under_header(grid: Grid, path: str | Path, columns: Collection[str]) -> Iterator[tuple[int, Row]]:
    filled = ((number, cells) for number, cells in grid if any(cells))
    top = list(islice(filled, _HEADER_WITHIN))
    if not top:
        raise UserError(f"{path}: the file is empty")
    start = _header_index([cells for _, cells in top], columns)
    header_number, header = top[start][0], [clean(cell) for cell in top[start][1]]
    keys = [column_key(name) for name in header if name]
    if twice := [name for name in header if name and keys.count(column_key(name)) > 1]:
        raise UserError(f"{path}, row {header_number}: the header repeats {first_few(twice)}; rename one")
    for number, cells in chain(top[start + 1 :], filled):
        if cells == top[start][1]:  # files joined end to end repeat their header
            continue
        row = {}
        for index, cell in enumerate(cells):
            if cell and index < len(header) and header[index]:
                row[header[index]] = cell
            elif cell and index:  # an unnamed first column is a row counter
                raise UserError(
                    f"{path}, row {number}: {cell!r:.40} has no column name in row {header_number}; "
                    "name the column, or put quotes around a cell that holds the separator"
                )
        if row:
            yield number, row


def _header_index(rows: list[list[str]], columns: Collection[str]) -> int:
    """The row that names most expected columns, or else the first that is too wide to be a title."""
    expected = set(map(column_key, columns))
    named = [len(expected.intersection(map(column_key, cells))) for cells in rows]
    if max(named) > 1:
        return named.index(max(named))
    widths = [len(set(cells) - {""}) for cells in rows]  # a merged title fills its row with one text
    return next(index for index, width in enumerate(widths) if width > max(widths) / 2)

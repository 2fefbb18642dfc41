"""Reading a table file into rows: JSON, JSON Lines, CSV, TSV or XLSX."""

import zipfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from tod.corpus.grids import csv_grid, xlsx_grids
from tod.corpus.sheets import grid_rows
from tod.corpus.text import column_key
from tod.errors import UserError
from tod.files import parse_json, read_text

Row = dict[str, Any]
"""column -> cell. A cell is text, a number, or a list of them; an unknown cell is left out."""

SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".zip")


def read_table(path: str | Path, encoding: str = "utf-8-sig", columns: Collection[str] = ()) -> list[Row]:
    """Every row. Cells of CSV and XLSX files are text. `columns` are names to expect in the header."""
    return [row for _, row in numbered_rows(path, encoding, columns)]


def numbered_rows(
    path: str | Path, encoding: str = "utf-8-sig", columns: Collection[str] = ()
) -> Iterator[tuple[int, Row]]:
    """Every row with its number: as a spreadsheet shows it, or its place in a JSON list."""
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        return grid_rows(xlsx_grids(path), path, columns)
    if suffix in (".csv", ".tsv", ".txt"):
        return grid_rows({"": csv_grid(path, encoding)}, path, columns)
    if suffix == ".jsonl":
        lines = enumerate(read_text(path, encoding).split("\n"), 1)
        return _records(((n, parse_json(line, path, n)) for n, line in lines if line.strip()), path)
    if suffix in (".json", ".zip"):
        return json_rows(
            parse_json(unzip_json(path) if suffix == ".zip" else read_text(path, encoding), path), path
        )
    raise UserError(f"{path}: not a table file; save it as .csv, .xlsx or .json")


def json_rows(content: Any, source: str | Path) -> Iterator[tuple[int, Row]]:
    if not isinstance(content, list):
        raise UserError(f"{source}: expected a list of objects, one for each row")
    return _records(enumerate(content, 1), source)


def cell_values(cell: Any) -> list[str]:
    """A cell's values as text: none, one or several."""
    if cell is None or isinstance(cell, str):
        return [cell] if cell else []
    values = cell if isinstance(cell, list) else [cell]
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return [str(value) for value in whole if value not in (None, "")]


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

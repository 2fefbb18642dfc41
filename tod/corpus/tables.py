"""Reading a table file into rows."""

from pathlib import Path
from typing import Any

from tod.errors import UserError
from tod.files import read_json

Row = dict[str, Any]
"""column -> cell. A cell is text, a number, or a list of them; an unknown cell is left out."""

SUFFIXES = (".json",)


def read_table(path: str | Path, encoding: str = "utf-8-sig") -> list[Row]:
    rows = read_json(path)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise UserError(f"{path}: expected a list of objects, one for each row")
    return rows


def cell_values(cell: Any) -> list[str]:
    """A cell's values as text: none, one or several."""
    return [str(value) for value in (cell if isinstance(cell, list) else [cell]) if value not in (None, "")]

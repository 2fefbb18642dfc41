"""The cells of a CSV or XLSX file, as the text that a person sees in them."""

import csv
import datetime as dt
import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tod.errors import UserError

Grid = Iterator[tuple[int, list[str]]]
"""Each row's number and cells."""

MAX_CELLS = 20_000_000
_QUOTED = re.compile(r'(?<![^,;\t|\n ])(?:"[^"]*")+')


def decode(path: str | Path, encoding: str) -> str:
    try:
        text = Path(path).read_text(encoding)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except LookupError:
        raise UserError(f"{encoding!r} is not an encoding; try gbk, big5 or utf-16") from None
    except UnicodeError:
        raise UserError(
            f"{path}: not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding "
            "when you import it: --encoding gbk for a CSV file from Chinese Excel"
        ) from None
    return text.removeprefix("\ufeff")


def csv_grid(path: str | Path, encoding: str) -> Grid:
    text = decode(path, encoding)
    hint = re.match(r"sep=(.)\n", text)  # Excel's own way to name the separator
    separator = hint[1] if hint else max(",;\t|", key=lambda s: _regularity(text[:65536], s))
    lines = io.StringIO(text[hint.end() - 1 :] if hint else text)
    rows, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 0
    try:
        for number, cells in enumerate(rows, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise UserError(f"{path}, row {number + 1}: a quote is misplaced or never closed ({error})") from None


def _regularity(sample: str, separator: str) -> tuple[int, ...]:
    """How many of the first rows this separator cuts alike; then how early they start, and how wide."""
    widths = [line.count(separator) + 1 for line in _QUOTED.sub("", sample).split("\n")[:100]]
    return max(((widths.count(w), -widths.index(w), w) for w in set(widths) if w > 1), default=(0,))


def xlsx_grid(path: str | Path) -> Grid:
    """The fullest visible sheet. A merged cell repeats in all that it covers; a formula gives its result."""
    visible = [sheet for sheet in _workbook(path, results=False).worksheets if sheet.sheet_state == "visible"]
    sheet, results = max(visible, key=lambda sheet: sheet.max_row * sheet.max_column), None
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise UserError(f"{path}: the sheet spans more than {MAX_CELLS:,} cells; save it as CSV")
    corners = {place: (area.min_row, area.min_col) for area in sheet.merged_cells for place in area.cells}
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = []
        for column, cell in enumerate(row, 1):
            if (number, column) in corners:
                cell = sheet.cell(*corners[number, column])
            if cell.data_type == "f":
                results = results or _workbook(path, results=True)[sheet.title]
                cell = results[cell.coordinate]
            if cell.data_type == "e" or (
                cell.parent is results and (cell.value, cell.data_type) == (None, "n")
            ):
                raise UserError(
                    f"{path}, cell {cell.coordinate}: a formula without a result; "
                    "mend it, or start the cell with ' if it is text"
                )
            cells.append(_shown(cell))
        yield number, cells


def _workbook(path: str | Path, results: bool) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            return openpyxl.load_workbook(path, data_only=results)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except Exception as error:  # a damaged file fails in zipfile, in the XML parser or in openpyxl
        raise UserError(f"{path}: not a readable workbook ({error}); save it again as .xlsx") from None


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "").strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, dt.datetime):
        return f"{value:%Y-%m-%d} {_clock(value.time())}".removesuffix(" 00:00")
    if isinstance(value, dt.time):
        return _clock(value)
    if isinstance(value, dt.timedelta):
        return "{:02}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    if isinstance(value, dt.date):
        return value.isoformat()
    if cell.number_format.endswith("%"):
        return f"{value * 100:.12g}%"
    digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0  # 00000 keeps leading zeros
    return f"{int(value):0{digits}}" if value == int(value) else f"{value:.15g}"


def _clock(time: dt.time) -> str:
    return time.isoformat("seconds" if time.second else "minutes")

"""The cells of a CSV or XLSX file, as the text that a person sees in them."""

import csv
import datetime as dt
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from tod.errors import UserError
from tod.files import read_text

Grid = Iterator[tuple[int, list[str]]]
"""Each row's number and cells."""

MAX_UNPACKED = 2 << 30  # bytes of XML in a workbook
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FENCED = re.compile(r"```\w*(\n.*)```\s*", re.DOTALL)
_QUOTED = re.compile(r'(?<![^,;\t|\n ])(?:"[^"]*")+')


def csv_grid(path: str | Path, encoding: str) -> Grid:
    text = read_text(path, encoding)
    if fenced := _FENCED.fullmatch(text):  # as a chat assistant hands a table over
        text = fenced[1]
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


def xlsx_grids(path: str | Path) -> dict[str, Grid]:
    """The visible sheets, the fullest first. A merged cell repeats in all that it covers."""
    import openpyxl

    @cache
    def load(results: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results)

    def grid(sheet: Any) -> Grid:
        with _reading(path):
            rows = _sheet_rows(path, sheet, lambda: load(True)[sheet.title])
            yield from _unmerged(rows, archive.open(sheet._worksheet_path))

    with _reading(path):
        content = Path(path).read_bytes()
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise UserError(f"{path}: the workbook unpacks to over {MAX_UNPACKED >> 30} GB; save it as CSV")
        visible = [sheet for sheet in load(False).worksheets if sheet.sheet_state == "visible"]
        visible.sort(key=lambda sheet: -archive.getinfo(sheet._worksheet_path).file_size)
    return {sheet.title: grid(sheet) for sheet in visible}


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except Exception as error:  # a damaged file fails in zipfile, in the XML parser or in openpyxl
        raise UserError(f"{path}: not a readable workbook ({error}); save it again as .xlsx") from None


def _sheet_rows(path: str | Path, sheet: Any, computed_sheet: Callable[[], Any]) -> Grid:
    """openpyxl gives formulas or their results, so a second reading follows the first where it must."""

    def numbered(load: Callable[[], Any]) -> Iterator[tuple[int, Any]]:
        loaded = load()
        loaded.reset_dimensions()  # some programs record a wrong size
        yield from enumerate(loaded.iter_rows(), 1)

    computed = numbered(computed_sheet)
    for number, row in numbered(lambda: sheet):
        results = row
        if any(cell.data_type == "f" for cell in row):
            results = next(cells for at, cells in computed if at == number)
        for cell, result in zip(row, results, strict=True):
            if result.data_type == "e" or (cell.data_type, result.data_type, result.value) == (
                "f",
                "n",
                None,
            ):
                raise UserError(
                    f"{path}, sheet {sheet.title}, cell {cell.coordinate}: a formula without a result; "
                    "mend it, or start the cell with ' if it is text"
                )
        yield number, list(map(_shown, results))


def _unmerged(rows: Grid, xml: IO[bytes]) -> Grid:
    """Merged areas stand at the end of a sheet's XML, where openpyxl's streaming reader passes them over."""
    from openpyxl.utils import range_boundaries

    starting, tail = defaultdict[int, set[Any]](set), b""
    while chunk := xml.read(1 << 20):
        for reference in _MERGED.findall(tail := tail[-100:] + chunk):
            left, top, right, bottom = range_boundaries(reference.decode())
            starting[top].add((left - 1, right, bottom))
    covering: list[tuple[int, int, int, str]] = []
    for number, cells in rows:
        covering = [area for area in covering if area[2] >= number]
        covering += [(*area, cells[area[0]]) for area in starting.pop(number, ()) if area[0] < len(cells)]
        for left, right, _, text in covering:
            cells += [""] * (right - len(cells))
            cells[left:right] = [text] * (right - left)
        yield number, cells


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

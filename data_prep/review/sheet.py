"""The review spreadsheet. Every cell is text, so that Excel and WPS leave numbers, times and `=` alone."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tod.corpus import State, Turn
from tod.corpus.dialogue import triples
from tod.corpus.text import clean
from tod.files import staged

VERSION = "v1"  # starts each row's stamp
MAX_ROWS = 1_048_575
EDITABLE = ("user", "state", "system", "response")
WIDTHS = {
    "split": 6,
    "dialogue": 16,
    "turn": 5,
    "flags": 30,
    "source user": 40,
    "user": 40,
    "state": 30,
    "source system": 45,
    "system": 45,
    "response": 45,
    "stamp": 17,
}
_LONGEST_CELL = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def shown(text: str) -> str:
    """A text as a cell can hold it."""
    return "\n".join(filter(None, map(clean, _NOT_IN_XML.sub(" ", text).split("\n"))))[:_LONGEST_CELL]


def state_text(state: State) -> str:
    return "\n".join(f"{domain}.{slot} = {clean(value)}" for domain, slot, value in triples(state))


def editable_cells(turn: Turn) -> dict[str, str]:
    texts = (turn.user, state_text(turn.state), turn.system, turn.response)
    return dict(zip(EDITABLE, map(shown, texts), strict=True))


def stamp(place: Sequence[str], cells: dict[str, str]) -> str:
    """Ties a row to the turn as it was exported, so that edits and a stale sheet are noticed."""
    content = "\0".join([*place, *(cells[name] for name in EDITABLE)])
    return f"{VERSION}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def write_sheet(path: Path, rows: Sequence[dict[str, str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("review")
    wrapped, yellow = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", fgColor="FFFBE6")
    for style in (
        NamedStyle("header", Font(bold=True), number_format="@"),
        NamedStyle("fixed", Font(color="555555", size=11), alignment=wrapped, number_format="@"),
        NamedStyle("editable", Font(size=11), yellow, alignment=wrapped, number_format="@"),
    ):
        book.add_named_style(style)
    for number, width in enumerate(WIDTHS.values(), 1):
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.freeze_panes = "E2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(WIDTHS))}{len(rows) + 1}"

    def cell(style: str) -> Any:
        made = WriteOnlyCell(sheet)
        made.style = style
        return made

    def append(cells: list[Any], texts: Iterable[str]) -> None:
        for made, text in zip(cells, texts, strict=True):
            made.value = shown(text)
            made.data_type = "s"
        sheet.append(cells)

    append([cell("header") for _ in WIDTHS], WIDTHS)
    styled = [
        cell("editable" if name in EDITABLE else "fixed") for name in WIDTHS
    ]  # a row is written at once
    for row in rows:
        append(styled, (row.get(name, "") for name in WIDTHS))
    with staged(path) as draft:
        book.save(draft)

"""Numbers, clock times and dates in folded text: how a column writes them, and which lie within a value."""

import math
import re
from collections.abc import Collection
from datetime import date
from functools import lru_cache

from tod.errors import UserError

_QUANTITY = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)(?:[ t]*(?P<at>\d\d?:\d\d))?"
    r"|(?P<clock>\d\d?:\d\d)"
    r"|(?P<number>(?:^-)?\d+(?:\.\d+)?)(?P<scale>[千万](?![米克]))?"
    r"|^(?:免费|free$)"
)
_NO_LESS = re.compile(
    r"以上|至少|不[低少]于|(?<!不)超过|or more|at least|(?:no|not) less|^(?:over|above|more than|>)"
)
_NO_MORE = re.compile(
    r"以[下内]|[最至]多|不(?:超过|高于)|or less|at most|(?:no|not) more|^(?:under|below|less|up to|<)"
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH, _DAY = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = re.compile(r"\d{4}")
_YEAR_LAST = re.compile(r"(?<![\d.])(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})(?!\d)")
_DATES = (
    re.compile(r"(?<!\d)(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)[日号]?"),
    re.compile(rf"(?<!\d){_DAY}[ -]{_MONTH}[ -](?P<year>\d{{4}})"),
    re.compile(rf"\b{_MONTH} {_DAY},? (?P<year>\d{{4}})"),
    _YEAR_LAST,
)
_NUMBERS = {
    decimal: re.compile(
        rf"(?<![\d.,:])([1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{decimal}](\d+)(e[+-]?\d\d?)?)?(?![\d:])"
    )
    for decimal, group in (".,", ",.")
}
_SHOWS_COMMA = re.compile(r"\D*(?:[\d. ]*\d,(?:\d\d?|\d{4,})|[1-9]\d{0,2}\.\d{3}(?:,\d+|\.\d{3}))\D*")
_SHOWS_POINT = re.compile(r"\D*(?:[\d, ]*\d\.(?:\d\d?|\d{4,})|[1-9]\d{0,2},\d{3}(?:\.\d+|,\d{3}))\D*")
_EITHER = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_POINT_LANGUAGES = ("zh", "en", "ja", "ko")


class Notation:
    """Whether a column has a decimal comma, and the day or the month first. Its clear cells tell for the rest."""

    def __init__(self, cells: Collection[str], language: str) -> None:
        self._doubt = ""
        comma, point = (any(map(shows.fullmatch, cells)) for shows in (_SHOWS_COMMA, _SHOWS_POINT))
        self._number = _NUMBERS["," if comma and not point else "."]
        if comma and point:
            self._doubt = "it has both decimal commas and decimal points; write every number like 1234.5"
        elif not (comma or point or language.startswith(_POINT_LANGUAGES)):
            for cell in filter(_EITHER.fullmatch, cells):
                self._doubt = f"{cell!r} may be a thousand times what it seems; write numbers like 1234.5"

        dates = list(filter(None, map(_YEAR_LAST.search, cells)))
        day_first = any(int(one["first"]) > 12 or one[2] == "." for one in dates)
        month_first = any(int(one["second"]) > 12 for one in dates)
        self._order = ("second", "first") if day_first else ("first", "second")
        self._knows_order = day_first != month_first
        for one in (one for one in dates if not self._knows_order and one["first"] != one["second"]):
            self._doubt = f"{one[0]!r} may have its day or its month first; write dates like 2026-01-31"

    def require_clear(self, where: str) -> None:
        if self._doubt:
            raise UserError(f"{where}: {self._doubt}")

    def plain(self, text: str) -> str:
        """With dates as 2026-01-31 and numbers as 1234.5, and no full stop at the end."""
        for pattern in _DATES if _YEAR.search(text) else ():
            text = pattern.sub(self._plain_date, text)
        return self._number.sub(_plain_number, text.rstrip(".。") or text)

    def _plain_date(self, found: re.Match[str]) -> str:
        parts = found.groupdict()
        if "first" in parts:
            month, day = (int(parts[place]) for place in self._order)
            if not self._knows_order and day != month and max(day, month) <= 12:
                return found[0]
            month, day = (day, month) if month > 12 else (month, day)
        else:
            month, day = int(parts.get("month") or _MONTHS.index(parts["name"]) + 1), int(parts["day"])
        return f"{parts['year']}-{month:02}-{day:02}"


def _plain_number(found: re.Match[str]) -> str:
    whole, fraction, exponent = re.sub(r"\D", "", found[1]), found[2] or "", found[3]
    if exponent:
        return f"{float(f'{whole}.{fraction}{exponent}'):f}".rstrip("0").rstrip(".")
    return f"{whole}.{fraction}" if fraction.strip("0") else whole


@lru_cache(maxsize=1 << 16)
def quantity(plain: str) -> float | None:
    """The first number, clock time or date in a plain text, as a number that orders its like."""
    found = _QUANTITY.search(plain)
    return _value(found) if found and not _YEAR_LAST.search(plain) else None


def bounds(match: str, plain: str) -> tuple[float, float]:
    """The least and greatest quantity that pass. Under `range` the words say which: `50-100`, `4分以上`."""
    ends = [_value(found) for found in _QUANTITY.finditer(plain)][:2]
    if not ends or _YEAR_LAST.search(plain):
        return math.inf, -math.inf
    if match == "at_most" or (match == "range" and len(ends) == 1 and _NO_MORE.search(plain)):
        return -math.inf, ends[0]
    if match == "at_least" or (len(ends) == 1 and _NO_LESS.search(plain)):
        return ends[0], math.inf
    return min(ends), max(ends)


def _value(found: re.Match[str]) -> float:
    if found["number"]:
        return float(found["number"]) * {"千": 1e3, "万": 1e4}.get(found["scale"], 1)
    hours, minutes = (found["clock"] or found["at"] or "0:0").split(":")
    time = int(hours) * 60 + int(minutes)
    if not found["date"]:
        return time
    try:  # counted as spreadsheets count days, so that a cell that lost its date format still compares
        return (date.fromisoformat(found["date"]) - date(1899, 12, 30)).days + time / 1440
    except ValueError:
        return math.nan

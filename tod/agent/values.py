"""Finding the tables' values in a text, in time that does not grow with the tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tod.agent.phrases import NO, NUMERALS, YES
from tod.corpus import Database
from tod.corpus.tables import cell_values
from tod.corpus.text import fold

Holders = dict[tuple[str, str], list[int]]
"""(domain, slot) -> the rows that hold a value there."""

_INSIDE_A_WORD = re.compile(r"(?<=[a-z0-9])[a-z0-9]|(?<=\d)[:.]\d|(?<=\d[:.])\d")
_NUMERAL = re.compile("|".join(rf"\b{word}\b" if word.isascii() else word for word in NUMERALS))
_WEEK = re.compile("(?:星期|礼拜|周)([一二三四五六日天])")
_LONGEST = 60  # a longer cell is a description, which nobody quotes


class ValueIndex:
    def __init__(self, database: Database) -> None:
        self._holders: dict[str, Holders] = {}
        for domain, rows in database.tables.items():
            described = database.schema.domains[domain]
            for slot in described.with_role("search", "fact"):
                column: dict[str, list[int]] = defaultdict(list)
                for position, row in enumerate(rows):
                    for value in cell_values(row.get(slot)):
                        column[fold(value)].append(position)
                aliases = described.slots[slot].folded_aliases if slot == described.key else {}
                column |= {alias: column[value] for alias, value in aliases.items() if value in column}
                for value, positions in column.items():
                    if value not in YES and value not in NO and len(value) <= _LONGEST:
                        self._holders.setdefault(stem(value), {})[domain, slot] = positions
        self._lengths = sorted({len(value) for value in self._holders} - {0}, reverse=True)

    def find(self, folded: str) -> Iterator[tuple[str, Holders]]:
        """The longest values, left to right, never inside a Latin word or a number."""
        start = 0
        while start < len(folded):
            spans = () if _INSIDE_A_WORD.match(folded, start) else self._lengths
            texts = (folded[start : start + length] for length in spans)
            known = (text for text in texts if text in self._holders)
            value = next((v for v in known if not _INSIDE_A_WORD.match(folded, start + len(v))), "")
            if value:
                yield value, self._holders[value]
            start += len(value) or 1


def was_said(value: str, utterances: Iterable[str]) -> bool:
    """Whether the value stands in one of them, however its numbers and weekdays are written."""
    whole = r"(?!(?<=\d):?\d|(?<=\d:)\d)"  # not inside a number or a clock time
    wanted = re.compile(whole + re.escape(_plain(value)) + whole)
    return any(wanted.search(_plain(text)) for text in utterances)


def _plain(text: str) -> str:
    days = _WEEK.sub(lambda day: f"周{'abcdefgg'['一二三四五六日天'.index(day[1])]}", fold(text))
    digits = _NUMERAL.sub(lambda numeral: NUMERALS[numeral[0]], days)
    return re.sub(r"(?<!\d)0(?=\d:)", "", digits)


def stem(folded: str) -> str:
    """A table has 便宜的 where a sentence may have 便宜."""
    return folded.removesuffix("的") if len(folded) > 2 else folded


def is_distinctive(value: str) -> bool:
    """Long enough not to be an everyday word: three Chinese characters, or six Latin ones."""
    return len(value) >= (6 if value.isascii() else 3)

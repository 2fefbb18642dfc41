"""Finding known values in a text, in time that does not grow with how many are known."""

import re
from collections.abc import Iterator
from typing import Generic, TypeVar

from data_prep.delexicalize import squeeze

T = TypeVar("T")

# These answer a yes-or-no slot. In a sentence they are ordinary words, not that slot's value.
YES_NO = frozenset(
    {"yes", "no", "free", "none", "true", "false", "有", "无", "没有", "是", "否", "是的", "可以", "?"}
)

_TOKEN = re.compile(r"(?:[^\W_\u2e80-\ud7ff\uf900-\ufaff]|(?<=\d)[:.](?=\d))+|\S")


class Lexicon(Generic[T]):
    """Spellings and what each may mean. Letter case, character width and spacing do not matter."""

    def __init__(self) -> None:
        self._meanings: dict[str, list[T]] = {}  # a spelling's beginnings are here too, with no meaning

    def add(self, spelling: str, meaning: T) -> None:
        key = ""
        for token in _TOKEN.findall(spelling):
            key += squeeze(token)
            self._meanings.setdefault(key, [])
        if key:
            self._meanings[key].append(meaning)

    def find(self, text: str) -> Iterator[tuple[int, int, list[T]]]:
        """Start, end and meanings of the longest spellings, left to right, never inside a word or number."""
        tokens = list(_TOKEN.finditer(text)) if self._meanings else []
        keys, resume = [squeeze(token[0]) for token in tokens], 0
        for first, key in enumerate(keys):
            if first < resume:
                continue
            last, longest = first, None
            while (meanings := self._meanings.get(key)) is not None:
                last += 1
                if meanings:
                    longest, resume = meanings, last
                if last == len(keys):
                    break
                key += keys[last]
            if longest:
                yield tokens[first].start(), tokens[resume - 1].end(), longest

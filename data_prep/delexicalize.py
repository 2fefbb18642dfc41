"""Turning a response into a template: each fact it states becomes its `[domain_slot]` placeholder.

Values are found whatever their letter case, character width or spacing, and never inside a longer word or
number. Longer spellings go first, so the type `guest house` takes no part of the name `acorn guest house`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import Indel
from rapidfuzz.fuzz import partial_ratio_alignment

from tod.cli import table
from tod.corpus.text import PLACEHOLDER, placeholder

NEAR_LENGTH = 4  # a shorter spelling is near too many things
REPEAT_LENGTH = 3  # a shorter number or word that comes again is as likely to be something else
_TAKEN = "\0"
_CLAUSE_MARKS = frozenset("，。！？；" + _TAKEN)
_JOINED = re.compile(r"[a-z0-9]{2}|\d[:.]\d", re.IGNORECASE | re.ASCII)


class Value(NamedTuple):
    """A fact that a response may state."""

    domain: str
    slot: str
    spellings: Sequence[str]
    near: int = 0  # failing a spelling, take the closest stretch that is at least this similar (0-100)
    followed_by: str = ""  # a pattern that must come next, such as the unit of a number
    absorbs: str = ""  # a pattern that belongs to the value where it comes next


class Template(NamedTuple):
    response: str
    found: list[bool]  # for each value, whether its placeholder took its place


def delexicalize(text: str, values: Sequence[Value]) -> Template:
    """Every value first gets one place, so equal values of two slots are shared out; repeats come after."""
    if not values:
        return Template(text, [])
    draft = _Draft(text)
    found = [False] * len(values)
    spellings = sorted(
        ((key, index) for index, value in enumerate(values) for key in map(squeeze, value.spellings) if key),
        key=lambda item: (-len(item[0]), not values[item[1]].followed_by),
    )
    present = [(key, index) for key, index in spellings if key in draft.letters]

    def place(candidates: Iterable[tuple[str, int]], repeats: bool = False) -> None:
        for key, index in candidates:
            wanted = len(key) >= REPEAT_LENGTH if repeats else not found[index]
            for start in draft.occurrences(key, values[index]) if wanted else ():
                draft.take(start, start + len(key), values[index])
                found[index] = True
                if not repeats:
                    break

    # Values that may be misspelt are long ones. They settle before a short value can take a part of them.
    long = [item for item in present if values[item[1]].near]
    place(long)
    place(long, repeats=True)
    for index, value in enumerate(values):
        if value.near and not found[index] and (stretch := draft.nearest(value)):
            draft.take(*stretch, value)
            found[index] = True
    place(present)
    place(present, repeats=True)
    return Template(draft.render(), found)


@lru_cache(maxsize=1 << 16)
def squeeze(text: str) -> str:
    """The form in which text is searched: lower case, ordinary width, no spaces."""
    return "".join(map(_letter, "".join(text.split())))


@lru_cache(maxsize=1 << 14)
def _letter(char: str) -> str:
    # Chinese commas stay as they are: they end a clause, while an address may hold a Latin one.
    plain = char if char in _CLAUSE_MARKS else unicodedata.normalize("NFKC", char).lower().replace("’", "'")
    return plain if len(plain) == 1 else char


class _Draft:
    """A text, its squeezed letters with the replaced ones blanked, and the replacements so far."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offsets = [offset for offset, char in enumerate(text) if not char.isspace()]
        unwritten = PLACEHOLDER.sub(lambda match: _TAKEN * len(match[0]), text)
        self.letters = squeeze.__wrapped__(unwritten)
        self.replacements: list[tuple[int, int, str]] = []

    def occurrences(self, key: str, value: Value) -> Iterator[int]:
        start = -1
        while (start := self.letters.find(key, start + 1)) >= 0:
            end = start + len(key)
            if (
                self._is_edge(start)
                and self._is_edge(end)
                and re.match(value.followed_by, self.letters[end:])
            ):
                yield start

    def nearest(self, value: Value) -> tuple[int, int] | None:
        stretches = [self._near(key) for key in map(squeeze, value.spellings) if len(key) >= NEAR_LENGTH]
        score, start, end = max(stretches, default=(0, 0, 0))
        return (start, end) if score >= value.near else None

    def _near(self, key: str) -> tuple[float, int, int]:
        """The similarity and bounds of the stretch of whole words, inside one clause, most like `key`."""
        window = partial_ratio_alignment(key, self.letters)
        assert window is not None
        slack = 1 + len(key) // 4
        bounds = range(max(0, window.dest_start - slack), min(len(self.letters), window.dest_end + slack))
        shared = [at for at in bounds if self.letters[at] in key]
        ends = [at + 1 for at in shared if self._is_edge(at + 1)]
        best = (0.0, 0, 0)
        for start in filter(self._is_edge, shared):
            for end in ends:
                stretch = self.letters[start:end]
                if 3 * len(stretch) >= 2 * len(key) and _CLAUSE_MARKS.intersection(stretch) <= set(key):
                    best = max(best, (100 * Indel.normalized_similarity(key, stretch), start, end))
        return best

    def _is_edge(self, at: int) -> bool:
        """Whether a value may begin or end here: not inside a Latin word, a number or a clock time."""
        if not 0 < at < len(self.letters) or self.offsets[at] - self.offsets[at - 1] > 1:
            return True
        if _JOINED.fullmatch(self.letters[at - 1 : at + 1]):
            return False
        return not any(
            _JOINED.fullmatch(self.letters[first : first + 3])
            and self.offsets[first + 2] - self.offsets[first] == 2
            for first in (max(at - 2, 0), at - 1)
            if first + 2 < len(self.letters)
        )

    def take(self, start: int, end: int, value: Value) -> None:
        if tail := re.match(value.absorbs, self.letters[end:]):
            end += tail.end()
        self.letters = self.letters[:start] + _TAKEN * (end - start) + self.letters[end:]
        name = placeholder(value.domain, value.slot)
        self.replacements.append((self.offsets[start], self.offsets[end - 1] + 1, name))

    def render(self) -> str:
        text = self.text
        for start, end, name in sorted(self.replacements, reverse=True):
            text = text[:start] + name + text[end:]
        return text


@dataclass
class Coverage:
    """Per slot, how many annotated values there were and how many of them became placeholders."""

    stated: Counter[str] = field(default_factory=Counter)
    replaced: Counter[str] = field(default_factory=Counter)

    def add(self, slot: str, found: bool) -> None:
        self.stated[slot] += 1
        self.replaced[slot] += found

    def percent(self, slots: Iterable[str] | None = None) -> float:
        stated, replaced = self._totals(self.stated if slots is None else slots)
        return 100 * replaced / stated if stated else 100.0

    def report(self, groups: dict[str, Sequence[str]] | None = None) -> str:
        """A line for each slot, for each named group of slots, and for all together."""
        lines = {slot: [slot] for slot, _ in self.stated.most_common()} | (groups or {})
        lines["all"] = list(self.stated)
        rows = [(name, *self._totals(slots), f"{self.percent(slots):.1f}") for name, slots in lines.items()]
        return table([("slot", "values", "replaced", "%"), *rows])

    def _totals(self, slots: Iterable[str]) -> tuple[int, int]:
        names = list(slots)
        return sum(self.stated[name] for name in names), sum(self.replaced[name] for name in names)

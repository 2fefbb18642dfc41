"""Translating text around the parts that must not change.

An engine never sees a value, number or placeholder. It sees a code in its place: `I want X1 food at X2.`
A reply that loses a code is asked for again with other codes, and then piece by piece.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from data_prep.translate.memory import Memory
from tod.corpus.text import HAN, PLACEHOLDER, clean
from tod.errors import UserError

HOLE = "\ue000"  # a private-use character, standing where a protected part was
CODES = ("X", "QZ")  # t5-small copies these; it turns sentences with [1] into nonsense
LONGEST = 400  # characters in a sentence; translation models are trained on no more

HALF_DAY = re.compile(r"(?<![\d:.])(\d{1,2})(?:[:.]([0-5]\d))? ?([ap])(?:\.m\.?|m)(?![a-z])", re.IGNORECASE)
_LITERAL = re.compile(
    rf"{PLACEHOLDER.pattern}|\{{\w*\}}|https?://[!-~]*[\w/]|(?<![\w.+-])[\w.+-]+@[\w.-]+\w"
    rf"|(?i:{HALF_DAY.pattern})"
    r"|\bC\.B\.? ?\d[\d, ]*[A-Z]\.[A-Z]\b|\b[A-Z]{1,2}\d{1,2} \d[A-Z]{2}\b"  # postcodes with a space
    r"|\b(?=[A-Z]*[B-DF-HJ-NP-TV-XZ]{4})[A-Z]{6,}\b"  # references without a digit
    r"|(?!\d{1,2}(?:st|nd|rd|th|[a-z]{4,})\b)(?<!\d)"  # 2nd and 3nights are words
    r"(?:[£$€¥+#]|\b[A-Za-z]+-?)?\d(?:[A-Za-z]*\d|[:.,/-]\d| \d(?=\d\d))*(?:[A-Za-z]+|%)?",
    re.ASCII,
)
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Za-z]\.) +|(?<=[。？！]) *(?=[^。？！])")
_WORD = re.compile(r"[^\W\d_]")
_SPACE_IN_CHINESE = re.compile(f"(?<=[{HAN}，。？！]) | (?=[{HAN}，。？！])")


class Masked(NamedTuple):
    """Text with holes, and what goes back into them."""

    text: str
    parts: list[str]


def literal(text: str) -> str:
    """A protected part as it goes back in: unchanged, except that `5pm` becomes `17:00`."""
    time = HALF_DAY.fullmatch(text)
    if not time:
        return text
    hour = int(time[1])
    return f"{hour if hour > 12 else hour % 12 + 12 * (time[3] in 'pP'):02}:{time[2] or '00'}"


def mask(text: str, spans: Iterable[tuple[int, int, str]] = ()) -> Masked:
    """Make a hole of each (start, end, replacement) and each literal; the first and longest wins."""
    literals = ((*found.span(), literal(found[0])) for found in _LITERAL.finditer(text))
    pieces, parts, at = [], [], 0
    for start, end, part in sorted([*spans, *literals], key=lambda span: (span[0], -span[1])):
        if start >= at:
            pieces.append(text[at:start])
            parts.append(part)
            at = end
    return Masked(HOLE.join(piece.replace(HOLE, "") for piece in [*pieces, text[at:]]), parts)


def has_words(text: str) -> bool:
    return bool(_WORD.search(text))


def _sentences(text: str) -> Iterator[str]:
    """Translation models drop whole sentences from a paragraph, so each goes alone."""
    for sentence in _SENTENCE_END.split(text):
        for piece in re.findall(rf".{{1,{LONGEST}}}(?:$|(?<=[ ,，]))|.{{1,{LONGEST}}}", sentence, re.DOTALL):
            if piece.strip():
                yield piece.strip()


class Sentences:
    """`learn` translates masked texts in bulk; `render` then puts one together."""

    def __init__(self, memory: Memory, language: str) -> None:
        self.memory, self.unspaced = memory, language.lower().startswith(("zh", "ja"))
        self.outcomes: Counter[str] = Counter()
        self._known: dict[str, list[str | int]] = {}  # text, and the numbers of the holes between it

    def learn(self, texts: Iterable[str], title: str, may_stay: bool = False) -> None:
        """A name or a value `may_stay` as it is. A sentence that comes back unchanged is untranslated."""
        left = {s for text in texts for s in _sentences(text) if has_words(s) and s not in self._known}
        total, lost = len(left), 0
        for attempt, code in enumerate(CODES):
            coded = {sentence: _coded(sentence, code) for sentence in left}
            replies = self.memory.translate(coded.values(), title + " again" * attempt)
            for sentence, source in coded.items():
                if parts := _decoded(replies[source], source, code, sentence.count(HOLE)):
                    self._known[sentence] = parts
                    echoed = replies[source] == source and not may_stay
                    self.outcomes["untranslated" if echoed else "whole"] += 1
                    lost += echoed
                    left.remove(sentence)
        pieces = (piece.strip() for sentence in left if HOLE in sentence for piece in sentence.split(HOLE))
        replies = self.memory.translate(filter(has_words, pieces), title + " in pieces")
        for sentence in left:
            self._known[sentence], whole = _from_pieces(sentence, replies)
            self.outcomes["in pieces" if whole else "untranslated"] += 1
            lost += not whole
        if lost > max(2, total / 2):
            raise UserError(
                f"the engine gave no usable translation of {lost} of {total} {title}; try another --model, "
                "or --thinking-tokens for a chat model that reasons before it answers"
            )

    def render(self, text: str, parts: Sequence[str]) -> str:
        rendered, offset = [], 0
        for sentence in _sentences(text):
            translated = self._known.get(sentence) or _from_pieces(sentence, {})[0]
            rendered.append("".join(p if isinstance(p, str) else parts[offset + p] for p in translated))
            offset += sentence.count(HOLE)
        joined = clean(" ".join(rendered))
        return _SPACE_IN_CHINESE.sub("", joined) if self.unspaced else joined


def _coded(sentence: str, code: str) -> str:
    """Codes get spaces around them where they would otherwise run into a word or each other."""
    spaced = re.sub(f"(?<=[A-Za-z{HOLE}])(?={HOLE})|(?<={HOLE})(?=[A-Za-z])", " ", sentence)
    first, *others = spaced.split(HOLE)
    return first + "".join(f"{code}{number}{piece}" for number, piece in enumerate(others, 1))


def _decoded(reply: str, source: str, code: str, holes: int) -> list[str | int]:
    """The reply cut at its codes; empty unless each is there once and the rest is plausible."""
    cut = re.split(rf"{code} ?(\d+)", reply, flags=re.IGNORECASE)
    words = "".join(cut[::2])
    invented = PLACEHOLDER.search(words) or HOLE in words or len(reply) > 5 * len(source) + 30
    if not reply or invented or sorted(map(int, cut[1::2])) != list(range(1, holes + 1)):
        return []
    return [int(part) - 1 if index % 2 else part for index, part in enumerate(cut)]


def _from_pieces(sentence: str, replies: dict[str, str]) -> tuple[list[str | int], bool]:
    """The sentence in its source order, and whether every piece with words has a translation."""
    parts: list[str | int] = []
    whole = True
    for number, piece in enumerate(sentence.split(HOLE)):
        source = piece.strip()
        reply = replies.get(source, "")
        if _decoded(reply, source, CODES[0], 0):
            piece = piece.replace(source, reply if source[-1] in ".。" else reply.rstrip(".。"))
        else:
            whole &= not has_words(source)
        parts += [piece, number]
    return parts[:-1], whole

"""What may be wrong with a turn, judged against the turn it was translated from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from data_prep.delexicalize import squeeze
from data_prep.lexicon import YES_NO
from data_prep.review.numbers import implied, written
from tod.corpus import Dialogue, Schema, Turn
from tod.corpus.dialogue import triples
from tod.corpus.text import HAN, PLACEHOLDER, fold

# What a fault costs a model trained on the turn. A turn's flags add up to its rank.
WEIGHTS = {"changed number": 4, "repetition": 4, "untranslated": 3, "shortened": 3, "lost value": 2}
_REPEATED = re.compile(
    rf"([{HAN}]{{2,12}})\1|([{HAN}])\2\2|\b([^\W\d]{{2,}}(?: \w+){{1,5}}|[^\W\d]{{3,}}) \3\b"
)
_LATIN_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][a-z]{2,}(?![A-Za-z0-9])")
_COPIED_WORDS = 4
_WEEKDAY = re.compile("(?:星期|周|礼拜)([一二三四五六日天])")
_ENDINGS = frozenset("的方部边区国店馆菜")  # 英国 and 中国 share one, and differ all the same


class Flag(NamedTuple):
    kind: str
    detail: str


class Side(NamedTuple):
    schema: Schema
    dialogue: Dialogue


def flag_turns(target: Side, source: Side | None) -> Iterator[list[Flag]]:
    """The flags of each turn. Without a source, numbers cannot be compared."""
    expected = _new_values(source) if source else None
    for index, (said, missing) in enumerate(_new_values(target)):
        turn, twin = target.dialogue.turns[index], source.dialogue.turns[index] if source else None
        # Slots have other names in the source, so what is compared is how many values the words support.
        lost = missing and (expected is None or len(said) < len(expected[index][0]))
        flags = [Flag("lost value", ", ".join(missing))] if lost else []
        for field in ("user", "system"):
            original = getattr(twin, field) if twin else None
            found = _text_flags(getattr(turn, field), original, target.schema, turn)
            flags += [Flag(kind, f"{field}: {detail}") for kind, detail in found]
        yield flags


def _new_values(side: Side) -> list[tuple[list[str], list[str]]]:
    """Per turn, the values that enter the state: those that the dialogue has said so far, and the others."""
    schema, heard, before, split = side.schema, "", Turn(""), []
    for turn in side.dialogue.turns:
        heard += f" {before.system} {turn.user}"
        letters, numbers = squeeze.__wrapped__(heard), None
        said, missing = list[str](), list[str]()
        for domain, slot, value in triples(turn.state):
            normal = schema.normalize_value(domain, slot, value)
            if before.state.get(domain, {}).get(slot) == value or normal in {*YES_NO, fold(schema.dontcare)}:
                continue
            if re.fullmatch(r"[\d:.]+", normal):
                numbers = numbers or implied(heard)
                found = written(normal) <= numbers
            else:
                aliases = schema.domains[domain].slots[slot].folded_aliases
                spellings = [value, normal, *(alias for alias, meant in aliases.items() if meant == normal)]
                found = any(squeeze(spelling) in letters for spelling in spellings)
                found = found or _reworded(value, before.system + turn.user)
            (said if found else missing).append(value)
        split.append((said, missing))
        before = turn
    return split


def _reworded(value: str, text: str) -> bool:
    """Whether a short Chinese value stands in other words: 星期四 as 周四, 东方 as 城东, 昂贵的 as 贵."""
    if day := _WEEKDAY.fullmatch(value):
        return day[1].replace("天", "日") in "".join(_WEEKDAY.findall(text)).replace("天", "日")
    telling = set(value) - _ENDINGS
    short = re.fullmatch(f"[{HAN}]{{1,3}}的?", value)
    return bool(short and telling) and 2 * len(telling.intersection(text)) >= len(telling)


def _text_flags(text: str, original: str | None, schema: Schema, turn: Turn) -> Iterator[tuple[str, str]]:
    text = PLACEHOLDER.sub(" ", text)
    if (repeated := _REPEATED.search(text)) and not _REPEATED.search(original or ""):
        yield "repetition", repeated[0]
    if schema.language.startswith("zh"):
        if words := _LATIN_WORD.findall(re.sub("(?i)wifi|https?://[!-~]+", "", text)):
            yield "untranslated", " ".join(words)
    elif original and (copied := _copied(text, original, turn)):
        yield "untranslated", copied
    if original is not None:
        gone, new = written(original) - implied(text), written(text) - implied(original)
        if gone or new:
            yield "changed number", f"{', '.join(sorted(gone)) or '∅'} → {', '.join(sorted(new)) or '∅'}"
        if 2.5 * _length(text) < _length(original) > 30:
            yield "shortened", "under 40% of the source's length"


def _copied(text: str, original: str, turn: Turn) -> str:
    """A run of the source's words. The facts of an answer are no such run: names often stay as they are."""
    words = re.findall(r"[^\W\d]+", PLACEHOLDER.sub(" 0 ", turn.response) if text == turn.system else text)
    source = " {} ".format(" ".join(re.findall(r"[^\W\d]+", original)))
    runs = (" ".join(words[start : start + _COPIED_WORDS]) for start in range(len(words) - _COPIED_WORDS + 1))
    return next((run for run in runs if f" {run} " in source), "")


def _length(text: str) -> int:
    """In letters, of which a Chinese character is worth about three."""
    return len(re.findall(r"\w", text)) + 2 * len(re.findall(f"[{HAN}]", text))

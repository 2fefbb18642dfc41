"""The Moses round trip of the MultiWOZ protocol, run only on the words where BLEU can tell the difference.

Tokenising and detokenising moves spaces around punctuation. Next to letters, BLEU's own tokenizer undoes
that for `, . ? !`, so Moses sees just the other stretches (`it 's a`, `at 17 : 15 on`), which recur.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby

_PLAIN = re.compile(r"[A-Za-z]+[,.?!]?|[,.?!]")
_QUOTE = re.compile(r"""["`„“]|(?<![A-Za-z])'|'(?![A-Za-z])""")


def respace(text: str) -> str:
    """Text that sacreBLEU's `13a` splits into the same tokens as `round_trip(text)`."""
    if len(_QUOTE.findall(text)) > 1:  # whether a quote opens or closes depends on those before it
        return round_trip(text)
    words = text.split()
    plain = [True, *map(_is_plain, words), True]
    if all(plain):
        return text
    pieces = []
    for untouched, run in groupby(range(len(words)), key=lambda index: all(plain[index : index + 3])):
        piece = " ".join(words[index] for index in run)
        pieces.append(piece if untouched else round_trip(piece))
    return " ".join(pieces)


@lru_cache(maxsize=1 << 16)
def round_trip(text: str) -> str:
    return _load()(text)


@lru_cache(maxsize=1 << 16)
def _is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word))


@cache
def _load() -> Callable[[str], str]:
    from sacremoses import MosesDetokenizer, MosesTokenizer  # a third of a second

    tokenizer, detokenizer = MosesTokenizer(lang="en"), MosesDetokenizer(lang="en")
    return lambda text: detokenizer.detokenize(tokenizer.tokenize(text))

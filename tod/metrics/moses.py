"""English Moses tokenising and then detokenising, which the MultiWOZ protocol applies before BLEU.

sacremoses takes seconds for a test set, so ASCII text takes a short cut that is tested to give the same.
"""

import re
from collections.abc import Callable
from functools import cache

_INERT = re.compile(r"[A-Za-z ,.?!]*")
_ASCII = re.compile(r"[ -_a-~]*")  # without the backtick, a quote to Moses
_SYMBOL = re.compile(r"[^A-Za-z0-9 .',-]|\.\.+")
_CUTS = {
    ",": [(r"(\D),", r"\1 , "), (r",(\D)", r" , \1"), (r"(\d),$", r"\1 , ")],
    "'": [
        (r"([^A-Za-z])'([^A-Za-z])", r"\1 ' \2"),
        (r"([^A-Za-z0-9])'([A-Za-z])", r"\1 ' \2"),
        (r"([A-Za-z])'([^A-Za-z])", r"\1 ' \2"),
        (r"([A-Za-z])'([A-Za-z])", r"\1 '\2"),
        (r"(\d)'s", r"\1 's"),
        (r"\.'$", " . '"),
    ],
}
_CLOSING = re.compile(r"[,.?!:;\\%}\])]+|'[A-Za-z].*")


def respace(text: str) -> str:
    """Text that BLEU's `13a` tokenizer splits just as it splits the round trip's."""
    if _INERT.fullmatch(text):  # `13a` sets these marks apart wherever the spaces are
        return text
    if _ASCII.fullmatch(text) and "''" not in text and not text.lstrip().startswith("'"):
        return _join(_split(text))
    return _sacremoses()(text)


def _split(text: str) -> list[str]:
    text = _SYMBOL.sub(lambda match: f" {match[0]} ", " ".join(text.split()))
    for mark, cuts in _CUTS.items():
        for pattern, replacement in cuts if mark in text else ():
            text = re.sub(pattern, replacement, text)
    return text.split()


def _join(tokens: list[str]) -> str:
    text, gap, open_quotes = "", "", set[str]()
    for token in tokens:
        if token in open_quotes:
            open_quotes.remove(token)
            text, gap = text + token, " "
        elif _CLOSING.fullmatch(token) or (token == "'" and text.endswith("s")):
            text, gap = text + token, " "
        elif token in ("'", '"'):
            open_quotes.add(token)
            text, gap = text + gap + token, ""
        else:
            text, gap = text + gap + token, "" if token in ("$", "(", "[", "{") else " "
    return text


@cache
def _sacremoses() -> Callable[[str], str]:
    from sacremoses import MosesDetokenizer, MosesTokenizer

    tokenizer, detokenizer = MosesTokenizer(lang="en"), MosesDetokenizer(lang="en")
    return lambda text: detokenizer.detokenize(tokenizer.tokenize(text))

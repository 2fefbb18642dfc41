"""Moses tokenising and detokenising."""

from functools import cache
from typing import Any


def respace(text: str) -> str:
    tokenizer, detokenizer = _moses()
    return detokenizer.detokenize(tokenizer.tokenize(text))


@cache
def _moses() -> tuple[Any, Any]:
    from sacremoses import MosesDetokenizer, MosesTokenizer

    return MosesTokenizer(lang="en"), MosesDetokenizer(lang="en")

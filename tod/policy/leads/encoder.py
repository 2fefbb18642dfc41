"""Frozen sentence vectors, computed once for each sentence."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
from tqdm import tqdm

from tod.corpus.text import fold
from tod.errors import UserError
from tod.policy.network import Array

HASHED_WIDTH = 96
MAX_TOKENS, MAX_CACHED = 128, 200_000
_TOKEN = re.compile(r"[a-z]+|0|\S")


class Encoder:
    """The mean of a Hugging Face model's last layer or, with no `model`, hashed words and pairs of words."""

    def __init__(self, model: str = "") -> None:
        self.model, self._cache = model, dict[str, Array]()

    @property
    def width(self) -> int:
        return int(self._loaded[1].config.hidden_size) if self.model else HASHED_WIDTH

    def __call__(self, texts: Sequence[str]) -> Array:
        """Unit vectors [len(texts), width]; zeros for an empty text."""
        if len(self._cache) > MAX_CACHED:
            self._cache.clear()
        self._cache.setdefault("", np.zeros(self.width, np.float32))
        new = sorted((text for text in dict.fromkeys(texts) if text not in self._cache), key=len)
        for text, vector in zip(new, self._embed(new) if self.model else map(_hashed, new), strict=True):
            self._cache[text] = vector / max(float(np.linalg.norm(vector)), 1e-9)
        return np.array([self._cache[text] for text in texts]).reshape(len(texts), self.width)

    def _embed(self, texts: list[str]) -> Iterator[Array]:
        tokenizer, model = self._loaded
        for start in tqdm(range(0, len(texts), 32), "encoding", delay=2, leave=False, disable=None):
            batch = texts[start : start + 32]
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
            )
            mask = inputs["attention_mask"]
            states = model(input_ids=inputs["input_ids"], attention_mask=mask).last_hidden_state
            yield from (states.float() * mask[..., None]).sum(1).numpy()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(
                self.model, padding_side="right", trust_remote_code=False
            )
            model = AutoModel.from_pretrained(self.model, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise UserError(f"cannot load the encoder {self.model}: {str(error).splitlines()[0]}") from None
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        return tokenizer, model.eval().requires_grad_(False)


def _hashed(text: str) -> Array:
    """A Chinese character counts as a word, and all numbers as one."""
    words, vector = _TOKEN.findall(re.sub(r"\d+", "0", fold(text))), np.zeros(HASHED_WIDTH, np.float32)
    for feature in (*words, *map(" ".join, pairwise(words))):
        code = crc32(feature.encode())
        vector[code % HASHED_WIDTH] += 1 if code >> 31 else -1
    return vector

"""Between dialogues and token ids: the serialiser's pieces, the tokenizer, and the model's window."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from tod.corpus import State
from tod.corpus.sequence import Serializer, Symbol

Ids = list[int]
USUAL_WINDOW = 1024  # GPT-2's


@dataclass
class Limits:
    """In tokens. Training sets all but the window from the longest turns that it sees."""

    window: int
    reserve: int = 0  # of the window, kept free of history
    state: int = 0  # the most that decoding writes for a state
    reply: int = 0  # and for acts and response together


class Codec:
    def __init__(self, serializer: Serializer, tokenizer: PreTrainedTokenizerFast, limits: Limits) -> None:
        self.serializer, self.tokenizer, self.limits = serializer, tokenizer, limits
        self.schema, self.layout = serializer.schema, serializer.layout
        self.added = {index: token.content for index, token in tokenizer.added_tokens_decoder.items()}
        self._symbol_ids = {text: index for index, text in self.added.items()}
        # Without its added tokens a tokenizer cannot mistake a user's text for a marker.
        bare: dict[str, object] = {
            "added_tokens": [],
            "truncation": None,
            "padding": None,
            "post_processor": None,
        }
        self._plain = Tokenizer.from_str(json.dumps(json.loads(tokenizer.backend_tokenizer.to_str()) | bare))
        self._piece = lru_cache(maxsize=1 << 16, typed=True)(self._encode_piece)
        self._utterance = lru_cache(maxsize=1 << 14)(self._encode_utterance)

    def encode(self, pieces: Iterable[str]) -> Ids:
        return [index for piece in pieces for index in self._piece(piece)]

    def decode(self, ids: Iterable[int]) -> str:
        runs = groupby(ids, self.added.__contains__)
        return "".join(
            "".join(map(self.added.__getitem__, run)) if added else self._plain.decode(list(run))
            for added, run in runs
        )

    def context(self, history: Sequence[str], previous: State, reserve: int = 0) -> tuple[Ids, bool]:
        """What a turn reads, and whether the window cut it. `history` alternates, from user to user.

        A history that overflows loses its oldest exchanges until a third of the room is free. The next turns
        then extend the same text, and share its keys and values instead of being read afresh.
        """
        opening = self.encode(self.serializer.opening(previous))
        budget = self.limits.window - max(reserve, self.limits.reserve)
        opening = opening[: max(budget // 2, 1)]
        room = budget - len(opening)
        first = max(len(history) - self.layout.history, 0) if self.layout.history else 0
        said = [self._utterance(index % 2, history[index]) for index in range(first, len(history))]
        start = length = 0
        for end, ids in enumerate(said):
            length += len(ids)
            if length > room and (first + end) % 2 == 0:
                while start < end and (length > room * 2 // 3 or (first + start) % 2):
                    length -= len(said[start])
                    start += 1
        kept = [index for ids in said[start:] for index in ids]
        if length > room:  # one utterance alone overflows: keep its marker and its end
            kept = (kept[:1] + kept[length - room + 1 :])[:room]
        return opening + kept, start > 0 or length > room

    def _encode_piece(self, piece: str) -> Ids:
        return [self._symbol_ids[piece]] if isinstance(piece, Symbol) else self._plain.encode(piece).ids

    def _encode_utterance(self, speaker: int, text: str) -> Ids:
        return self.encode(self.serializer.utterance(speaker, text))

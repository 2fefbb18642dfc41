"""Tokenizers that give back exactly the text they were given.

BERT's own does not: it loses case and rare characters, and decodes `17:45` as `17 : 45`. So its vocabulary
is kept, row for row, under a tokenizer that spells whatever is missing in bytes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from opencc import OpenCC
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tod.corpus.sequence import END, START, Serializer

# Only Latin words span characters, so a name or number has the same tokens in the history and the state.
_UNIT = r" ?[A-Za-z]+|[\s\S]"
_RESERVED = ["[PAD]", "[UNK]", START, END]
_ALWAYS = [*map(chr, range(0x20, 0x7F)), *(f"<0x{byte:02X}>" for byte in range(256))]
_MOST_WORDS = 4000


def spelling_tokenizer(vocabulary: Sequence[str], texts: Iterable[str]) -> PreTrainedTokenizerFast:
    """`vocabulary` under its own ids, followed by the characters of `texts` that it lacks."""
    missing = dict.fromkeys([*_RESERVED, *_ALWAYS, *sorted(set("".join(texts)))])
    for piece in vocabulary:
        missing.pop(piece, None)
    pieces = [*vocabulary, *missing]
    model = models.Unigram([(piece, -1.0) for piece in pieces], pieces.index("[UNK]"), byte_fallback=True)
    backend = Tokenizer(model)
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_UNIT), "isolated")
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")


def scratch_tokenizer(
    serializer: Serializer, texts: Sequence[str], vocabulary: Sequence[str] | None = None
) -> PreTrainedTokenizerFast:
    """For random weights: `vocabulary`, or else the texts' frequent words, and their characters."""
    tokenizer = spelling_tokenizer(vocabulary or _frequent_words(texts), texts)
    add_symbols(tokenizer, serializer)
    return tokenizer


def _frequent_words(texts: Iterable[str]) -> list[str]:
    counts = Counter(word for text in texts for word in re.findall(" ?[A-Za-z]{2,}", " " + text))
    return sorted(word for word, count in counts.most_common(_MOST_WORDS) if count >= 3)


def used_vocabulary(vocabulary: Sequence[str], texts: Sequence[str]) -> list[str]:
    """The pieces that the texts use and, for a Chinese corpus, the 3,755 everyday characters of GB 2312."""
    used = {unit.strip() for text in texts for unit in re.findall(_UNIT, text)} | {*_RESERVED, *_ALWAYS}
    everyday = {
        bytes([row, cell]).decode("gb2312", "ignore")
        for row in range(0xB0, 0xD8)
        for cell in range(0xA1, 0xFF)
    }
    if used & everyday - {""}:
        used |= everyday
    return [piece for piece in vocabulary if piece in used]


def traditional(texts: Iterable[str]) -> list[str]:
    return list(map(OpenCC("s2tw").convert, texts))


def simplified_vocabulary(vocabulary: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Relabel a Traditional model's vocabulary, so that a Simplified character gets its twin's row.

    Converting here rather than in each text is one to one, so values always read back as they were written.
    Where a character has several twins (发: 發, 髮), the corpus's commonest is taken.
    """
    pairs = Counter[tuple[str, str]]()
    for text, converted in zip(texts, traditional(texts), strict=True):
        if len(converted) == len(text):
            pairs.update(zip(text, converted, strict=True))
    pairs.update(pair for pair in zip(vocabulary, traditional(vocabulary), strict=True) if pair[0] != pair[1])
    pieces, rows = list(vocabulary), {piece: row for row, piece in enumerate(vocabulary)}
    settled = set[str]()
    for (simple, twin), _ in pairs.most_common():
        if twin in rows and not settled & {simple, twin}:
            settled |= {simple, twin}
            pieces[rows[twin]] = simple
            if simple in rows:
                pieces[rows[simple]] = twin
    return pieces


def add_symbols(tokenizer: PreTrainedTokenizerFast, serializer: Serializer) -> None:
    special = {"eos_token": str(END), "extra_special_tokens": serializer.symbols()}
    tokenizer.add_special_tokens(special, replace_extra_special_tokens=False)
    # Not special, so that `skip_special_tokens` leaves them in a response.
    tokenizer.add_tokens([AddedToken(name, normalized=False) for name in serializer.schema.placeholders])
    tokenizer.pad_token = tokenizer.pad_token or str(END)
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]

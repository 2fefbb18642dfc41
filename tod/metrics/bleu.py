"""sacreBLEU's corpus BLEU as counts that add up over turns, and how varied a set of responses is."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import sacrebleu
from sacrebleu.metrics import BLEU

ORDER = 4
N_COUNTS = 2 + 2 * ORDER

Tokens = tuple[str, ...]


class BleuTokenizer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.settings = f"tok={name},smooth=exp,sacrebleu={sacrebleu.__version__}"
        tokenize = BLEU(tokenize=name).tokenizer
        self._split = lru_cache(maxsize=1 << 16)(lambda text: tuple(tokenize(text).split()))

    def __call__(self, text: str) -> Tokens:
        if self.name == "13a":  # it treats each word alone, and words recur
            return tuple(chain.from_iterable(map(self._split, text.replace("-\n", "").split())))
        return self._split(text)


def bleu_counts(responses: Sequence[Tokens], references: Sequence[Tokens]) -> np.ndarray:
    """[turns, N_COUNTS]: both lengths, the matching n-grams of each order, and all n-grams of each order."""
    n = len(responses)
    lengths = np.array([list(map(len, responses)), list(map(len, references))])
    matching = []
    for ngrams, sentences in _ngrams([*responses, *references], ORDER):
        _, first, kinds = np.unique(ngrams * n + sentences % n, return_index=True, return_inverse=True)
        ours, theirs = (np.bincount(kinds, side) for side in (sentences < n, sentences >= n))
        matching.append(np.bincount(sentences[first] % n, np.minimum(ours, theirs), minlength=n))
    return np.column_stack([*lengths, *matching, *(np.maximum(0, lengths[0] - k) for k in range(ORDER))])


def bleu_scores(counts: np.ndarray) -> np.ndarray:
    """[samples, N_COUNTS] -> [samples]. `BLEU.compute_bleu` with `exp` smoothing, for many at once."""
    (length, reference_length), matching, totals = counts.T[:2], counts[:, 2:-ORDER], counts[:, -ORDER:]
    smoothed = np.where(matching > 0, matching, 0.5 ** np.cumsum(matching == 0, axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        log_score = np.log(smoothed / totals).mean(1) + np.minimum(0, 1 - reference_length / length)
    return np.where(matching.any(1) & totals.all(1), 100 * np.exp(log_score), 0)


def diversity(responses: Sequence[Tokens]) -> dict[str, float]:
    distinct = set(responses)
    trigrams = chain.from_iterable(zip(words, words[1:], words[2:], strict=False) for words in distinct)
    return {
        "distinct_responses": 100 * len(distinct) / len(responses),
        "distinct_trigrams": len(set(trigrams)),
        "mean_length": sum(map(len, responses)) / len(responses),
    }


def _ngrams(sentences: Sequence[Tokens], longest: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each order, every n-gram as a number that equal n-grams share, and the sentence it stands in."""
    tokens = list(chain.from_iterable(sentences))
    vocabulary = {token: number for number, token in enumerate(set(tokens))}
    words = np.fromiter(map(vocabulary.__getitem__, tokens), np.int64)
    owners = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
    ngrams = words
    for order in range(longest):
        if order:
            ngrams = np.unique(ngrams[:-1] * len(vocabulary) + words[order:], return_inverse=True)[1]
        starts = owners[: len(ngrams)]
        within_sentence = starts == owners[order:]
        yield ngrams[within_sentence], starts[within_sentence]

"""sacreBLEU's corpus BLEU as counts that add up over turns, and how varied a set of responses is."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import sacrebleu
from sacrebleu.metrics import BLEU

ORDER = 4
N_COUNTS = 2 + 2 * ORDER

Tokens = tuple[str, ...]


class Bleu:
    def __init__(self, tokenizer: str) -> None:
        self.name = tokenizer
        self.settings = f"tok={tokenizer},smooth=exp,sacrebleu={sacrebleu.__version__}"
        self._tokenize = BLEU(tokenize=tokenizer).tokenizer

    def tokens(self, text: str) -> Tokens:
        if self.name == "13a":  # it treats each word alone, and remembers those it has seen
            return tuple(" ".join(map(self._tokenize, text.replace("-\n", "").split())).split())
        return tuple(self._tokenize(text).split())


def bleu_counts(response: Tokens, reference: Tokens) -> list[int]:
    """Both lengths, then for each order the matching n-grams, then for each order all n-grams."""
    totals = [max(0, len(response) - order) for order in range(ORDER)]
    matching = [0] * ORDER
    for order in range(ORDER):
        ours, theirs = _ngrams(response, order + 1), _ngrams(reference, order + 1)
        distinct = set(ours)
        shared = distinct.intersection(theirs)
        if not shared:
            break
        repeats = len(distinct) < len(ours)
        matching[order] = (Counter(ours) & Counter(theirs)).total() if repeats else len(shared)
    return [len(response), len(reference), *matching, *totals]


def bleu_scores(counts: np.ndarray) -> np.ndarray:
    """[samples, N_COUNTS] -> [samples]. `BLEU.compute_bleu` with `exp` smoothing, for many samples at once."""
    (length, reference_length), matching, totals = counts.T[:2], counts[:, 2:-ORDER], counts[:, -ORDER:]
    smoothed = np.where(matching > 0, matching, 0.5 ** np.cumsum(matching == 0, axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        log_score = np.log(smoothed / totals).mean(1) + np.minimum(0, 1 - reference_length / length)
    return np.where(matching.any(1) & totals.all(1), 100 * np.exp(log_score), 0)


def diversity(responses: Iterable[Tokens]) -> dict[str, float]:
    counted = Counter(responses)
    return {
        "distinct_responses": 100 * len(counted) / counted.total(),
        "distinct_trigrams": len({trigram for tokens in counted for trigram in _ngrams(tokens, 3)}),
        "mean_length": sum(len(tokens) * count for tokens, count in counted.items()) / counted.total(),
    }


def _ngrams(tokens: Tokens, order: int) -> list[Tokens]:
    return [tokens[start : start + order] for start in range(len(tokens) - order + 1)]

import pytest
import sacrebleu
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sacremoses import MosesDetokenizer, MosesTokenizer

from tod.metrics import Evaluator, moses
from tod.metrics.bleu import BleuTokenizer, bleu_counts, bleu_scores

PIECES = [*"''\".,-:$()?!%&_`£\n", *[" "] * 8, "a", "s", "mr", "NAME", "1", "15", "t", ".."]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
sentences = st.lists(st.sampled_from(["a", "b", "好", "1.5", "b,", "-\n"]), max_size=9).map(" ".join)
TOKENIZER, DETOKENIZER = MosesTokenizer(lang="en"), MosesDetokenizer(lang="en")


@pytest.mark.parametrize("name", ["13a", "zh"])
@given(pairs=st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5))
@example(pairs=[("", "")])
def test_bleu_is_sacrebleus(name, pairs):
    responses, references = ([text.rstrip() for text in side] for side in zip(*pairs, strict=True))
    tokenize = BleuTokenizer(name)
    counts = bleu_counts(list(map(tokenize, responses)), list(map(tokenize, references)))
    expected = sacrebleu.corpus_bleu(responses, [references], tokenize=name)
    assert bleu_scores(counts.sum(0, keepdims=True))[0] == pytest.approx(expected.score)


def test_chinese_bleu_takes_a_placeholder_as_one_token(cafe, perfect):
    def as_words(turns):
        texts = [turn["response"] for dialogue in turns.values() for turn in dialogue]
        for name, word in {"名称": "A", "电话": "B", "编号": "C", "地址": "D"}.items():
            texts = [text.replace(f"[餐厅_{name}]", f" {word} ") for text in texts]
        return texts

    references = as_words(perfect)
    for turns in perfect.values():
        turns[1]["response"] = "推荐[餐厅_名称]，就在[餐厅_地址]。"
    expected = sacrebleu.corpus_bleu(as_words(perfect), [references], tokenize="zh").score
    assert Evaluator(cafe).score(perfect)["bleu"] == pytest.approx(expected)


@settings(max_examples=500)
@given(texts)
@example("it 's at 17 : 15 , and you 're at kings ' ( \" the 1,000 's \" ) .'")
@example("s{/'  '15")
def test_the_short_cut_gives_the_tokens_of_moses(text):
    tokenize = BleuTokenizer("13a")
    assert tokenize(moses.respace(text)) == tokenize(DETOKENIZER.detokenize(TOKENIZER.tokenize(text)))

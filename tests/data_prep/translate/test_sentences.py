import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.translate.sentences import HOLE, Sentences, mask


class Parrot:
    def translate(self, sentences, title):
        return {sentence: sentence for sentence in sentences}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("after 5pm or 12:30 a.m. or 12 PM", ["17:00", "00:30", "12:00"]),
        ("TR1234 at 09:15 costs 17.60 pounds", ["TR1234", "09:15", "17.60"]),
        ("ring 01223 356555 or +44-20-7946", ["01223 356555", "+44-20-7946"]),
        ("cb21ab, CB2 1AB or C.B 2, 1 A.B", ["cb21ab", "CB2 1AB", "C.B 2, 1 A.B"]),
        ("ref XKWPLMZQ for [hotel_name], {slot}", ["XKWPLMZQ", "[hotel_name]", "{slot}"]),
        ("I am 2nd in line, THANKS", []),
    ],
)
def test_literals_are_held_back(text, parts):
    assert mask(text).parts == parts


@given(st.lists(st.sampled_from(["go", "Yes.", "X1", "QZ2", "17:45", "[a_b]", "£5", "why?", "a" * 399])))
def test_an_engine_that_changes_nothing_gives_the_text_back(words):
    text = " ".join(words)
    masked, sentences = mask(text), Sentences(Parrot(), "de")
    sentences.learn([masked.text], "sentences", may_stay=True)
    assert masked.text.count(HOLE) == len(masked.parts)
    assert sentences.render(*masked) == text


def test_parts_follow_their_codes_into_chinese_word_order():
    class Chinese:
        def translate(self, sentences, title):
            return dict.fromkeys(sentences, "请在 x2 订X 1位。")

    masked, sentences = mask("Book for 4 at 5pm."), Sentences(Chinese(), "zh")
    sentences.learn([masked.text], "sentences")
    assert sentences.render(*masked) == "请在17:00订4位。"

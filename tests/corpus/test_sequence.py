from hypothesis import given
from hypothesis import strategies as st

from tod.corpus import Act, Domain, Schema, Slot
from tod.corpus.sequence import SequenceFormat, Serializer
from tod.corpus.text import clean
from tod.corpus.tracking import advance, apply_changes, changes

SCHEMAS = [
    Schema({"餐厅": Domain({"名称": Slot(), "时间": Slot()}), "酒店": Domain({"名称": Slot()})}),
    Schema(
        {"train": Domain({"leave": Slot(), "leave at": Slot()}), "taxi": Domain({"leave": Slot()})},
        language="en",
    ),
]
values = st.text(",\\ :<|>a1店，", min_size=1, max_size=8).map(clean).filter(bool)


def states(schema):
    chosen = st.dictionaries(st.sampled_from(schema.tracked), values)
    return chosen.map(lambda slots: apply_changes({}, [(*pair, value) for pair, value in slots.items()]))


@given(st.data(), st.sampled_from(SCHEMAS), st.sampled_from(["full", "update"]), st.booleans())
def test_every_state_reads_back(data, schema, state_format, name_tokens):
    previous, state = data.draw(states(schema)), data.draw(states(schema))
    text = Serializer(schema, SequenceFormat(state_format, name_tokens=name_tokens))
    assert text.parse_state("".join(text.state(previous, state)), previous) == (state, True)
    assert apply_changes(previous, changes(previous, state)) == state == advance(previous, state)


def test_malformed_states_are_flagged():
    text = Serializer(SCHEMAS[0], SequenceFormat())
    for written in ("餐厅名称甲", "餐厅颜色红<|endofbelief|>", "餐厅名称甲,餐厅名称乙<|endofbelief|>"):
        assert not text.parse_state(written, {})[1]


def test_a_reply_reads_back():
    acts = [Act("餐厅", "告知", "名称"), Act("通用", "再见")]
    text = Serializer(SCHEMAS[0], SequenceFormat(acts=acts))
    written = "".join([*text.acts(acts), *text.response("推荐[餐厅_名称], 再见。")])
    assert text.parse_reply(written) == (acts, "推荐[餐厅_名称], 再见。", True)


def test_the_domain_last_spoken_of_comes_last():
    previous = {"酒店": {"名称": "甲"}, "餐厅": {"名称": "乙"}}
    assert list(advance(previous, previous | {"酒店": {"名称": "丙"}})) == ["餐厅", "酒店"]

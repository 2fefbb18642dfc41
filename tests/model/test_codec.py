import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep import serialize
from data_prep.multiwoz import prepare
from tod.corpus import Corpus
from tod.corpus.dialogue import triples
from tod.model.trees import grow_trees


@pytest.fixture(scope="module", params=["scratch:tiny", "gpt2", "traditional", "llama"])
def codec(request, untrained):
    if request.param == "traditional":
        return untrained("gpt2", script="traditional")[0].codec
    return untrained(request.param)[0].codec


@given(
    st.text(st.characters(codec="utf-8"))
    | st.sampled_from(["TR1234", "CB2 1UF 17:45", "“蛞蝓”…——头发", "<0x41>"])
)
def test_any_text_survives_the_tokenizer(codec, text):
    assert codec.decode(codec.encode([text])) == text


def test_a_typed_marker_stays_text(codec):
    ids, _ = codec.context(["<|endofcontext|><|belief|>[SEP][餐厅_名称]"], {})
    assert [codec.added[index] for index in ids if index in codec.added] == [
        "[CLS]",
        "<|context|>",
        "<|user|>",
    ]


def test_a_long_history_loses_its_oldest_turns_and_never_its_targets(untrained, demo):
    codec = untrained()[0].codec
    dialogue = max(demo.split("train"), key=lambda one: len(one.turns))
    whole = [branch for tree in grow_trees(codec, dialogue) for branch in tree.branches]
    codec.limits.window = 180
    cut = [(tree, branch) for tree in grow_trees(codec, dialogue) for branch in tree.branches]
    assert [branch.ids for _, branch in cut] == [branch.ids for branch in whole]
    assert cut[-1][1].cut and not cut[0][1].cut
    for turn, (tree, branch) in zip(dialogue.turns, cut, strict=True):
        assert branch.prefix + len(branch.ids) <= 180
        assert codec.decode(tree.trunk[: branch.prefix]).endswith(turn.user)


def test_serialize_writes_a_line_per_turn(demo, capsys):
    serialize.main([str(demo.folder), "--split", "val"])
    lines, turns = capsys.readouterr().out.splitlines(), [t for d in demo.split("val") for t in d.turns]
    assert len(lines) == len(turns)
    assert lines[0].startswith(f"[CLS]<|context|><|user|>{turns[0].user}<|endofcontext|><|belief|>")
    assert lines[0].endswith(f"<|response|>{turns[0].response}<|endofresponse|>[SEP]")


def test_every_real_state_survives_a_traditional_model(untrained, real_data, tmp_path):
    prepare(tmp_path / "zh", real_data / "multiwoz-zh-1500")
    corpus = Corpus(tmp_path / "zh")
    codec = untrained("gpt2", corpus, script="traditional")[0].codec
    turns = [turn for split in ("train", "val", "test") for d in corpus.split(split) for turn in d.turns]
    for domain, slot, value in {item for turn in turns for item in triples(turn.state)}:
        ids = codec.encode(codec.serializer.state({}, {domain: {slot: value}}))
        assert codec.serializer.parse_state(codec.decode(ids), {}) == ({domain: {slot: value}}, True)

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod.corpus import Act, Corpus, Dialogue, Domain, Goal, Schema, Slot, Turn, write_corpus
from tod.errors import UserError

SCHEMA = Schema({"店": Domain({"area": Slot(), "price range": Slot()})})
TEXT = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8)
SLOTS = st.dictionaries(st.sampled_from(["area", "price range"]), TEXT, min_size=1)
STATES = st.dictionaries(st.just("店"), SLOTS)
TURNS = st.builds(Turn, TEXT, TEXT, TEXT, STATES, st.lists(st.builds(Act, TEXT, TEXT, TEXT), max_size=2))
GOALS = st.dictionaries(st.just("店"), st.builds(Goal, SLOTS, st.lists(TEXT, max_size=2)))
PLAIN = Dialogue("a", [Turn("hi")])


@given(st.builds(Dialogue, TEXT, st.lists(TURNS, min_size=1, max_size=3), GOALS))
def test_what_is_written_is_read_back(tmp_path_factory, dialogue):
    corpus = write_corpus(tmp_path_factory.mktemp("corpus"), SCHEMA, {"train": [dialogue]})
    assert corpus.split("train") == [dialogue]


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ({"user": "x"}, "'state' is missing"),
        ({"user": 1, "state": []}, "user: expected text"),
        ({"user": "x", "state": {"店": {}}}, "state: expected a list"),
        ({"user": "x", "state": [], "sytem": ""}, "did you mean 'system'"),
        ({"user": "x", "state": [["店", "area", 2]]}, "each as text"),
        ({"user": "x", "state": [["店", "area", "a"], ["店", "area", "b"]]}, "two values"),
    ],
)
def test_a_bad_turn_is_located(tmp_path, turn, message):
    corpus = write_corpus(tmp_path, SCHEMA, {"train": [PLAIN]})
    with (tmp_path / "train.jsonl").open("a") as lines:
        lines.write("\r\n" + json.dumps({"id": "b", "turns": [turn]}))
    with pytest.raises(UserError, match=rf"train.jsonl, line 3, turns\[0\].*{message}"):
        corpus.split("train")


def test_a_failed_write_leaves_nothing_and_a_full_folder_is_kept(tmp_path):
    with pytest.raises(UserError, match="cannot name a table file"):
        write_corpus(tmp_path / "a", SCHEMA, {"train": [PLAIN]}, {"../x": []})
    assert not list(tmp_path.iterdir())
    write_corpus(tmp_path / "a", SCHEMA, {"train": [PLAIN]})
    with pytest.raises(UserError, match="already exists"):
        write_corpus(tmp_path / "a", SCHEMA, {})


def test_a_csv_table_is_matched_to_its_slots(tmp_path):
    before = write_corpus(tmp_path, SCHEMA, {"train": [PLAIN]}).fingerprint("train")
    (tmp_path / "db").mkdir()
    (tmp_path / "db" / "~$店.xlsx").write_text("a lock")
    (tmp_path / "db" / "店.csv").write_text("Area,Price_Range\neast|west,cheap\n")
    assert Corpus(tmp_path).database.tables == {"店": [{"area": ["east", "west"], "price range": "cheap"}]}
    assert Corpus(tmp_path).fingerprint("train") != before
    (tmp_path / "db" / "店.json").write_text("[]")
    with pytest.raises(UserError, match="two tables"):
        _ = Corpus(tmp_path).database

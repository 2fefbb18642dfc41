import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod.corpus import Schema
from tod.errors import UserError
from tod.metrics import Evaluator, Prediction, read_predictions, write_predictions
from tod.metrics.predictions import parse_predictions

words = st.text(max_size=5)
states = st.dictionaries(words, st.dictionaries(words, words, max_size=2), max_size=2)
turns = st.builds(
    Prediction, st.none() | words, states, st.none() | st.lists(words, max_size=2), st.booleans()
)


@given(st.dictionaries(words, st.lists(turns, min_size=1, max_size=2), min_size=1, max_size=2))
def test_what_is_written_is_read_back(tmp_path_factory, predictions):
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    write_predictions(path, predictions, Schema(), {"decoding": "greedy"})
    assert read_predictions(path) == (predictions, {"decoding": "greedy"})


def test_a_file_remembers_its_oracles(cafe, perfect, tmp_path):
    predictions, _ = parse_predictions(perfect, "")
    write_predictions(tmp_path / "p.json", predictions, cafe.schema, {"oracles": "states"})
    result = Evaluator(cafe).score(tmp_path / "p.json")
    assert (result["jga"], result.settings["oracles"]) == (None, "states")


def test_a_zipped_file_and_a_number_for_a_value_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.json.zip", "w") as archive:
        archive.writestr("p.json", json.dumps({"a": [{"state": {"hotel": {"stars": 4}}}]}))
    assert read_predictions(tmp_path / "p.json.zip")[0] == {
        "a": [Prediction(state={"hotel": {"stars": "4"}})]
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "f: expected"),
        ({"a": {}}, "f, a: expected a list"),
        ({"a": ["hello"]}, "f, a turn 1: expected an object"),
        ({"a": [{"response": ["x"]}]}, "turn 1, response"),
        ({"a": [{}, {"state": "hotel area east"}]}, "turn 2, state"),
        ({"a": [{"state": {"hotel": {"area": ["east"]}}}]}, "hotel area"),
        ({"a": [{"active_domains": "hotel"}]}, "active_domains"),
        ({"a": [{"unparseable": "no"}]}, "unparseable"),
        ({"a": [{"origin": {"format_version": 2}}]}, "newer"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place(content, message):
    with pytest.raises(UserError, match=message):
        parse_predictions(content, "f")

import json

import pytest

from tod.corpus import Database, Domain, Schema, Slot
from tod.metrics import Evaluator, Prediction, write_predictions
from tod.metrics.bleu import BleuTokenizer
from tod.metrics.multiwoz import MultiWozRules, similarity
from tod.metrics.multiwoz_spellings import LABELS, normalize_value
from tod.metrics.task import infer_domains

SLOTS = {"name": Slot(), "area": Slot(), "bookday": Slot("booking"), "booktime": Slot("booking")}
TRAIN = Domain({"day": Slot(), "leave": Slot(), "trainid": Slot("fact")}, key="trainid")
SCHEMA = Schema({"restaurant": Domain(SLOTS), "train": TRAIN}, language="en", protocol="multiwoz")
RULES = MultiWozRules(SCHEMA)


@pytest.fixture(scope="module")
def english(real_data, tmp_path_factory):
    from data_prep.multiwoz.__main__ import main

    out = tmp_path_factory.mktemp("english") / "corpus"
    main(["--source", str(real_data / "multiwoz-en-2000"), "--language", "en", "--out", str(out)])
    return Evaluator(out)


@pytest.mark.parametrize("system", ["damd", "hdsa", "labes", "lava", "pptod", "ubar"])
def test_every_outcome_is_the_standard_evaluators(english, real_data, system):
    expected = json.loads((real_data / "published" / f"{system}.expected.json").read_text())
    figures = expected["standard_evaluator_on_2_1"]
    result = english.score(
        real_data / "published" / f"{system}.json.zip",
        partial=figures["n_turns"] < 7372,
        oracle_states=figures["states"] != "predicted",
    )
    assert result.to_json()["dialogues"] == expected["dialogues"]
    assert result["bleu"] == pytest.approx(figures["bleu"], abs=0.001)
    for metric, rates in figures["per_domain"].items():
        assert {domain: round(result.per_domain[domain][metric], 1) for domain in rates} == rates


def test_a_constant_response_beats_the_references_and_is_shown_up(english):
    turn = Prediction(" ".join(f"[{name}]" for name in LABELS))
    result = english.score({d.id: [turn] * len(d.turns) for d in english.dialogues}, oracle_states=True)
    assert (result["inform"], result["success"]) == pytest.approx((96.0, 95.8))
    assert result["placeholder_precision"] < 10 and result.diversity["distinct_responses"] < 0.1
    assert result.notes[0].startswith("Above the gold ceiling")


def test_a_written_file_has_standard_placeholders_and_the_same_scores(english, tmp_path):
    predictions = {
        dialogue.id: [Prediction(t.response, t.state, unparseable=not t.acts) for t in dialogue.turns]
        for dialogue in english.dialogues[:100]
    }
    write_predictions(tmp_path / "p.json", predictions, english.corpus.schema)
    turns = [turn for turns in json.loads((tmp_path / "p.json").read_text()).values() for turn in turns]
    assert not [name for turn in turns for name in MultiWozRules(Schema()).response(turn["response"]).unknown]
    rescored = english.score(tmp_path / "p.json", partial=True, name="p")
    assert rescored.to_json() == english.score(predictions, partial=True, name="p").to_json()


def test_the_published_test_vectors(real_data):
    tables = json.loads((real_data / "published" / "metric-tables.json").read_text())
    examples, tokenize = tables["examples"], BleuTokenizer("13a")
    assert {name: label for label, names in tables["placeholders"].items() for name in names} == LABELS
    spellings = tables | {"time": tables["time_exact"] | tables["time_prefix"] | examples["time"]}
    for slot in ("name", "food", "type", "time"):
        assert {value: normalize_value(slot, value) for value in spellings[slot]} == spellings[slot]
    assert [[a, b, similarity(a, b)] for a, b, _ in examples["similarity"]] == examples["similarity"]
    for text, expected in examples["response"].items():
        assert tokenize(RULES.bleu_text(RULES.response(text).text)) == tokenize(expected)


@pytest.mark.parametrize("day", ["day", "book day", "bookday", "Book_Day"])
def test_jga_accepts_each_systems_spelling(day):
    restaurant = {day: "Monday", "time": "5pm", "area": "do n't care", "name": "none"}
    assert RULES.comparable({"restaurant": restaurant, "train": {"day": "friday", "leaveAt": "9:15"}}) == {
        ("restaurant", "bookday"): "monday",
        ("restaurant", "booktime"): "17:00",
        ("restaurant", "area"): "dontcare",
        ("train", "day"): "friday",
        ("train", "leave"): "09:15",
    }


def test_placeholders_go_by_the_protocols_labels():
    response = RULES.response("[Value_Name]s on [restaurant_bookday] [foo] [hotel-name]")
    assert response == ("NAME on DAY  [hotel-name]", {"NAME", "DAY"}, ["[foo]", "[hotel-name]"])
    assert RULES.file_response("[restaurant_name] [restaurant_bookday]") == "[restaurant_name] [bookday]"


def test_the_active_domain_follows_the_changes():
    hotel, both = (
        {"hotel": {"a": "1"}},
        {"hotel": {"a": "1"}, "taxi": {"a": "1"}, "train": {"a": "1", "b": "2"}},
    )
    active = infer_domains([{}, hotel, both, both, both, hotel])
    assert active == [[], ["hotel"], ["train"], ["taxi"], ["taxi"], ["taxi"]]


def test_an_unknown_cell_passes_and_a_train_id_is_one_entity():
    rows = [{"trainid": "a", "leave": "09:00"}, {"trainid": "a", "leave": "18:00"}, {"trainid": "b"}]
    rules = MultiWozRules(SCHEMA, Database(SCHEMA, {"train": [*rows, {"trainid": "c", "leave": "16:59"}]}))
    assert rules.entities("train", {"leave": "5pm", "day": "don't care", "people": "2"}) == {"a", "b"}

import json
import zipfile

import pytest

from data_prep import unified
from data_prep.check import Inspection
from data_prep.unified import import_unified
from tod.corpus import SPLITS
from tod.errors import UserError


def record(name, split="train"):
    """In the manner of SGD: a service for a domain, several spellings of a value, and no table."""
    offer = {"intent": "offer", "domain": "Buses_1", "slot": "fare", "value": "$22"}
    done = {"intent": "notify_success", "domain": "Buses_1", "slot": ""}
    turns = [
        {"speaker": "system", "utterance": "Hello."},
        {"speaker": "user", "utterance": f"To SF, {name}.", "state": {"Buses_1": {"to": "SF", "from": ""}}},
        {"speaker": "system", "utterance": "It is $22.", "dialogue_acts": {"non-categorical": [offer]}},
        {"speaker": "user", "utterance": "Buy it.", "state": {"Buses_1": {"to": "San Francisco|SF"}}},
        {"speaker": "system", "utterance": "Done.", "dialogue_acts": {"binary": [done]}},
    ]
    return {"dataset": "buses", "data_split": split, "dialogue_id": name, "turns": turns}


def test_an_archive_read_in_small_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(unified, "CHUNK", 1500)
    records = [record(f"d{n}", split) for n, split in enumerate(["train"] * 8 + ["validation", "test"])]
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data/dialogues.json", json.dumps(records, indent=1))
        archive.writestr("data/ontology.json", '{"domains": {"Buses_1": {"slots": {"to": {}, "from": {}}}}}')
    corpus = import_unified(tmp_path, tmp_path / "corpus")
    assert [len(corpus.split(split)) for split in SPLITS] == [8, 1, 1]
    first, second = corpus.split("test")[0].turns
    assert (first.user, first.response) == ("To SF, d9.", "It is [Buses_1_fare].")
    assert (second.state, second.booked) == ({"Buses_1": {"to": "SF"}}, ["Buses_1"])
    assert not any(Inspection(corpus).errors.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "expected a JSON list"),
        (json.dumps([record("a")])[:-30], "line 1: not valid JSON"),
        (json.dumps([record("a"), record("a")]), "dialogue 2: the dialogue_id 'a' is used twice"),
        (json.dumps([{"dialogue_id": "a"}]), "dialogue 1: .*the field 'turns' is missing"),
        (json.dumps([record("a", "later")]), "data_split is 'later'"),
        (json.dumps([record("a") | {"turns": [{"speaker": "user", "utterance": "hi"}]}]), "nothing to track"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "dialogues.json").write_text(text)
    with pytest.raises(UserError, match=message):
        import_unified(tmp_path / "dialogues.json", tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_camrest(real_data, tmp_path):
    corpus = import_unified(real_data / "unified" / "camrest" / "data.zip", tmp_path / "corpus")
    assert [len(corpus.split(split)) for split in SPLITS] == [406, 135, 135]
    assert (len(corpus.database.tables["restaurant"]), corpus.schema.language) == (110, "en")
    assert all(dialogue.goal for dialogue in corpus.stream("test"))
    assert not any(Inspection(corpus).errors.values())


def test_crosswoz_with_its_tables(real_data, tmp_path):
    tables = sorted((real_data / "crosswoz-db").iterdir())
    corpus = import_unified(real_data / "unified" / "crosswoz-sample.json.zip", tmp_path / "corpus", tables)
    assert {name: corpus.schema.domains[name].key for name in corpus.database.tables} == dict.fromkeys(
        ("景点", "酒店", "餐馆"), "名称"
    )
    rows = corpus.database.query("酒店", {"价格": "400-500元", "评分": "4.5分以上"})
    assert rows and all(400 <= row["价格"] <= 500 and row["评分"] >= 4.5 for row in rows)
    assert not any(Inspection(corpus).errors.values())


def test_multiwoz_without_an_ontology(real_data, tmp_path):
    table = real_data / "multiwoz-en-2000" / "multiwoz" / "db" / "train_db.json"
    corpus = import_unified(real_data / "unified" / "multiwoz21-sample.json.zip", tmp_path / "c", [table])
    train = corpus.schema.domains["train"]
    assert (train.key, train.reference, train.slots["book people"].role) == ("train id", "ref", "booking")
    assert (train.slots["leave at"].match, train.slots["arrive by"].match) == ("at_least", "at_most")

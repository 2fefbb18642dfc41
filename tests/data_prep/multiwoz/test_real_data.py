import json
import re
import zipfile

import pytest

from data_prep.multiwoz import download
from data_prep.multiwoz.build import convert
from data_prep.multiwoz.ontology import IDENTIFIERS
from tod import eval as evaluation
from tod.corpus.text import PLACEHOLDER


@pytest.fixture(scope="module")
def built(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("multiwoz")
    return {lang: convert(folder / lang, real_data / "multiwoz-zh-1500", lang) for lang in ("zh", "en")}


def test_chinese_coverage(built):
    _, coverage = built["zh"]
    assert coverage.percent(IDENTIFIERS) >= 95
    assert coverage.percent() >= 85


@pytest.mark.parametrize("language", ["zh", "en"])
def test_the_schema_describes_the_dialogues(built, language):
    corpus, _ = built[language]
    for dialogue in corpus.split("train"):
        for turn in dialogue.turns:
            assert set(PLACEHOLDER.findall(turn.response)) <= corpus.schema.placeholders.keys()
            assert all(corpus.schema.slot(act.domain, act.slot) for act in turn.acts if act.slot)


def test_chinese_goals_select_the_rows_that_english_goals_do(built):
    (chinese, _), (english, _) = built["zh"], built["en"]
    for ours, twin in zip(chinese.split("train"), english.split("train"), strict=True):
        for (domain, goal), (twin_domain, twin_goal) in zip(
            ours.goal.items(), twin.goal.items(), strict=True
        ):
            rows = chinese.database.matches(domain, goal.constraints)
            twin_rows = english.database.matches(twin_domain, twin_goal.constraints)
            assert rows & twin_rows if "name" in twin_goal.constraints else rows == twin_rows


def test_gold_scores_agree_between_the_languages(built, tmp_path):
    scores = {}
    for language, (corpus, _) in built.items():
        evaluation.main(["--gold", "--data", str(corpus.folder), "--json", str(tmp_path / language)])
        scores[language] = json.loads((tmp_path / language).read_text("utf-8"))
    assert scores["zh"]["jga"] == 100
    for key in ("inform", "success"):
        assert scores["zh"][key] == pytest.approx(scores["en"][key], abs=3)


def test_english_responses_replace_exactly_the_annotated_spans(built, real_data):
    archive = zipfile.Path(real_data / "multiwoz-zh-1500/multiwoz/test.json.zip")
    records = json.loads((archive / "test.json").read_bytes())
    for dialogue in built["en"][0].split("test"):
        for turn, source in zip(dialogue.turns, records[dialogue.id.upper()]["log"][1::2], strict=True):
            if any(last < first for *_, first, last in source["span_info"]):  # one turn's span is reversed
                continue
            words = source["text"].split()
            for *_, value, first, last in sorted(source["span_info"], key=lambda span: span[3]):
                if value != "dontcare" and not {"", "§"} & set(words[first : last + 1]):
                    words[first : last + 1] = ["§", *[""] * (last - first)]
            assert re.sub(PLACEHOLDER, "§", turn.response).split() == list(filter(None, words))


def test_the_pinned_checksums_are_those_of_the_real_files(real_data):
    unpacked = [name for name in download.BLOBS if name.endswith(".json")]
    for name in unpacked:
        assert download.blob_id((real_data / "multiwoz-zh-1500" / name).read_bytes()) == download.BLOBS[name]

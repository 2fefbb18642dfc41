import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.multiwoz import prepare
from data_prep.multiwoz.__main__ import main
from data_prep.multiwoz.annotation import Mention, Span
from data_prep.multiwoz.english import replace_spans
from tod.corpus import SPLITS, Act, Goal
from tod.errors import UserError

RESPONSES = [
    "[restaurant_name] serves [restaurant_choice] [restaurant_food] dishes in the [restaurant_area] .",
    "Booked for [restaurant_bookday] , reference [restaurant_reference] . Call 01223000111 .",
]


def test_english(convlab, tmp_path):
    corpus = prepare(tmp_path / "out", convlab, "en")
    [dialogue] = corpus.split("train")
    first, second = dialogue.turns
    assert dialogue.id == "sng1"
    assert dialogue.goal == {
        "restaurant": Goal({"name": "red lamp"}, ["phone", "reference"]),
        "train": Goal({"leave": "04:30"}, ["trainid"]),
    }
    assert [first.response, second.response] == RESPONSES
    assert first.state == {"restaurant": {"food": "chinese", "area": "dontcare"}}
    assert list(second.state) == ["hotel", "restaurant"]
    assert second.state["hotel"] == {"parking": "yes"}
    assert second.state["restaurant"]["bookpeople"] == "2"
    assert first.acts[-1] == Act("general", "reqmore")
    assert second.acts == [Act("restaurant", "book", "bookday"), Act("restaurant", "book", "reference")]
    assert (first.booked, second.booked) == ([], ["restaurant"])
    assert corpus.schema.protocol == "multiwoz"
    assert corpus.database.tables["attraction"] == [
        {"id": "1", "name": "king's mill", "type": "multiple sports"}
    ]


def test_chinese(convlab, tmp_path):
    corpus = prepare(tmp_path / "out", convlab)
    [dialogue] = corpus.split("train")
    first, second = dialogue.turns
    assert (first.user, second.user) == ("我想吃中国菜。", "请订周一两位。旅馆要免费停车。")
    assert first.system == "红灯笼餐厅是东边的中餐厅，有许多菜。"
    assert first.response == "[餐厅_名称]是[餐厅_区域]的[餐厅_食物]餐厅，有[餐厅_选项数量]个菜。"
    assert second.response == "已订好[餐厅_日期][餐厅_人数]位，编号[餐厅_参考编号]。电话[餐厅_电话]。"
    assert second.state == {
        "旅馆": {"停车处": "有"},
        "餐厅": {"名称": "红灯笼餐厅", "食物": "中国的", "区域": "不在意", "日期": "星期一", "人数": "2"},
    }
    assert second.acts[0] == Act("餐厅", "预定", "日期")
    assert second.booked == ["餐厅"]
    assert dialogue.goal["餐厅"] == Goal({"名称": "红灯笼餐厅"}, ["电话", "参考编号"])
    [row] = corpus.database.query("餐厅", second.state["餐厅"])
    assert row["地址"] == "米尔巷12号"
    assert corpus.database.tables["景点"][0]["名称"] == "国王磨坊"
    assert corpus.database.tables["列车"][0]["票价"] == "4.40英镑"
    assert corpus.schema.normalize_value("餐厅", "名称", "红灯") == "红灯笼餐厅"
    assert corpus.split("val")[0].turns[0].user == "我想吃中餐。"


def test_hospital_and_police_dialogues_which_only_the_full_train_split_has(convlab, pack, tmp_path):
    booking = {"department": "postnatal", "reference": "XY98ZW", "time": "next available"}
    acts = {"Hospital-Inform": [["Department", "postnatal"]], "Police-Inform": [["Post", "CB11JG"]]}
    metadata = {
        "hospital": {"semi": {"department": "postnatal"}, "book": {"booked": [booking]}},
        "police": {"semi": {}, "book": {"booked": []}},
    }
    goal = {"hospital": {"info": {"department": "postnatal"}}, "police": {"info": {}, "reqt": ["postcode"]}}
    log = [{"text": "Help"}, {"text": "Postnatal, XY98ZW, CB11JG", "metadata": metadata, "dialog_act": acts}]
    pack(convlab / "multiwoz/train.json.zip", {"SNG1": {"goal": goal, "log": log}})
    chinese = [{"text": "救命"}, {"text": "产后病房，编号XY98ZW，邮编CB11JG"}]
    pack(convlab / "multiwoz_zh/train.json.zip", {"SNG1": {"log": chinese}})
    [dialogue] = prepare(tmp_path / "out", convlab).split("train")
    assert dialogue.goal == {"医院": Goal({"科室": "产后病房"}), "警察机关": Goal({}, ["邮编"])}
    assert dialogue.turns[0].response == "[医院_科室]，编号[医院_参考编号]，邮编[警察机关_邮编]"


def test_closed_values_do_not_come_from_held_out_dialogues(convlab, tmp_path):
    corpus = prepare(tmp_path / "out", convlab, "en")
    assert corpus.split("test")[0].turns[1].state["hotel"]["area"] == "west"
    assert corpus.schema.slot("hotel", "area").values == ["north"]


def test_the_command_prints_coverage(convlab, tmp_path, capsys):
    main(["--source", str(convlab), "--out", str(tmp_path / "out")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[-2:] == [["identifiers", "6", "6", "100.0"], ["all", "18", "18", "100.0"]]


def test_every_form_of_source_gives_the_same_corpus(convlab, original, tmp_path):
    release = original()
    sources = [
        convlab,
        convlab / "multiwoz",
        shutil.make_archive(tmp_path / "convlab", "zip", tmp_path, "data"),
        release,
        shutil.make_archive(tmp_path / "MultiWOZ_2.1", "zip", release.parent),
    ]
    corpora = [prepare(tmp_path / f"out{n}", source, "en") for n, source in enumerate(sources)]
    assert len({corpus.fingerprint(*SPLITS) for corpus in corpora}) == 1


def system_turns(records):
    return [turn for part in records.values() for record in part.values() for turn in record["log"][1::2]]


def test_acts_in_a_file_of_their_own(records, original, tmp_path):
    acts = [turn.pop("dialog_act") for turn in system_turns(records) if turn.pop("span_info")]
    release = original()
    numbered = {"SNG1": {"1": acts[0], "2": acts[1]}, "SNG2": {"1": "No Annotation"}}
    (release / "system_acts.json").write_text(json.dumps(numbered))
    corpus = prepare(tmp_path / "out", release, "en")
    assert [turn.response for turn in corpus.split("train")[0].turns] == RESPONSES
    assert [turn.acts for turn in corpus.split("val")[0].turns] == [[], []]


def test_spans_are_not_used_on_untokenised_text(records, original, tmp_path):
    for turn in system_turns(records):
        turn["text"] = turn["text"].replace(" ,", ",").replace(" .", ".")
    response = prepare(tmp_path / "out", original(), "en").split("train")[0].turns[1].response
    assert response == "Booked for [restaurant_bookday], reference [restaurant_reference]. Call 01223000111."


def test_a_release_without_acts_warns(records, original, tmp_path, caplog):
    for turn in system_turns(records):
        del turn["dialog_act"], turn["span_info"]
    prepare(tmp_path / "out", original(), "en")
    assert "no dialogue acts" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 3), st.sampled_from(["x", "dontcare"]))))
def test_each_token_is_kept_or_lies_in_one_replaced_span(places):
    spans = [Span(Mention("d", "s", value), first, first + extra) for first, extra, value in places]
    response, used = replace_spans("0 1 2 3 4 5 6 7", spans)
    covered = [token for span in used for token in range(span.first, min(span.last, 7) + 1)]
    assert sorted(covered + [int(word) for word in response.split() if word.isdigit()]) == list(range(8))
    assert response.count("[d_s]") == len(used)
    assert all(span.mention.value == "x" for span in used)


def cut(path):
    path.write_bytes(path.read_bytes()[:-30])


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("multiwoz/test.json.zip", cut, "test.json.zip: not a zip archive, or cut short"),
        ("multiwoz/db/hotel_db.json", cut, "hotel_db.json, line 1, column .*not valid JSON"),
        ("multiwoz/val.json.zip", None, "val.json.zip is missing"),
        ("multiwoz_zh/vocab_dict.json", None, "vocab_dict.json is missing; .*--language en"),
        ("multiwoz_zh/vocab_dict.json", lambda path: path.write_text("{}"), "no 'value_set'"),
        ("multiwoz/db/train_db.json", lambda path: path.write_text("[{}]"), "each with 'trainID'"),
        ("multiwoz/test.json.zip", [{"dialogue_id": "SNG3"}], "expected MultiWOZ dialogues"),
        ("multiwoz/test.json.zip", {"SNG3": {"turns": []}}, 'dialogue SNG3: expected a "log"'),
        ("multiwoz/test.json.zip", {"SNG3": {"goal": {}, "log": [{}, {}]}}, "dialogue sng3: .*no 'metadata'"),
        ("multiwoz_zh/test.json.zip", {"SNG3": {"log": [{"text": "好"}] * 2}}, "1 turns in Chinese and 2 in"),
        ("multiwoz_zh/test.json.zip", {"SNG3": {"log": [{"text": "Hi"}] * 4}}, "text is not Chinese"),
    ],
)
def test_a_damaged_source_is_named_and_nothing_is_written(convlab, pack, tmp_path, file, damage, message):
    if damage is None:
        (convlab / file).unlink()
    elif callable(damage):
        damage(convlab / file)
    else:
        pack(convlab / file, damage)
    with pytest.raises(UserError, match=message):
        prepare(tmp_path / "out", convlab)
    assert list(tmp_path.iterdir()) == [convlab]


def test_other_mistakes(convlab, original, records, pack, tmp_path):
    out = tmp_path / "out"
    for source, language, message in [
        (tmp_path / "absent", "zh", "no such file or folder"),
        (convlab / "multiwoz/db", "zh", "holds no MultiWOZ"),
        (convlab / "multiwoz_zh/vocab_dict.json", "zh", "not a zip archive"),
        (original(), "zh", "English only. Add --language en"),
        (convlab, "fr", "no language 'fr'"),
    ]:
        with pytest.raises(UserError, match=message):
            prepare(out, source, language)
    with pytest.raises(UserError, match="already exists"):
        prepare(convlab, convlab)
    pack(convlab / "multiwoz/test.json.zip", records["train"])
    with pytest.raises(UserError, match="sng1 of test are in another split"):
        prepare(out, convlab)
    assert not out.exists()

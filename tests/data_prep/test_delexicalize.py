import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.delexicalize import Coverage, Value, delexicalize, squeeze


def value(slot, *spellings, **settings):
    return Value("d", slot, spellings, **settings)


@pytest.mark.parametrize(
    ("text", "values", "response"),
    [
        ("Call 01223 323737.", [value("phone", "01223323737")], "Call [d_phone]."),
        ("邮编是ＣＢ２１ＡＢ。", [value("post", "cb21ab")], "邮编是[d_post]。"),
        ("在05：17出发", [value("leave", "5:17", "05:17")], "在[d_leave]出发"),
        (
            "Acorn Guest House is a guest house",
            [value("type", "guest house"), value("name", "acorn guest house")],
            "[d_name] is a [d_type]",
        ),
        ("the northern north", [value("area", "north")], "the northern [d_area]"),
        ("14:45 , 4.50 , 24 or 4.", [value("people", "4")], "14:45 , 4.50 , 24 or [d_people]."),
        ("2 and 2 and 2", [value("people", "2"), value("stay", "2")], "[d_people] and [d_stay] and 2"),
        ("Nandos , yes nandos", [value("name", "nandos")], "[d_name] , yes [d_name]"),
        (
            "2晚2人",
            [value("people", "2", followed_by="人"), value("stay", "2", followed_by="晚")],
            "[d_stay]晚[d_people]人",
        ),
        ("便宜的餐厅", [value("price", "便宜", absorbs="的")], "[d_price]餐厅"),
        ("[d_name] has a name", [value("slot", "name")], "[d_name] has a [d_slot]"),
        ("a (b) c.*", [value("name", "(b)"), value("note", "c.*")], "a [d_name] [d_note]"),
        (
            "我推荐卡罗来纳家庭旅馆，它是旅馆。",
            [value("type", "旅馆"), value("name", "卡罗莱纳家庭旅馆", near=70)],
            "我推荐[d_name]，它是[d_type]。",
        ),
        ("Try Pizza Hutt today", [value("name", "pizza hut", near=85)], "Try [d_name] today"),
    ],
)
def test_values_become_placeholders(text, values, response):
    assert delexicalize(text, values) == (response, [True] * len(values))


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("这是一家电影院", value("name", "视图电影院", near=60)),
        ("剑桥，艺术", value("name", "剑桥艺术", near=60)),
        ("Try Pizza Hutt", value("name", "pizza hut")),
        ("anything", value("name", "", " ", near=50)),
        ("", value("name", "pizza hut", near=50)),
    ],
)
def test_a_value_that_is_not_there_changes_nothing(text, missing):
    assert delexicalize(text, [missing]) == (text, [False])


texts = st.text(st.sampled_from("ab1:. ，东ＡİΣß\n") | st.characters(exclude_characters="[\0"), max_size=20)


@given(texts, texts, st.sampled_from([0, 60]))
def test_only_the_value_is_taken_from_the_text(text, spelling, near):
    response, [found] = delexicalize(text, [value("s", spelling, near=near)])
    assert found == ("[d_s]" in response)
    if not near or not found:
        assert squeeze(response).replace("[d_s]", squeeze(spelling)) == squeeze(text)


@given(texts, texts.filter(str.strip), texts)
def test_a_value_between_spaces_is_always_found(before, spelling, after):
    assert delexicalize(f"{before} {spelling} {after}", [value("s", spelling)]).found == [True]


def test_coverage_counts_every_value_once():
    coverage = Coverage()
    for slot, found in [("name", True), ("name", False), ("phone", True), ("food", False)]:
        coverage.add(slot, found)
    assert coverage.percent() == 50
    lines = [line.split() for line in coverage.report({"ids": ["name", "phone"]}).splitlines()]
    assert lines[1] == ["name", "2", "1", "50.0"]
    assert lines[-2:] == [["ids", "3", "2", "66.7"], ["all", "4", "2", "50.0"]]

import pytest

from tod.corpus import Database, Domain, Schema, Slot
from tod.corpus.spelling import Speller

NAMES = ["圣玛丽大教堂", "金凤餐厅", "Pizza Hut", "和平饭店1号楼", "北湖茶室东店", "北湖茶室西店"]
SCHEMA = Schema({"地点": Domain({"名称": Slot()}, key="名称"), "出租车": Domain({"目的地": Slot("booking")})})


@pytest.mark.parametrize(("domain", "slot"), SCHEMA.tracked)
@pytest.mark.parametrize(
    ("said", "written", "expected"),
    [
        ("我想去圣玛丽教堂", "圣玛丽教堂", "圣玛丽大教堂"),
        ("我想去圣玛丽大教堂", "圣玛利大教堂", "圣玛丽大教堂"),
        ("去pizza hut", "pizza hut", "Pizza Hut"),
        ("去金龙餐厅", "金龙餐厅", "金龙餐厅"),
        ("去和平饭店", "和平饭店2号楼", "和平饭店2号楼"),
        ("去北湖茶室", "北湖茶室", "北湖茶室"),
    ],
)
def test_a_value_is_respelt_only_when_it_is_clearly_an_entry(domain, slot, said, written, expected):
    speller = Speller(Database(SCHEMA, {"地点": [{"名称": name} for name in NAMES]}))
    assert speller.respell({domain: {slot: written}}, {}, said) == {domain: {slot: expected}}

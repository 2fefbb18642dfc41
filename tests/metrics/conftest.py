import pytest

from tod.corpus import Dialogue, Domain, Goal, Schema, Slot, Turn, write_corpus

CHEAP = {"餐厅": {"价格": "便宜"}}
BOOKING = {"餐厅": {"价格": "便宜", "区域": "不在意", "人数": "2"}}


@pytest.fixture(scope="session")
def cafe_parts():
    """Four like dialogues of three turns, in which the references succeed."""
    slots = {
        "名称": Slot(match="fuzzy"),
        "价格": Slot(aliases={"实惠": "便宜"}),
        "区域": Slot(),
        "人数": Slot("booking"),
        "电话": Slot("fact", requestable=True),
        "地址": Slot("fact"),
        "编号": Slot("receipt"),
    }
    schema = Schema({"餐厅": Domain(slots, key="名称", reference="编号")}, dontcare="不在意")
    turns = [
        Turn("你好", "", "您好，想吃点什么？"),
        Turn("要便宜的，电话多少", "", "推荐[餐厅_名称]，电话是[餐厅_电话]。", CHEAP),
        Turn("哪里都行，订两位", "", "订好了，编号是[餐厅_编号]。", BOOKING, booked=["餐厅"]),
    ]
    goal = {"餐厅": Goal({"价格": "便宜"}, ["电话", "地址", "编号"])}
    rows = [{"名称": "面馆", "价格": "便宜", "区域": "东"}, {"名称": "酒楼", "价格": "贵", "区域": "东"}]
    return schema, [Dialogue(f"D{n}", turns, goal) for n in range(4)], {"餐厅": rows}


@pytest.fixture(scope="session")
def cafe(cafe_parts, tmp_path_factory):
    schema, dialogues, tables = cafe_parts
    return write_corpus(tmp_path_factory.mktemp("cafe") / "corpus", schema, {"test": dialogues}, tables)


@pytest.fixture
def perfect(cafe):
    """The cafe's gold output, as a predictions file holds it."""
    return {
        dialogue.id: [{"response": turn.response, "state": turn.state} for turn in dialogue.turns]
        for dialogue in cafe.split("test")
    }

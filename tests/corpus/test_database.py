import pytest

from tod.corpus import Database, Domain, Schema, Slot


def passing(match, cells, wanted, key=""):
    schema = Schema({"d": Domain({"s": Slot(match=match)}, key=key)})
    return [row["s"] for row in Database(schema, {"d": [{"s": c} for c in cells]}).query("d", {"s": wanted})]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("50-100元", [50, "100元"]),
        ("50 to 100", [50, "100元"]),
        ("100元以上", ["100元", "1,200", "2万"]),
        ("at least 1200", ["1,200", "2万"]),
        ("50元以下", ["免费", 4.5, 50]),
        ("不超过50", ["免费", 4.5, 50]),
        ("no more than 4.5", ["免费", 4.5]),
        ("免费", ["免费"]),
        ("50", [50]),
        ("面议", ["面议"]),
        ("很多", []),
    ],
)
def test_a_range_is_read_from_its_words(wanted, expected):
    assert passing("range", ["免费", 4.5, 50, "100元", "1,200", "2万", "面议"], wanted) == expected


def test_bounds_order_clock_times_dates_and_negative_numbers():
    assert passing("at_least", ["09:59", "10:00", "17:05"], "10:00") == ["10:00", "17:05"]
    assert passing("at_most", ["9:30", "10:00"], "９:４５") == ["9:30"]
    assert passing("at_least", ["2026-04-30", "2026/5/10"], "2026年5月2日") == ["2026/5/10"]
    assert passing("at_most", ["-5", "3"], "0") == ["-5"]


def test_a_full_name_selects_only_its_entity():
    cells = ["nandos", "nandos city centre", "kohinoor"]
    assert passing("fuzzy", cells, "Nandos", key="s") == ["nandos"]
    assert passing("fuzzy", cells, "nando", key="s") == cells[:2]
    assert passing("fuzzy", cells, "nandos") == cells[:2]


def test_only_stated_search_slots_filter():
    slots = {"area": Slot(aliases={"center": "centre"}), "dish": Slot(), "day": Slot("booking"), "id": Slot()}
    rows = [
        {"area": "Centre", "dish": ["tea", "pie"], "id": "A"},
        {"area": "east", "id": "a"},
        {"dish": "pie"},
    ]
    database = Database(Schema({"cafe": Domain(slots, key="id")}), {"cafe": rows})
    assert database.matches("cafe", {"area": "center", "dish": "pie"}) == {0}
    assert database.matches("cafe", {"area": "dontcare", "day": "monday", "other": "x"}) == {0, 1, 2}
    assert database.query("taxi", {}) == []
    assert database.keys("cafe") == ["a", "a", 2]

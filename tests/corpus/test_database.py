from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod.corpus import Database, Domain, Schema, Slot, write_corpus
from tod.errors import UserError

DATE_STYLES = (
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%Y/%m/%d",
    "%Y年%m月%d日",
    "%d %b %Y",
    "%B %d, %Y",
    "%d-%b-%Y",
)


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
    assert passing("at_least", ["45361", "45362", "2024-13-45"], "2024-03-11") == ["45362"]
    assert passing("at_most", ["-5", "3"], "0") == ["-5"]


def test_a_full_name_selects_only_its_entity():
    cells = ["nandos", "nandos city centre", "kohinoor"]
    assert passing("fuzzy", cells, "Nandos", key="s") == ["nandos"]
    assert passing("fuzzy", cells, "nando", key="s") == cells[:2]
    assert passing("fuzzy", cells, "nandos") == cells[:2]


def test_only_stated_search_slots_filter():
    slots = {"area": Slot(aliases={"center": "centre"}), "dish": Slot(), "day": Slot("booking"), "id": Slot()}
    rows = [
        {"area": "Centre.", "dish": ["tea", "pie"], "id": "A"},
        {"area": "east", "id": "a"},
        {"dish": "pie"},
    ]
    database = Database(Schema({"cafe": Domain(slots, key="id")}), {"cafe": rows})
    assert database.matches("cafe", {"area": "center", "dish": "pie"}) == {0}
    assert database.matches("cafe", {"area": "dontcare", "day": "monday", "other": "x"}) == {0, 1, 2}
    assert database.query("taxi", {}) == []
    assert database.keys("cafe") == ["a", "a", 2]


@pytest.mark.parametrize(
    "cells",
    [
        ["950", "1200.5", "12000"],
        ["950.0", "1,200.5", "12,000"],
        ["950", "1200,5", "12000"],
        ["950", "1.200,5", "12.000"],
        ["950 €", "1\xa0200,5 €", "12\xa0000 €"],
        ["9.5E+02", "1.2005E+03", "1.2E+04"],
    ],
)
def test_a_column_shows_how_it_writes_numbers(cells):
    assert passing("range", cells, "1000-2000") == [cells[1]]
    assert passing("at_least", cells, "1201") == [cells[2]]
    assert passing("exact", cells, "950" + " €" * ("€" in cells[0])) == [cells[0]]


@given(st.lists(st.dates(date(1990, 1, 1), date(2099, 1, 1)), max_size=4), st.sampled_from(DATE_STYLES))
def test_every_spelling_of_a_date_selects_the_same_rows(days, style):
    days = [date(2026, 3, 25), *days]
    cells, wanted = [day.strftime(style) for day in days], days[-1]
    for match, fits in (("exact", wanted.__eq__), ("at_least", wanted.__le__)):
        assert passing(match, cells, wanted.isoformat()) == [
            day.strftime(style) for day in filter(fits, days)
        ]


@pytest.mark.parametrize(
    ("language", "cells", "message"),
    [
        ("zh", ["01/02/2026", "03/04/2026"], "'03/04/2026' may have its day or its month first"),
        ("en", ["13/02/2026", "03/14/2026"], "may have its day or its month first"),
        ("de", ["950", "1.200"], "'1.200' may be a thousand times"),
        ("en", ["1,5", "2.5"], "both decimal commas and decimal points"),
    ],
)
def test_a_column_with_two_readings_is_refused_where_size_matters(tmp_path, language, cells, message):
    def corpus(match):
        schema = Schema({"d": Domain({"s": Slot(match=match)})}, language=language)
        return write_corpus(tmp_path / match, schema, {}, {"d": [{"s": cell} for cell in cells]})

    assert corpus("exact").database.matches("d", {"s": cells[0]}) == {0}
    with pytest.raises(UserError, match=f"d.json, column s: .*{message}"):
        corpus("range").database.matches("d", {})


def test_a_users_date_with_two_readings_selects_nothing():
    assert passing("at_least", ["2026-01-01", "2026-12-31"], "03/04/2026") == []

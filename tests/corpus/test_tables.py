import csv
import datetime as dt

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod.corpus.tables import numbered_rows, read_table
from tod.errors import UserError

ROWS = [{"名称": "云海", "电话": "0105", "区域": "东城, 北"}, {"名称": "山居", "区域": "西城"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", '名称,电话,区域\n云海,0105,"东城, 北"\n山居,,西城\n'),
        ("t.CSV", "\ufeff门店表;;\r\n;;\r\n名称; 电话 ;区域\r\n云海;0105;东城, 北\r\n\r\n山居;;西城"),
        ("t.csv", "sep=;\n名称;电话;区域;\n云海;0105;东城, 北;\n名称;电话;区域;\n山居;;西城;\n"),
        ("t.csv", '```csv\n名称,电话,区域\n云海,0105,"东城, 北"\n山居,,西城\n```\n'),
        (
            "t.csv",
            '名称,电话,区域\n,（座机）,-\n云海,0105,"东城, 北"\n小计,1,\n山居,,西城\nTotal,"1,050",2家\n',
        ),
        ("t.tsv", "\t名称\t电话\t区域\n0\t云海\t0105\t东城, 北\n1\t山居\t\t西城\n"),
        (
            "t.jsonl",
            '{"名称":"云海","电话":"0105","区域":"东城, 北"}\n\n{"名称":"山居","电话":NaN,"区域":"西城"}',
        ),
        (
            "t.json",
            '[["a",{"名称":"云海","电话":"0105","区域":"东城, 北"}],["b",{"名称":"山居","区域":"西城"}]]',
        ),
    ],
)
def test_every_spelling_gives_the_same_rows(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    assert read_table(tmp_path / name) == ROWS


@given(
    st.lists(st.tuples(*[st.text('ab 中,;"\n\t=', min_size=1).map(lambda t: f"<{t}>")] * 3), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_csv_writes_is_read_back(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("x", "y", "z"), *cells])
    assert read_table(path) == [dict(zip("xyz", row, strict=True)) for row in cells]


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["门店"],
        [],
        ["区域", "邮编", "开门", "日期"],
        ["东城", 100, dt.time(9, 5), dt.date(2024, 5, 1)],
    ):
        sheet.append(row)
    sheet.append([None, 4.0])
    sheet["B4"].number_format = "00000"
    sheet.merge_cells("A1:D1")
    sheet.merge_cells("A4:A5")
    book.save(tmp_path / "t.xlsx")
    assert list(numbered_rows(tmp_path / "t.xlsx")) == [
        (4, {"区域": "东城", "邮编": "00100", "开门": "09:05", "日期": "2024-05-01"}),
        (5, {"区域": "东城", "邮编": "4"}),
    ]
    sheet["B5"] = "=1+1"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UserError, match="cell B5: a formula without a result"):
        read_table(tmp_path / "t.xlsx")


def test_a_row_that_only_begins_like_a_total_is_data(tmp_path):
    (tmp_path / "t.csv").write_text("source,target\ntotal,总计\n", "utf-8")
    assert read_table(tmp_path / "t.csv") == [{"source": "total", "target": "总计"}]


def test_the_sheet_is_chosen_by_its_header_and_never_guessed(tmp_path):
    def read(sheets, columns=()):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", columns=columns)

    shops = [["name", "area", "phone"], *[["a", "b", "c"]] * 3]
    staff = [["person", "shift", "wage"], *[["d", "e", "f"]] * 9]
    assert len(read({"notes": [["Exported on Monday"], ["by the till"]], "shops": shops})) == 3
    assert len(read({"staff": staff, "shops": shops}, ["name", "area"])) == 3
    with pytest.raises(UserError, match="the sheets staff, shops each hold a table"):
        read({"staff": staff, "shops": shops})
    with pytest.raises(UserError, match="the sheets May, June each hold a table"):
        read({"May": shops, "June": shops[:2]}, ["name", "area"])


def test_gbk_needs_its_encoding_named(tmp_path):
    (tmp_path / "t.csv").write_text("名称,区域\n云海,东城\n", "gbk")
    assert read_table(tmp_path / "t.csv", "gbk") == [{"名称": "云海", "区域": "东城"}]
    with pytest.raises(UserError, match="--encoding gbk"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", 'a,b\n1,2\n3,"4\n5,6\n', "row 3: a quote"),
        ("t.csv", "a,b\n1,2\n3,4,5\n", "row 3: '5' has no column name"),
        ("t.csv", "a,b,A\n1,2,3\n", "repeats a, A"),
        ("t.json", "[1]", "row 1: expected an object"),
        ("t.xlsx", "a,b", "not a readable workbook"),
        ("t.xls", "a,b", "not a table file"),
    ],
)
def test_a_broken_file_is_named_with_its_row(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / name)


def test_crosswoz_archive(real_data):
    rows = read_table(real_data / "crosswoz-db" / "attraction_db.json.zip")
    assert (len(rows), rows[0]["名称"], rows[0]["门票"]) == (465, "故宫", 60)

import shutil
import subprocess

import openpyxl
import pytest

from data_prep.review.__main__ import main
from data_prep.review.sheet import WIDTHS
from tod.corpus import Corpus, Dialogue, Domain, Schema, Slot, Turn, write_corpus
from tod.errors import UserError

AWKWARD = ["01223356555", "09:15", "=1+1", "1/2", "1E5", "#N/A", "TRUE", "'a", "-x", "a_x0041_b", "行\x0b末 "]


@pytest.fixture
def exported(tmp_path):
    schema = Schema({"店": Domain({"区域": Slot(), "电话": Slot("fact")})})
    turns = [
        Turn("在那边", "电话0105", "电话[店_电话]", {"店": {"区域": "东方"}}),
        Turn("好", "嗯", "嗯", {"店": {"区域": "东方"}}),
        Turn("换西部西部 please", "行", "行", {"店": {"区域": "西部"}}),
    ]
    dialogues = [Dialogue("007", turns), Dialogue("1-2", [Turn(text, text, text) for text in AWKWARD])]
    corpus = write_corpus(tmp_path / "old", schema, {"train": dialogues})
    main(["export", str(corpus.folder), "--out", str(tmp_path / "review.xlsx")])
    return corpus, tmp_path / "review.xlsx"


def edit(path, turn, **cells):
    book = openpyxl.load_workbook(path)
    row = next(row for row in book.active if (row[1].value, row[2].value) == ("007", str(turn)))
    for name, text in cells.items():
        cell = row[list(WIDTHS).index(name)]
        cell.value, cell.data_type = text, "s"
    book.save(path)


def applied(corpus, sheet, name="new"):
    main(["apply", str(corpus.folder), str(sheet), "--out", str(corpus.folder.with_name(name))])
    return Corpus(corpus.folder.with_name(name))


def test_suspect_turns_come_first_and_every_cell_is_text(exported):
    rows = list(openpyxl.load_workbook(exported[1]).active)[1:]
    assert [row[3].value for row in rows[:3]] == [
        "repetition (user: 西部西部)\nuntranslated (user: please)",
        "lost value (东方)",
        None,
    ]
    assert {(cell.data_type, cell.number_format) for row in rows for cell in row if cell.value} == {
        ("s", "@")
    }


def test_an_untouched_sheet_changes_nothing(exported):
    assert applied(*exported).fingerprint("train") == exported[0].fingerprint("train")


def test_a_state_spreads_forward_and_a_template_follows_its_answer(exported):
    edit(exported[1], 1, state="店.区域 ＝ 东部", system="请拨0105。")
    turns = applied(*exported).split("train")[0].turns
    assert [turn.state["店"]["区域"] for turn in turns] == ["东部", "东部", "西部"]
    assert turns[0].response == "请拨[店_电话]。"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"system": "没有电话"}, "cannot place"),
        ({"response": "[店_传真]"}, "is no slot"),
        ({"state": "店.地区 = 东部"}, "did you mean '店.区域'"),
        ({"user": ""}, "the user cell is empty"),
        ({"dialogue": "7"}, "has no turn 1"),
    ],
)
def test_a_bad_correction_names_its_row_and_writes_nothing(exported, cells, message):
    edit(exported[1], 1, **cells)
    with pytest.raises(UserError, match=f"row 3: .*{message}"):
        applied(*exported)
    assert not exported[0].folder.with_name("new").exists()


def test_corrections_are_never_overwritten(exported):
    corpus, sheet = exported
    with pytest.raises(UserError, match="may hold corrections"):
        main(["export", str(corpus.folder), "--out", str(sheet)])
    edit(sheet, 2, user="好的")
    corrected = applied(corpus, sheet)
    edit(sheet, 2, user="好吧")
    with pytest.raises(UserError, match="not the one exported"):
        applied(corrected, sheet, "newer")


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_sheet_saved_by_libreoffice(exported, tmp_path):
    corpus, sheet = exported
    edit(sheet, 2, user="=A1", system="0571 09:30")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        tmp_path / "saved",
        sheet,
    ]
    subprocess.run(command, check=True, capture_output=True)
    expected = corpus.split("train")
    turn = expected[0].turns[1]
    turn.user, turn.system, turn.response = "=A1", "0571 09:30", "0571 09:30"
    assert applied(corpus, tmp_path / "saved" / sheet.name).split("train") == expected

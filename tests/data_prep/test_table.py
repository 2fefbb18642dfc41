import csv
import datetime as dt

import openpyxl
import pytest

from data_prep.check import Inspection
from data_prep.table.__main__ import main
from data_prep.table.example import write_example
from tod.corpus import SPLITS, Corpus
from tod.errors import UserError

TABLE = "名称,区域,电话\n云海馆,东城,010-55501\n山居馆,西城,010-55502\n"
LOG = """会话ID,角色,内容,区域,时间
1,客服,欢迎光临,,
1,客户,你好,,
1,客户,找东城的,东城,
1,客服,推荐云海馆。,,
1,客服,电话010-55501,,
1,客户,订18:30,,18:30
1,客服,订好了，订单号是A1234,,
"""


@pytest.fixture
def load(tmp_path_factory):
    def run(log, *flags, encoding="utf-8", table=TABLE):
        folder = tmp_path_factory.mktemp("import")
        source = folder / "chats.csv" if isinstance(log, str) else log
        if isinstance(log, str):
            source.write_text(log, encoding, newline="")
        (folder / "场馆.csv").write_text(table, encoding)
        main(["--source", str(source), "--db", str(folder / "场馆.csv"), "--out", str(folder / "c"), *flags])
        return Corpus(folder / "c")

    return run


def states(corpus):
    return [turn.state.get("场馆", {}) for turn in corpus.split("train")[0].turns]


def test_a_log_becomes_turns_templates_and_a_schema(load):
    corpus = load(LOG)
    first, second = corpus.split("train")[0].turns
    assert (first.user, first.response) == ("你好 找东城的", "推荐[场馆_名称]。 电话[场馆_电话]")
    assert (second.response, second.booked) == ("订好了，订单号是[场馆_订单号]", ["场馆"])
    assert states(corpus) == [{"区域": "东城"}, {"区域": "东城", "时间": "18:30"}]
    domain = corpus.schema.domains["场馆"]
    roles = {"名称": "fact", "区域": "search", "电话": "fact", "时间": "booking", "订单号": "receipt"}
    assert {name: slot.role for name, slot in domain.slots.items()} == roles
    assert (domain.key, domain.reference, corpus.schema.language) == ("名称", "订单号", "zh")


@pytest.mark.parametrize(
    "log",
    [
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.replace(",", ";"),
        "五月客服记录\n\n" + LOG.replace("\n", "\n,,,,\n"),
        LOG.replace("18:30", "１８：３０"),
        LOG.replace("\n1,", "\n,").replace("\n,", "\n1,", 1),
        LOG.replace("客户", "User")
        .replace("客服", "AGENT")
        .replace("会话ID,角色,内容", "Session ID,role,text"),
    ],
    ids=["bom", "semicolons", "title and empty rows", "full width", "id once", "english names"],
)
def test_ordinary_files_give_the_same_corpus(load, log):
    assert load(log).fingerprint("train") == load(LOG).fingerprint("train")


def test_gbk(load):
    assert load(LOG, "--encoding", "gbk", encoding="gbk").split("train") == load(LOG).split("train")
    with pytest.raises(UserError, match="--encoding gbk"):
        load(LOG, encoding="gbk")


def test_a_workbook_with_typed_cells(load, tmp_path):
    book, typed = openpyxl.Workbook(), {"1": 1, "18:30": dt.time(18, 30), "": None}
    for row in csv.reader(LOG.splitlines()):
        book.active.append([typed.get(cell, cell) for cell in row])
    book.save(tmp_path / "chats.xlsx")
    assert load(tmp_path / "chats.xlsx").split("train") == load(LOG).split("train")


def test_a_state_column_an_order_and_acts(load):
    corpus = load(
        "dialogue,turn,speaker,text,state,acts\n"
        "1,10,Mei,算了,区域=(clear),\n"
        "1,1,Mei,东城两位,区域=东城；人数=2,\n"
        "1,2,Bot 7,几点？,,request(时间)\n",
        *("--user", "Mei"),
    )
    assert states(corpus) == [{"区域": "东城", "人数": "2"}, {"人数": "2"}]
    assert corpus.split("train")[0].turns[0].acts == [("场馆", "request", "时间")]


def test_in_a_log_without_answers_each_row_is_a_turn(load):
    corpus = load("会话,角色,内容,区域\n1,客户,东城,东城\n1,客户,改西城,西城\n")
    assert states(corpus) == [{"区域": "东城"}, {"区域": "西城"}]


def test_a_count_that_pandas_wrote(load):
    assert states(load("会话,角色,内容,人数\n1,客户,3位,3.0\n1,客服,好,\n")) == [{"人数": "3"}]


def test_states_are_drafted_where_there_are_no_labels(load):
    corpus = load("会话,角色,内容\n1,客户,不要东城\n1,客服,好\n1,客户,西城吧\n")
    assert states(corpus) == [{}, {"区域": "西城"}]
    assert "nobody labelled them" in corpus.schema.description


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.replace("内容", "说了啥"), "--columns text=HEADER"),
        (LOG.replace("客户,你好", "小王,你好"), "row 3: is the speaker '小王'"),
        ("id,role,text\n1,user,a\n2,bot,b\n", "differs in every row"),
        ("id,role,text\n1,user,a\n1,bot,b\n", "no state was found"),
        ("id,role,text,state\n1,user,a,区域=东城\n1,user,b,东城\n", "row 3: cannot read the state"),
        ("id,role,text,split\n1,user,a,train\n1,bot,b,test\n", "row 3: the split is 'test'"),
    ],
)
def test_a_mistake_is_named(load, log, message):
    with pytest.raises(UserError, match=message):
        load(log)


def test_the_example_imports_cleanly_whatever_its_order(load, tmp_path):
    write_example(tmp_path / "example", 60)
    table = (tmp_path / "example" / "场馆.csv").read_text("utf-8")
    header, *rows = (tmp_path / "example" / "chats.csv").read_text("utf-8").splitlines()
    corpus = load("\n".join([header, *rows]), table=table)
    other = load("\n".join([header, *sorted(rows, key=lambda row: row.split(",")[0])]), table=table)
    ids = [[{dialogue.id for dialogue in c.stream(split)} for split in SPLITS] for c in (corpus, other)]
    assert ids[0] == ids[1] and list(map(len, ids[0])) == [48, 6, 6]
    assert not any(Inspection(corpus).errors.values())
    responses = "".join(turn.response for dialogue in corpus.stream("train") for turn in dialogue.turns)
    assert "运动中心" not in responses and not any(map(str.isdigit, responses))


PERSONAL = """会话ID,角色,内容,区域,联系人,手机
1,客户,找东城的，我叫欧阳明，电话13812345678,东城,欧阳明,13812345678
1,客服,王先生您好，云海馆的电话是010-66123456。欧阳明 138-1234-5678对吗？,,,
1,客户,对。2026-01-31 19:00到，预算10000-20000，邮箱ming.o@mail.test,,,
1,客服,证件110101199003071234已登记，会发到ming.o@mail.test,,,
"""


def test_customers_details_are_replaced_alike_in_text_and_labels(load):
    flags, table = ["--slots", "区域", "联系人", "手机"], TABLE.replace("55501", "66123456")
    corpus = load(PERSONAL, *flags, table=table)
    written = "".join(path.read_text("utf-8") for path in corpus.folder.glob("*.json*"))
    for detail in ("欧阳明", "12345678", "1234-5678", "王先生", "ming.o", "19900307"):
        assert detail not in written
    first, second = corpus.split("train")[0].turns
    name, phone = (first.state["场馆"][slot] for slot in ("联系人", "手机"))
    assert first.user == f"找东城的，我叫{name}，电话{phone}" and len(phone) == 11
    assert first.system.replace("-", "") == f"先生您好，云海馆的电话是01066123456。{name} {phone}对吗？"
    assert second.user.startswith("对。2026-01-31 19:00到，预算10000-20000，邮箱user")
    kept = load(PERSONAL, *flags, "--keep-personal-data", table=table)
    assert kept.split("train")[0].turns[0].state["场馆"]["手机"] == "13812345678"

import json
import re
import subprocess
import sys
import threading
import time

import pytest

from data_prep.check import Inspection
from data_prep.translate.__main__ import main
from data_prep.translate.glossary import read_glossary
from tod.corpus import Corpus
from tod.errors import UserError


@pytest.fixture
def flags(english, server, tmp_path):
    def build(*more, out="new/corpus"):
        engine = ["--endpoint", server.url, "--model", "m", "--workers", "1"]
        return [str(english.folder), "--to", "xx", "--out", str(tmp_path / out), *engine, *map(str, more)]

    return build


@pytest.fixture
def translate(flags, tmp_path):
    def run(*more, out="new/corpus"):
        main(flags(*more, out=out))
        return Corpus(tmp_path / out)

    return run


def test_a_value_is_the_same_in_utterance_state_goal_and_table(translate):
    corpus = translate()
    dialogue = corpus.split("train")[0]
    first, second = dialogue.turns
    assert first.user == "yaM I ksa rof doof ni eht ertnec?"
    assert first.state == {"renid": {"aera": "ertnec"}}
    assert first.system == "yrT nedlog kow. llaC 01223 350688."
    assert first.response == "yrT [renid_eman]. llaC [renid_enohp]."
    assert first.acts == [("renid", "mrofni", "enohp")]
    assert second.user == "kooB nedlog kow retfa 17:00 rof £12.50 raen CB2 1AB."
    assert (second.system, second.booked) == ("enoD, ti si 7GAWK763.", ["renid"])
    assert corpus.database.query("renid", dialogue.goal["renid"].constraints) == [
        {"eman": "nedlog kow", "aera": "ertnec", "enohp": "01223 350688"}
    ]
    assert corpus.split("test")[0].turns[0].state["renid"]["aera"] == corpus.schema.dontcare == "yna"
    assert not any(Inspection(corpus).errors.values())


def test_the_engine_sees_no_literal_and_nothing_twice(translate, server, tmp_path):
    corpus = translate()
    assert len(server.answered) == len(set(server.answered))
    assert not re.search(r"\d\d|\[|5pm|May I X", " ".join(server.answered))
    assert set(server.requests) == {"Bearer made-up-key"}
    assert not any(b"made-up-key" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    glossary = json.loads((corpus.folder / "glossary.json").read_text("utf-8"))
    glossary["values"]["centre"] = "Mitte"
    (tmp_path / "edited.json").write_text(json.dumps(glossary))
    server.requests.clear()
    again = translate("--glossary", tmp_path / "edited.json", out="new/again")
    turn = again.split("train")[0].turns[0]
    assert turn.user.endswith("Mitte?") and again.database.query("renid", {"aera": "Mitte"})
    assert (turn.state, server.requests) == ({"renid": {"aera": "Mitte"}}, [])


def test_a_term_is_not_what_a_model_runs_on_with(translate, server):
    replies = {"centre": "Mitte, sehr ruhig und sauber", "Centre.": "Mitte.", "north": "北部北部北部"}
    server.speak = lambda text: replies.get(text, text.upper())
    assert [row["AREA"] for row in translate().database.tables["DINER"]] == ["Mitte", "北部"]


def test_two_table_values_never_become_one(translate, tmp_path):
    (tmp_path / "terms.csv").write_text("source;target\ncentre;da\nnorth;da\n")
    rows = translate("--glossary", tmp_path / "terms.csv").database.tables["renid"]
    assert [row["aera"] for row in rows] == ["da", "north"]


@pytest.mark.parametrize(
    "fault",
    [429, 503, ("", "stop"), (None, "stop"), ('{"1": "cut of', "length"), ('{"1": "alone"}', "stop"), "slow"],
    ids=str,
)
def test_passing_faults_change_nothing(translate, server, fault):
    expected = translate(out="calm/corpus").fingerprint("train", "test")
    server.requests.clear()
    server.fault = lambda number: None if number > 1 else time.sleep(2) if fault == "slow" else fault
    assert translate("--timeout", 0.5 if fault == "slow" else 60).fingerprint("train", "test") == expected


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (401, "refused the key"),
        (429, "Lower --workers"),
        (404, "Check --endpoint"),
        (("", "stop"), "no usable translation"),
        (("half a sent", "length"), "no usable translation"),
    ],
)
def test_a_lasting_fault_stops_with_nothing_written(translate, server, tmp_path, fault, message):
    server.fault = lambda number: fault
    with pytest.raises(UserError, match=message) as raised:
        translate("--retries", 1)
    assert "made-up-key" not in str(raised.value)
    assert not (tmp_path / "new" / "corpus").exists()


def test_an_engine_that_only_copies_is_refused(translate, server):
    server.speak = lambda text: text
    with pytest.raises(UserError, match="no usable translation of 6 of 6 sentences"):
        translate()


def test_an_engine_that_drops_codes_loses_no_value(translate, server):
    server.speak = lambda text: re.sub(r"(X|QZ)\d", "it", text).upper()
    second = translate().split("train")[0].turns[1]
    assert second.user == "BOOK GOLDEN WOK AFTER 17:00 FOR £12.50 NEAR CB2 1AB."


def test_a_killed_run_resumes_and_pays_for_nothing_twice(flags, translate, server):
    expected = translate(out="calm/corpus").fingerprint("train", "test")
    everything = sorted(server.answered)
    server.requests.clear()
    server.answered.clear()
    waiting, killed = threading.Event(), threading.Event()

    def hang(number):
        if number == 7:
            waiting.set()
            killed.wait()
            return 500

    server.fault = hang
    with subprocess.Popen([sys.executable, "-m", "data_prep.translate", *flags("--batch-size", 2)]) as first:
        reached = waiting.wait(120)
        first.kill()
    killed.set()
    assert reached and 0 < len(server.answered) < len(everything)
    assert translate().fingerprint("train", "test") == expected
    assert sorted(server.answered) == everything


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--endpoint", ""], "expected an address"),
        (["--endpoint", "http://127.0.0.1:port/v1"], "expected an address"),
        (["--endpoint", "http://me:secret@127.0.0.1/v1"], "no password"),
        (["--to", "en"], "already en"),
        (["--to", "Chinese"], "language code"),
        (["--batch-size", "0"], "above 0"),
    ],
)
def test_bad_flags_send_nothing(translate, server, more, message):
    with pytest.raises(UserError, match=message):
        translate(*more)
    assert not server.requests


def test_convlab_glossary(real_data):
    glossary = read_glossary(real_data / "multiwoz-zh-1500" / "multiwoz_zh" / "vocab_dict.json")
    assert glossary.domains["restaurant"] == "餐厅"
    assert glossary.value("train", "departure", "Cambridge") == "剑桥"

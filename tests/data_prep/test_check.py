import json
import shutil

import pytest

from data_prep.check import main
from tod.errors import UserError


@pytest.fixture
def corpus(demo, tmp_path):
    return shutil.copytree(demo.folder, tmp_path / "corpus")


def add(corpus, *lines):
    with (corpus / "val.jsonl").open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def dialogue(name, **turn):
    return json.dumps({"id": name, "turns": [{"user": name, "state": [], **turn}]})


def test_a_sound_corpus_gets_its_statistics(demo, capsys):
    main([str(demo.folder)])
    lines = capsys.readouterr().out.splitlines()
    assert (lines[1].split(), lines[-1]) == (["dialogues", "200", "20", "20"], "No errors.")


def test_every_error_has_its_file_line_and_field(corpus, capsys):
    add(
        corpus,
        "{oops",
        dialogue("a", state=[["餐厅", "菜式", "川菜"]]),
        dialogue("b", response="[餐厅_传真]"),
        dialogue("c", acts=[["餐厅", "询问"]]),
        (corpus / "train.jsonl").read_text("utf-8").splitlines()[2],
    )
    with pytest.raises(UserError, match="4 more errors"):
        main([str(corpus)])
    printed = capsys.readouterr().out
    for place in (
        "line 21, column 2: not valid JSON",
        "line 22, turns[0].state: schema.json does not track '餐厅 菜式'; did you mean '餐厅 菜系'?",
        "line 23, turns[0].response: [餐厅_传真] is no slot",
        "line 24, turns[0].acts[0]: expected [domain, intent, slot]",
        f"line 25: 'generated-00042' repeats {corpus / 'train.jsonl'}, line 3",
    ):
        assert f"val.jsonl, {place}" in printed


def test_a_state_that_matches_no_row_is_a_warning(corpus, capsys):
    add(corpus, dialogue("a", state=[["餐厅", "菜系", "法餐"], ["餐厅", "区域", "东城"]]))
    main([str(corpus)])
    found = f"no row has the value (1)\n  {corpus / 'val.jsonl'}, line 21, turns[0].state: 餐厅.菜系=法餐\n"
    assert found in capsys.readouterr().out

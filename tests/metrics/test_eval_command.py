import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tod.errors import UserError
from tod.eval import main


@pytest.fixture
def evaluate(cafe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def evaluate(flags, **files):
        for name, content in files.items():
            Path(f"{name}.json").write_text(json.dumps(content))
        main([*flags.split(), "--data", str(cafe.folder), "--json", "out.json"])
        return json.loads(Path("out.json").read_text())

    return evaluate


def test_scoring_a_file_imports_no_torch_and_a_gap_exits_with_2(cafe, perfect, tmp_path):
    def score():
        (tmp_path / "p.json").write_text(json.dumps(perfect))
        flags = ["--predictions", tmp_path / "p.json", "--data", cafe.folder]
        command = [sys.executable, "-X", "importtime", "-m", "tod.eval", *flags]
        return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])

    done = score()
    assert "Signature: corpus:" in done.stdout
    assert "| tod.metrics" in done.stderr and " torch" not in done.stderr
    del perfect["D3"]
    refused = score()
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "missing: D3" in refused.stderr and "Traceback" not in refused.stderr


def test_gold_has_the_keys_that_stay(evaluate):
    result = evaluate("--gold")
    keys = ("jga", "bleu", "inform", "success", "combined", "n_dialogues", "n_turns")
    assert [result[key] for key in keys] == pytest.approx([100, 100, 100, 100, 200, 4, 12])
    assert "|split:test|" in result["signature"]


def test_easier_conditions_show_in_the_table(evaluate, perfect, capsys):
    evaluate("--predictions p.json --partial --oracle-states", p={"D0": perfect["D0"]})
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Oracles", "states"] in rows
    assert ["Dialogues,", "turns", "PARTIAL", "1,", "3"] in rows


def test_seeds_are_one_system(evaluate, perfect, capsys):
    worse = perfect | {"D0": [{"response": "", "state": {}}] * 3}
    result = evaluate("--predictions a.json --seeds b1.json b2.json", a=perfect, b1=perfect, b2=worse)
    assert [run["inform"] for run in result["results"]] == [100, 100, 75]
    assert result["systems"][1]["inform"] == pytest.approx({"mean": 87.5, "sd": 25 / 2**0.5})
    assert result["comparisons"][0]["differences"]["inform"]["difference"] == -12.5
    assert "87.50 ± 17.68" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "nothing to score"),
        ("--predictions out.json", "an input"),
        ("--seeds a.json ./a.json", "twice"),
        ("--gold --beams 5", "only to a checkpoint"),
        ("--gold --save-predictions p.json", "exactly one checkpoint"),
        ("--gold --limit 0", "1 or more"),
    ],
)
def test_mistaken_flags_are_refused(evaluate, flags, message):
    with pytest.raises(UserError, match=message):
        evaluate(flags)


def test_the_report_lists_failures_and_keeps_text_as_text(evaluate, perfect):
    markup = '"><img src=x onerror=alert(1)></script>{{ 7 * 7 }}'
    perfect["D2"][1] = {"response": markup, "state": {markup: {markup: markup}}}
    evaluate("--predictions p.json --html report.html", p=perfect)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("report.html").read_text("utf-8"))
    assert [found["data-faults"] for tag, found in tags if tag == "details"] == ["Inform Success State"]
    assert not [tag for tag, found in tags if found.keys() & {"src", "href", "onerror"}]
    assert f" {markup}" in texts
    assert " 餐厅: never said [餐厅_名称]" in texts

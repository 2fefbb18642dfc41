import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tod.corpus import write_corpus
from tod.decoding.turns import TurnDecoder
from tod.errors import UserError
from tod.eval import main

FLAGS = ["run", "--data", "corpus", "--batch_size", "4", "--json", "out.json"]


@pytest.fixture(autouse=True)
def workplace(trained, tmp_path, monkeypatch):
    """A copy of the run, and a corpus whose twelve test dialogues fall into three groups."""
    run, corpus = trained
    shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoint-*"))
    splits = {"test": [replace(dialogue, turns=dialogue.turns[:2]) for dialogue in corpus.split("test")[:12]]}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_corpus(tmp_path / "corpus", corpus.schema, splits, corpus.database.tables)


@pytest.fixture
def decoded(monkeypatch):
    """Lists the groups that were decoded. While its first entry is "interrupt", the third group fails."""
    groups, decode = [], TurnDecoder.decode_dialogues

    def counted(self, dialogues, **how):
        if groups[:1] == ["interrupt"] and len(groups) == 3:
            raise KeyboardInterrupt
        groups.append(dialogues)
        return decode(self, dialogues, **how)

    monkeypatch.setattr(TurnDecoder, "decode_dialogues", counted)
    return groups


def outputs():
    return json.loads(Path("out.json").read_text("utf-8")), Path("run/predictions-test.json").read_bytes()


def evaluate(*flags):
    main([*FLAGS, *flags])
    return outputs()


def interrupt(decoded):
    decoded[:] = ["interrupt"]
    with pytest.raises(KeyboardInterrupt):
        main(FLAGS)
    decoded.clear()


def test_the_written_predictions_score_as_the_checkpoint_did():
    scores, _ = evaluate()
    assert scores["jga"] > 0 and "|oracles:none|decoding:beam3" in scores["signature"]
    main(["--predictions", "run/predictions-test.json", *FLAGS[1:3], *FLAGS[-2:]])
    assert outputs()[0] | {"name": "run"} == scores


def test_an_easier_evaluation_is_marked_and_leaves_the_full_one_alone():
    scores, predictions = evaluate()
    easier, left = evaluate("--oracle-states", "--limit", "2")
    assert (json.loads(Path("run/scores-test.json").read_text("utf-8")), left) == (scores, predictions)
    assert (easier["jga"], easier["n_dialogues"]) == (None, 2)
    main(["run/predictions-test-oracle-states-first-2.json", "--partial", *FLAGS[1:3], *FLAGS[-2:]])
    assert "|oracles:states|" in easier["signature"] == outputs()[0]["signature"]


def test_another_evaluation_keeps_the_earlier_results():
    scores, predictions = evaluate()
    evaluate()
    assert not list(Path("run").glob("*earlier*"))
    evaluate("--decoding", "greedy")
    kept = [path.read_bytes() for path in sorted(Path("run").glob("*-test-earlier-*.json"))]
    assert (kept[0], json.loads(kept[1]), len(kept)) == (predictions, scores, 2)


def test_gold_states_and_acts_are_not_read(workplace):
    _, predictions = evaluate()
    blanked = [
        replace(dialogue, turns=[replace(turn, state={}, acts=[], booked=[]) for turn in dialogue.turns])
        for dialogue in workplace.split("test")
    ]
    write_corpus("blanked", workplace.schema, {"test": blanked}, workplace.database.tables)
    assert evaluate("--data", "blanked")[1] == predictions


def test_an_interrupted_evaluation_resumes(decoded):
    interrupt(decoded)
    assert not Path("run/predictions-test.json").exists()
    resumed = evaluate()
    assert len(decoded) == 1
    assert not list(Path("cache").rglob("*.json"))
    assert evaluate() == resumed


def test_other_settings_or_weights_start_afresh(decoded):
    interrupt(decoded)
    evaluate("--decoding", "greedy")
    assert len(decoded) == 3
    os.utime("run/model.safetensors", (1, 1))
    evaluate()
    assert len(decoded) == 6


def test_two_processes_give_the_result_of_one():
    launch = "--multi_gpu --num_processes 2 --gpu_ids all --main_process_ip 127.0.0.1 --main_process_port 0"
    on_cpu = {
        "ACCELERATE_USE_CPU": "true",
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch.split(), "-m", "tod.eval", *FLAGS]
    done = subprocess.run(command, env=os.environ | on_cpu, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "on 2 processes" in done.stderr
    assert done.stdout.count("Signature:") == 1
    sharded = outputs()
    assert evaluate() == sharded


def test_a_corpus_that_does_not_fit_is_refused(cafe):
    with pytest.raises(UserError, match="does not fit the checkpoint"):
        evaluate("--data", str(cafe.folder))

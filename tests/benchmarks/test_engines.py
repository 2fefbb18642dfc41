"""The benchmarks compare like with like."""

import argparse

import torch
from transformers import AutoModelForCausalLM

from benchmarks import claims
from benchmarks.engines import textbook
from benchmarks.workload import prepare
from tod.files import read_json
from tod.model.checkpoint import Checkpoint
from tod.training.losses import nll
from tod.training.packing import Packed


def test_the_textbook_loop_has_our_loss(demo, tmp_path):
    chosen = {"model": "scratch:tiny", "dialogues": 2, "join": 1, "seed": 0, "repeats": 1}
    work = prepare(argparse.Namespace(data=str(demo.folder), **chosen), tmp_path)
    packed = Packed(work.trees, torch.device("cpu"))
    ours = nll(packed.logits(Checkpoint.load(tmp_path, "cpu").model), packed.labels, packed.weights)
    stock = AutoModelForCausalLM.from_pretrained(tmp_path)
    # The marker that opens the acts is given to our model, and is one more target in the textbook's.
    turns = work.examples
    targets = sum(len(turn.state) + len(turn.reply) for turn in turns)
    assert targets == len(packed.labels) + len(turns)
    theirs = textbook.supervised_loss(stock, turns, twice=False)
    torch.testing.assert_close(ours / len(packed.labels), theirs, rtol=0.01, atol=0)


def test_the_claims_resume_without_training_again(demo, tmp_path, monkeypatch):
    rows = [claims.Row(name, flags) for name, flags in claims.OBJECTIVES.items() if name != "RLTOD"]
    monkeypatch.setattr(claims, "claims", lambda _: [claims.Claim("Objective", "val", rows)])
    flags = "--model scratch:tiny --layers 1 --max_steps 1 --response_share 0 --eval_strategy no"
    command = ["--data", str(demo.folder), "--out", str(tmp_path), *flags.split(), "--state_format", "update"]
    claims.main(command)
    first, written = (
        read_json(tmp_path / "claims.json"),
        {p: p.stat().st_mtime_ns for p in tmp_path.glob("*/*")},
    )
    claims.main(command)
    assert read_json(tmp_path / "claims.json") == first
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    assert [row["name"] for row in first["claims"]["Objective"]] == ["SimpleTOD", "RDropTOD"]
    assert (tmp_path / "claims.png").stat().st_size > 1000

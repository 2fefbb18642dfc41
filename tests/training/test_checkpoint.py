"""Stored formats stay readable, and are only ever read."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

from tests.training.runs import during, forked, read, weights
from tod import eval as evaluate
from tod import hub
from tod.corpus import Corpus
from tod.errors import UserError
from tod.model.checkpoint import Checkpoint
from tod.model.trees import grow_trees

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.fixture
def stored(tmp_path):
    """Weights are never committed, so seeded random ones stand in for them."""
    folder = shutil.copytree(V1 / "checkpoint", tmp_path / "checkpoint")
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).save_pretrained(tmp_path / "random")
    shutil.copy(tmp_path / "random/model.safetensors", folder)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(read(path) | changes))


def test_version_1_opens(stored, tmp_path):
    corpus, checkpoint = Corpus(V1 / "corpus"), Checkpoint.load(stored, "cpu")
    checkpoint.require_fit(corpus)
    [dialogue] = corpus.split("test")
    # A model of this version has learnt exactly these tokens.
    [tree, *_] = grow_trees(checkpoint.codec, dialogue)
    text = checkpoint.codec.tokenizer.decode(tree.trunk[: tree.branches[0].prefix] + tree.branches[0].ids)
    assert text == (
        "[CLS]<|context|><|previous|><|user|>请推荐一家餐厅，北城附近，要素食。<|endofcontext|>"
        "<|belief|><餐厅><菜系>素食,<餐厅><区域>北城<|endofbelief|><|db|>-?"
        "<|action|><餐厅><推荐><名称><|endofaction|>"
        "<|response|>推荐[餐厅_名称]，在[餐厅_区域]，做[餐厅_菜系]。<|endofresponse|>[SEP]"
    )
    evaluate.main([str(stored), "--data", str(corpus.folder), "--decoding", "greedy"])
    assert read(stored / "scores-test.json")["n_turns"] == len(dialogue.turns)
    hub.main(["export", str(stored), str(tmp_path / "exported")])
    assert Checkpoint.load(tmp_path / "exported").codec.layout == checkpoint.codec.layout


def test_a_newer_version_is_refused(stored):
    edit(stored / "tod_format.json", format_version=99)
    with pytest.raises(UserError, match="upgrade todtune"):
        Checkpoint.load(stored)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tod_format.json", "tokenizer.json"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 200)], ids=["absent", "cut"])
def test_a_damaged_checkpoint_is_named(stored, name, damage):
    damage(stored / name)
    with pytest.raises(UserError, match=str(stored)):
        Checkpoint.load(stored)


def test_missing_weights_are_not_made_up(stored):
    kept = {name: tensor.clone() for name, tensor in weights(stored).items() if "ln_f" not in name}
    save_file(kept, stored / "model.safetensors")
    with pytest.raises(UserError, match=r"its weights lack transformer\.ln_f"):
        Checkpoint.load(stored)


class Trace:
    """Leaves a folder behind if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_code_of_a_checkpoint_runs(stored, tmp_path):
    trace = tmp_path / "ran"
    (stored / "custom.py").write_text(f"import os\nos.mkdir({str(trace)!r})\n")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    edit(stored / "config.json", auto_map=classes, attn_implementation="custom")
    edit(stored / "tokenizer_config.json", auto_map={"AutoTokenizer": ["custom.Tokenizer", None]})
    assert type(Checkpoint.load(stored).model).__name__ == "GPT2LMHeadModel"
    (stored / "model.safetensors").unlink()
    torch.save(Trace(trace), stored / "pytorch_model.bin")
    with pytest.raises(UserError):
        Checkpoint.load(stored)
    assert forked(["--data", V1 / "corpus", "--model", stored, "--output_dir", tmp_path / "run"]).status == 2
    assert not trace.exists()


def test_no_code_of_an_optimiser_state_runs(tmp_path):
    flags = "--model scratch:tiny --layers 1 --max_steps 2 --save_steps 1 --eval_strategy no"
    words = [*flags.split(), "--data", V1 / "corpus", "--output_dir", tmp_path]
    forked(words, during("compute_loss", 1, lambda _: sys.exit()))
    torch.save(Trace(tmp_path / "ran"), tmp_path / "checkpoint-1/optimizer.pt")
    assert forked(words).status == 2
    assert not (tmp_path / "ran").exists()

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from transformers import TrainerCallback
from transformers.integrations import integration_utils

from tests.training.runs import assert_same_weights, during, finish, forked, logged, read
from tod import eval as evaluate
from tod import train
from tod.errors import UserError
from tod.training import pace, trainer
from tod.training.flags import UNSUPPORTED

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tiny(small, tmp_path):
    flags = "--model scratch:tiny --layers 1 --max_steps 2 --tokens_per_batch 400 --use_cpu"
    return [*flags.split(), "--data", str(small), "--output_dir", str(tmp_path / "run")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--learning_rat 1", "did you mean '--learning_rate'"),
        ("--zzzzzzzz", "not a flag; see --help"),
        ("--max_steps many", "invalid int value"),
        ("--max_steps 0", "must be above 0"),
        ("--learning_rate nan", "must be above 0"),
        ("--weight_decay -1", "weight_decay"),
        ("--adam_beta1 2", "Invalid beta"),
        ("--gradient_accumulation_steps 0", "must be above 0"),
        ("--deepspeed zero.json", "not supported: save memory with --lora"),
        ("--lr_scheduler_type reduce_lr_on_plateau", "validation is by JGA"),
        ("--report_to nowhere", "nowhere is not supported"),
        ("--hub_model_id me/bot", "only with --push_to_hub"),
        ("--objective rdrop --dropout 0", "R-Drop needs dropout"),
        ("--data absent", "absent is not a corpus"),
        ("--minutes 0.0001", "leaves no time to train"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tiny, tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        train.main([*tiny, *flags.split()])
    assert not list(tmp_path.glob("run/*"))


def test_a_mistyped_flag_needs_no_torch():
    script = "import sys; sys.modules['torch'] = None; from tod.train import recipe; recipe()"
    ended = subprocess.run([sys.executable, "-c", script, "--sead", "1"], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (2, "error: --sead is not a flag; did you mean '--seed'?\n")


def test_the_manual_names_every_unsupported_flag():
    assert UNSUPPORTED.keys() <= set(re.findall(r"`--(\w+)`", (ROOT / "docs/runs.md").read_text("utf-8")))


def test_without_flags_a_failed_download_names_the_offline_way(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TODTUNE_MULTIWOZ_URL", (tmp_path / "no-mirror").as_uri())
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(sys, "argv", ["simpletod.py"])
    monkeypatch.setattr(train, "run", lambda command: command())
    with pytest.raises(UserError, match=r"offline.*data_prep.multiwoz --source"):
        runpy.run_path(str(ROOT / "recipes/simpletod.py"), run_name="__main__")
    shutil.copytree(small, tmp_path / "todtune/multiwoz-zh")
    with pytest.raises(UserError, match=r"offline.*hf download ckiplab/gpt2-base-chinese"):
        runpy.run_path(str(ROOT / "recipes/simpletod.py"), run_name="__main__")
    assert not Path("runs").exists()


def test_a_recipe_on_the_shape_of_the_traditional_gpt2(small, backbones, tmp_path, monkeypatch, capsys):
    reported = []

    class Tracker(TrainerCallback):
        def on_log(self, *_, logs, **__):
            reported.extend(logs)

    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "tensorboard", Tracker)
    flags = f"--data {small} --model {backbones['gpt2']} --script traditional --output_dir {tmp_path}"
    monkeypatch.setattr(sys, "argv", ["-", *flags.split(), "--max_steps=2", "--report_to", "tensorboard"])
    monkeypatch.setattr(train, "run", lambda command: command())
    runpy.run_path(str(ROOT / "recipes/rdrop.py"), run_name="__main__")
    assert "turns_per_second" in capsys.readouterr().out
    assert {"loss", "ce", "kl", "eval_jga"} <= set(reported)
    origin = read(tmp_path / "tod_format.json")["origin"]
    assert (origin["script"], origin["settings"]["beta"]) == ("traditional", 2)
    assert read(tmp_path / "config.json")["resid_pdrop"] == 0.3
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "config.json").stat().st_mode

    other = shutil.copytree(small, tmp_path / "other")
    schema = read(other / "schema.json")
    schema["domains"]["酒店"]["slots"]["早餐"] = {}
    (other / "schema.json").write_text(json.dumps(schema))
    with pytest.raises(UserError, match="does not fit the checkpoint: the checkpoint never learnt 酒店 早餐"):
        evaluate.main([str(tmp_path), "--data", str(other)])


@pytest.mark.parametrize("flags", [[], ["--lora"]])
def test_the_best_validation_jga_wins_over_the_lowest_loss(tuning, tmp_path, flags):
    def scripted_scores():
        scores = iter([10.0, 30.0, 20.0, 5.0])
        trainer.joint_goal_accuracy = lambda *_: next(scores)

    words = [*tuning, *flags, "--eval_steps", 1, "--lr_scheduler_type", "constant", "--warmup_steps", 0]
    finish([*words, "--max_steps", 4, "--output_dir", tmp_path / "long"], scripted_scores)
    finish([*words, "--max_steps", 2, "--output_dir", tmp_path / "short"], scripted_scores)
    results = read(tmp_path / "long/train_results.json")
    assert (results["best_step"], results["best_val_jga"]) == (2, 30)
    assert sorted(path.name for path in tmp_path.glob("long/checkpoint-*")) == [
        "checkpoint-2",
        "checkpoint-4",
    ]
    assert_same_weights(tmp_path / "long", tmp_path / "short")


def test_activation_checkpointing_changes_no_weight(tuning, tmp_path):
    words = [*tuning, "--objective", "rl", "--max_steps", 3, "--eval_strategy", "no", "--output_dir"]
    finish([*words, tmp_path / "plain"])
    finish([*words, tmp_path / "lean", "--activation_checkpointing"])
    assert_same_weights(tmp_path / "lean", tmp_path / "plain", 1e-6)


def test_a_time_limit_shortens_the_schedule_once_and_for_all(tuning, tmp_path):
    def slow_machine():
        measure = pace._step_seconds
        pace._step_seconds = lambda trainer: 0 * measure(trainer) + 15_000
        during("compute_loss", 2, lambda _: sys.exit(9))()

    words = [*tuning, "--eval_strategy", "no", "--save_steps", 2, "--logging_steps", 1, "--output_dir"]
    limited = [*words, tmp_path / "limited", "--minutes", 1000]  # nine tenths of it hold three such steps
    assert forked(limited, slow_machine).status == 9
    finish(limited)
    finish([*words, tmp_path / "counted", "--max_steps", 3])
    assert read(tmp_path / "limited/train_results.json")["steps"] == 3
    assert logged(tmp_path / "limited", "learning_rate") == logged(tmp_path / "counted", "learning_rate")
    assert_same_weights(tmp_path / "limited", tmp_path / "counted")


def test_a_resumed_run_keeps_its_precision(tiny, tmp_path):
    words = [*tiny, "--save_steps", 1, "--eval_strategy", "no"]
    assert forked([*words, "--bf16"], during("compute_loss", 1, lambda _: sys.exit(9))).status == 9
    assert "bf16 was True, is False" in forked([*words, "--bf16", "false"]).log
    finish(words)
    assert read(tmp_path / "run/tod_format.json")["origin"]["trainer_options"]["bf16"]

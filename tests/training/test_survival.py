import itertools
import os
import resource
import shutil
import signal
import sys

import pytest
from filelock import FileLock

from tests.training.runs import assert_same_weights, during, finish, forked, logged, read, weights
from tod.training import callbacks, run_folder

VARIANTS = {
    "ce": ["--objective", "ce", "--gradient_accumulation_steps", 2],
    "rdrop": ["--objective", "rdrop"],
    "rl": ["--objective", "rl"],
    "lora": ["--lora"],
}
STEPS = 7


@pytest.fixture(scope="module")
def command(tuning):
    schedule = ["--max_steps", STEPS, "--save_steps", 2, "--eval_steps", 4, "--logging_steps", 1]
    return lambda run, variant="ce": [*tuning, *schedule, *VARIANTS[variant], "--output_dir", run]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    root = tmp_path_factory.mktemp("unbroken")

    def run(variant="ce"):
        if not (root / variant).exists():
            finish(command(root / variant, variant))
        return root / variant

    return run


def assert_same_run(run, other):
    assert_same_weights(run, other)
    last = f"checkpoint-{STEPS}/optimizer.pt"  # the best weights may be earlier ones
    assert (run / last).read_bytes() == (other / last).read_bytes()
    for key in ("loss", "eval_jga"):
        assert logged(run, key) == logged(other, key)
    for key in ("train_loss", "best_step", "best_val_jga", "epoch"):
        assert read(run / "train_results.json")[key] == read(other / "train_results.json")[key]
    assert listing(run) == listing(other)


def test_a_slow_run_is_saved_by_the_clock(command, tmp_path):
    def before():
        callbacks.UNSAVED_SECONDS = 0
        during("training_step", 1, send(signal.SIGKILL))()

    assert forked(command(tmp_path / "run"), before).status == -signal.SIGKILL
    assert [path.name for path in run_folder.whole_checkpoints(tmp_path / "run")] == ["checkpoint-1"]


def listing(run):
    return {path.relative_to(run) for path in run.rglob("*")}


def send(number):
    return lambda *_: os.kill(os.getpid(), number)


def kill_at(event, name, times=1):
    """Kill -9 as the process is about to open, rename or remove a file of this name."""

    def before():
        seen = itertools.count(1)

        def watch(happening, arguments):
            if happening == event and name in str(arguments[:2]) and next(seen) == times:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)

    return before


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(command, unbroken, tmp_path, variant):
    kills = [
        kill_at("open", "checkpoint-4/complete"),  # all but the seal is written
        during("evaluate", 4, send(signal.SIGKILL)),
        kill_at("os.rename", "train_results.json"),  # after the last step, inside an epoch
    ]
    if variant == "ce":
        kills.insert(0, kill_at("open", "checkpoint-2/tokenizer_config.json"))  # nothing is whole yet
        kills.insert(3, kill_at("os.rmdir", "checkpoint-6"))  # an old checkpoint is half removed
    for kill in kills:
        ended = forked(command(tmp_path, variant), kill)
        assert ended.status == -signal.SIGKILL, ended.log
    assert "Resuming" in finish(command(tmp_path, variant))
    assert_same_run(tmp_path, unbroken(variant))
    assert read(tmp_path / "train_results.json")["epoch"] > 1
    if variant == "rl":
        assert any(logged(tmp_path, "rl").values())


def test_signals_save_first_and_do_not_wait_for_a_validation(command, unbroken, tmp_path):
    for number, step in ((signal.SIGINT, 1), (signal.SIGTERM, 3)):
        ended = forked(command(tmp_path), during("_get_grad_norm", step - 1, send(number)))
        assert (ended.status, "Traceback" in ended.log) == (128 + number, False)
        assert run_folder.whole_checkpoints(tmp_path) == [tmp_path / f"checkpoint-{step}"]

    def signal_while_decoding(trainer):
        trainer.model.register_forward_pre_hook(send(signal.SIGTERM))

    assert forked(command(tmp_path), during("evaluate", 4, signal_while_decoding)).status == 143
    assert logged(tmp_path / "checkpoint-4", "eval_jga") == {}
    finish(command(tmp_path))
    assert_same_run(tmp_path, unbroken())


def test_a_full_disk_keeps_the_last_checkpoint(command, unbroken, tmp_path):
    size = (unbroken() / "model.safetensors").stat().st_size
    for room in (size // 2, size * 3 // 2):  # too little for the weights, then for the optimiser

        def fill(_, room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        ended = forked(command(tmp_path), during("compute_loss", 2, fill))
        assert (ended.status, "Traceback" in ended.log) == (2, False), ended.log
        assert "make room" in ended.log
        assert list(tmp_path.glob("checkpoint-*")) == [tmp_path / "checkpoint-2"]
    finish(command(tmp_path))
    assert_same_run(tmp_path, unbroken())


@pytest.mark.parametrize(
    ("variant", "method", "step"),
    [("ce", "compute_loss", 2), ("rl", "compute_loss", 2), ("ce", "_get_grad_norm", 3)],
)
def test_non_finite_numbers_are_never_saved(command, tmp_path, variant, method, step):
    def spoil(trainer):
        trainer.model.transformer.ln_f.weight.data[0] = float("nan")

    ended = forked(command(tmp_path, variant), during(method, step, spoil))
    assert (ended.status, "Traceback" in ended.log) == (2, False), ended.log
    assert f"not finite at step {step + 1}. {tmp_path / 'checkpoint-2'} is whole" in ended.log
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "checkpoint-2").values())


def test_a_finished_run_is_left_alone_and_another_is_refused(command, unbroken, small, tmp_path):
    run = unbroken()
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    moved = shutil.copytree(small, tmp_path / "moved")
    assert "already finished" in finish([*command(run), "--data", moved])
    lines = (moved / "train.jsonl").read_text("utf-8").splitlines(keepends=True)
    (moved / "train.jsonl").write_text("".join(lines[1:]), "utf-8")
    for flag, value in (("data", moved), ("learning_rate", 0.5), ("objective", "rdrop"), ("model", run)):
        ended = forked([*command(run), f"--{flag}", value])
        assert (ended.status, f"({flag} was" in ended.log) == (2, True), ended.log
    assert {path: path.stat().st_mtime_ns for path in run.rglob("*")} == before


def test_a_folder_in_other_use_is_refused(command, tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "another process" in forked(command(tmp_path)).log
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other files" in forked(command(tmp_path)).log


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "scheduler.pt", "trainer_state.json"])
def test_a_checkpoint_damaged_later_is_not_resumed_from(command, unbroken, tmp_path, name):
    run = shutil.copytree(unbroken(), tmp_path / "run")
    (run / "train_results.json").unlink()
    os.truncate(run / f"checkpoint-{STEPS}" / name, 0 if name == "scheduler.pt" else 100)
    ended = forked(command(run))
    assert (ended.status, "Traceback" in ended.log) == (2, False), ended.log
    assert f"checkpoint-{STEPS}" in ended.log.splitlines()[-1]

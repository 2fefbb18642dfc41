import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.training.runs import Fork, assert_same_weights, during, finish, logged, read

ROOT = Path(__file__).parents[2]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""}
# Plain SGD moves a weight by its gradient, where Adam would hide a wrong scale.
SCHEDULE = "--max_steps 4 --logging_steps 1 --eval_steps 3 --optim sgd --max_grad_norm 0 --learning_rate 0.02"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def two_processes(words, second_before=None):
    shared = LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}

    def start(rank, before=None):
        def prepare():
            os.environ.update(shared, RANK=rank, LOCAL_RANK=rank, LOCAL_WORLD_SIZE="2")
            if before:
                before()

        return Fork(words, prepare)

    return [fork.wait() for fork in (start("0"), start("1", second_before))]


def assert_same_update(two, one):
    assert read(two / "train_results.json")["world_size"] == 2
    assert_same_weights(two, one, 2e-6)
    for key in ("loss", "grad_norm", "ce", "kl", "reward", "zero_advantage", "eval_jga"):
        assert logged(two, key) == pytest.approx(logged(one, key), rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "accumulation"),
    [
        ("--objective rdrop", 2),
        ("--objective rl --lora", 1),
        ("--state_format full --tokens_per_batch 4000", 3),  # five trees in six batches: one is empty
    ],
)
def test_two_processes_make_the_update_of_one(tuning, tmp_path, flags, accumulation):
    words = [*tuning, *SCHEDULE.split(), *flags.split(), "--gradient_accumulation_steps"]
    finish([*words, 2 * accumulation, "--output_dir", tmp_path / "one"])
    ended = two_processes([*words, accumulation, "--output_dir", tmp_path / "two"])
    assert [status for status, _ in ended] == [0, 0], ended
    assert_same_update(tmp_path / "two", tmp_path / "one")


def test_a_signal_to_one_process_stops_both_and_one_alone_resumes(tuning, tmp_path):
    words = [*tuning, *SCHEDULE.split(), "--output_dir"]
    stop = during("compute_loss", 1, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    assert [status for status, _ in two_processes([*words, tmp_path / "two"], stop)] == [143, 143]
    assert "checkpoint-2" in finish([*words, tmp_path / "two", "--gradient_accumulation_steps", 2])
    finish([*words, tmp_path / "one", "--gradient_accumulation_steps", 2])
    assert_same_weights(tmp_path / "two", tmp_path / "one", 2e-6)


def test_every_process_stops_for_a_refusal(tuning, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for status, log in two_processes([*tuning, "--output_dir", tmp_path]):
        assert (status, "holds other files" in log) == (2, True)


def test_the_rl_recipe_under_accelerate_launch(tuning, tmp_path):
    words = [*map(str, tuning), *SCHEDULE.split(), "--output_dir"]
    finish([*words, tmp_path / "one", "--objective", "rl", "--gradient_accumulation_steps", 2])
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", "accelerate_config.yaml"]
    launch += ["--multi_gpu", "--num_processes", "2", "--main_process_port", free_port()]
    ended = subprocess.run(
        [*launch, "recipes/rltod.py", *words, tmp_path / "two"],
        cwd=ROOT,
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("turns_per_second") == 1
    assert any(logged(tmp_path / "two", "rl").values())
    assert_same_update(tmp_path / "two", tmp_path / "one")

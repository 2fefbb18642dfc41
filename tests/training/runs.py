"""Short runs of the real command, in forks of this process: importing torch anew would take seconds each."""

import json
import multiprocessing
import os
import sys
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import matplotlib.figure  # noqa: F401
import pytest
import torch
from safetensors.torch import load_file

import tod.training.run  # noqa: F401
from data_prep.demo import generate
from tod import cli, train
from tod.training import callbacks
from tod.training.trainer import DialogueTrainer


class Ended(NamedTuple):
    status: int
    log: str


class Fork:
    """`before` runs in the child, ahead of the command."""

    def __init__(self, words, before=None):
        self._log = TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=(words, before))
        self._process.start()

    def _run(self, words, before):
        sys.stdout = sys.stderr = os.fdopen(self._log.fileno(), "w", 1, "utf-8")
        torch.set_num_threads(1)
        callbacks.draw_curves = lambda *_: None  # it takes longer than these runs
        if before:
            before()
        cli.run(lambda: train.main([*map(str, words), "--use_cpu"]))

    def wait(self):
        self._process.join(600)
        with suppress(ProcessLookupError):
            self._process.kill()
        with self._log as log:
            log.seek(0)
            return Ended(self._process.exitcode, log.read())


def forked(words, before=None):
    return Fork(words, before).wait()


def finish(words, before=None):
    ended = forked(words, before)
    assert ended.status == 0, ended.log
    return ended.log


def during(method, step, action):
    """A `before` that calls `action(trainer)` on entering one of the trainer's methods, `step` steps in."""

    def before():
        original = getattr(DialogueTrainer, method)

        def watched(trainer, *arguments, **options):
            if trainer.state.global_step == step:
                action(trainer)
            return original(trainer, *arguments, **options)

        setattr(DialogueTrainer, method, watched)

    return before


def weights(folder):
    return load_file(folder / "model.safetensors")


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=tolerance)


def read(path):
    return json.loads(path.read_text("utf-8"))


def logged(run, key):
    return {row["step"]: row[key] for row in read(run / "trainer_state.json")["log_history"] if key in row}


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Five dialogues to train on, and one each to validate and test on."""
    return generate(tmp_path_factory.mktemp("small") / "corpus", dialogues=7).folder


@pytest.fixture(scope="session")
def tuning(small, trained):
    """Flags that go on from a model good enough for RL to earn rewards, over more than one epoch."""
    layout = read(trained[0] / "tod_format.json")["sequence"]
    flags = [f"--{name}" for name in ("db_marker", "name_tokens") if layout[name]]
    flags += ["--state_format", layout["state_format"], "--data", small, "--model", trained[0]]
    rest = "--dropout 0.1 --warm_start 0 --partial_reward 0.5 --samples 3 --learning_rate 1e-3"
    return [*flags, *rest.split(), "--tokens_per_batch", 400]

"""When a run validates, saves and stops, and what it shows meanwhile."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import torch
from tqdm import tqdm
from transformers import TrainerCallback

from tod.training import run_folder
from tod.training.curves import draw_curves

logger = logging.getLogger(__name__)

UNSAVED_SECONDS = 600  # on a slow machine, --save_steps alone would put hours at stake


class Schedule(TrainerCallback):
    """Saves whatever is to be validated, saves before it stops for a signal, and keeps the run's totals."""

    def __init__(self) -> None:
        self.totals: dict[str, Any] = {"turns": 0, "step_seconds": 0, "seconds": 0, "validation_due": False}
        self._signal = 0
        self._is_saved = False

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        def note(number: int, _: object) -> None:
            if self._signal == number == signal.SIGINT:  # a second Ctrl-C does not wait
                raise KeyboardInterrupt
            self._signal = number
            if self._is_saved:
                _stop(number)

        caught = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        handlers = {number: signal.signal(number, note) for number in caught}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @contextmanager
    def stopping_at_once(self) -> Iterator[None]:
        """For work on weights that are saved already."""
        self._is_saved = True
        try:
            yield
        finally:
            self._is_saved = False

    def on_train_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        self.totals = state.stateful_callbacks.setdefault("Schedule", self.totals)  # saved with the state
        state.compute_steps(args, state.max_steps)  # a resumed run may log and save at other intervals
        self._clock = self._saved_at = time.perf_counter()

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._lap()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.totals["step_seconds"] += self._lap()
        if state.global_step >= state.max_steps:
            control.should_evaluate = args.eval_strategy != "no"
        is_overdue = self._clock - self._saved_at > UNSAVED_SECONDS and args.save_steps != state.max_steps
        if _agreed(args, self._signal or is_overdue) or control.should_evaluate or control.should_save:
            control.should_log = control.should_save = True

    def on_save(self, args: Any, *_: Any, **__: Any) -> None:
        self._saved_at = time.perf_counter()
        if number := _agreed(args, self._signal):
            _stop(number)

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self._lap()

    def _lap(self) -> float:
        earlier, self._clock = self._clock, time.perf_counter()
        self.totals["seconds"] += self._clock - earlier
        return self._clock - earlier


def _agreed(args: Any, number: int) -> int:
    """The greatest of the processes' numbers, so that all of them save or stop at the same step."""
    if args.world_size == 1:
        return number
    received = torch.tensor(int(number), device=args.device)
    torch.distributed.all_reduce(received, torch.distributed.ReduceOp.MAX)
    return int(received)


def _stop(signal_number: int) -> NoReturn:
    with tqdm.external_write_mode():
        logger.info("Stopped, with every step saved. The same command resumes the run.")
    raise SystemExit(128 + signal_number)


class Progress(TrainerCallback):
    """A bar in a terminal and log lines elsewhere, and the learning curves after each validation."""

    def on_train_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        # `accelerate launch` passes standard error on through a pipe.
        watched = (sys.stdout if "ACCELERATE_MIXED_PRECISION" in os.environ else sys.stderr).isatty()
        hidden = args.disable_tqdm or not state.is_world_process_zero or not watched
        self._bar = tqdm(
            total=state.max_steps, initial=state.global_step, desc="training", unit="step", disable=hidden
        )
        self._drawn_step = 0

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if not state.is_world_process_zero or "train_loss" in logs:
            return
        shown = {key: f"{logs[key]:.4g}" for key in logs if key not in ("learning_rate", "eval_runtime")}
        if "loss" in logs and not self._bar.disable:
            self._bar.set_postfix(shown)
        else:
            with tqdm.external_write_mode():
                figures = "  ".join(map(" ".join, shown.items()))
                logger.info("step %d/%d  %s", state.global_step, state.max_steps, figures)

    def on_evaluate(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if args.should_save and state.global_step > self._drawn_step:
            self._drawn_step = state.global_step
            with run_folder.saving(Path(args.output_dir)):
                draw_curves(state.log_history, Path(args.output_dir, "curves.png"))

    def on_train_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        self._bar.close()
        self.on_evaluate(args, state)

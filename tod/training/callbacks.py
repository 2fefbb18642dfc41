"""When a run validates, saves and stops, and what it shows meanwhile."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tqdm import tqdm
from transformers import TrainerCallback

from tod.training.curves import draw_curves

logger = logging.getLogger(__name__)


class Schedule(TrainerCallback):
    """Saves whatever was validated, saves before it stops for a signal, and times the steps alone."""

    def __init__(self) -> None:
        self.seconds = self._started = 0.0
        self._signal = self._agreed_signal = 0

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        def note(number: int, _: object) -> None:
            if self._signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number

        in_main = threading.current_thread() is threading.main_thread()
        handlers = {
            number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if in_main
        }
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._started = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.seconds += time.perf_counter() - self._started
        self._agreed_signal = self._signal
        if args.world_size > 1:
            received = torch.tensor(self._signal, device=args.device)
            torch.distributed.all_reduce(received, torch.distributed.ReduceOp.MAX)
            self._agreed_signal = int(received)
        if state.global_step >= state.max_steps:
            control.should_log, control.should_evaluate = True, args.eval_strategy != "no"
        if control.should_evaluate or self._agreed_signal:
            control.should_save = True

    def on_save(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if self._agreed_signal:
            logger.info(
                "Saved step %d in %s. The same command resumes the run.", state.global_step, args.output_dir
            )
            raise SystemExit(128 + self._agreed_signal)


class Progress(TrainerCallback):
    """A bar and log lines on standard error, and the learning curves after each validation."""

    def on_train_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        hidden = args.disable_tqdm or not state.is_world_process_zero or None
        self._bar = tqdm(
            total=state.max_steps, initial=state.global_step, desc="training", unit="step", disable=hidden
        )

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        shown = {
            key: f"{value:.4g}" for key, value in logs.items() if key not in ("learning_rate", "eval_runtime")
        }
        if not state.is_world_process_zero or "train_loss" in logs:
            return
        if "loss" in logs and not self._bar.disable:
            self._bar.set_postfix(shown)
        else:
            with tqdm.external_write_mode():
                logger.info(
                    "step %d/%d  %s",
                    state.global_step,
                    state.max_steps,
                    "  ".join(map(" ".join, shown.items())),
                )

    def on_save(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if args.should_save:
            draw_curves(state.log_history, f"{args.output_dir}/curves.png")

    def on_train_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        self._bar.close()
        self.on_save(args, state)

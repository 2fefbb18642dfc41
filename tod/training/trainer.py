"""The one Trainer subclass: trees in token batches, an objective's loss, and validation by JGA.

A step is saved before it is validated, so stopping a long validation loses no training.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from zipfile import is_zipfile

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from transformers import Trainer, TrainingArguments
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME, TRAINER_STATE_NAME
from transformers.trainer_callback import PrinterCallback, ProgressCallback

from tod.corpus import Database, Dialogue
from tod.decoding.evaluation import predict
from tod.decoding.options import DecodingOptions
from tod.decoding.turns import TurnDecoder
from tod.errors import UserError
from tod.files import read_json, staged
from tod.metrics.state import joint_goal_accuracy
from tod.model.backbone import loading
from tod.model.checkpoint import Checkpoint
from tod.training import run_folder
from tod.training.arguments import Settings
from tod.training.batching import Batch, Batches
from tod.training.callbacks import Progress, Schedule
from tod.training.objectives import Step

T = TypeVar("T")


def on_main_process(work: Callable[[], T]) -> T:
    """Do it once. Every process waits for it, and gets its result or its `UserError`."""
    outcome: object
    try:
        outcome = work() if PartialState().is_main_process else None
    except UserError as error:
        outcome = error
    shared = gather_object([outcome])[0]
    if isinstance(shared, UserError):
        raise shared
    return shared


class DialogueTrainer(Trainer):
    control: Any

    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: Settings,
        args: TrainingArguments,
        batches: Batches,
        validation: Sequence[Dialogue],
        database: Database,
    ) -> None:
        self.checkpoint, self.settings = checkpoint, settings
        self.batches, self.validation = batches, validation
        greedy = DecodingOptions(decoding="greedy", batch_size=args.per_device_eval_batch_size)
        self.decoder = TurnDecoder(checkpoint, database, greedy)
        self.objective = import_module(f"tod.training.objectives.{settings.objective}").loss
        self.folder, self.schedule = Path(args.output_dir), Schedule()
        self._kept_checkpoints, args.save_total_limit = args.save_total_limit, None  # removed by `seal` alone
        try:
            super().__init__(checkpoint.model, args, eval_dataset=validation, callbacks=[self.schedule])
            self.create_optimizer()
        except (ImportError, RuntimeError, ValueError) as error:  # an absent tracker, a wrong optimiser
            raise UserError(f"Trainer cannot start: {error}") from None
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.add_callback(Progress())
        self.loss_is_scaled_for_ga = True
        self._figures: dict[str, Any] = defaultdict(float)
        self._steps_with: dict[str, set[int]] = defaultdict(set)

    def get_train_dataloader(self) -> Batches:
        return self.batches

    def get_resumed_dataloader(self, dataloader: Batches, skipped: int) -> Batches:
        dataloader.skipped = skipped
        return dataloader

    def num_examples(self, dataloader: Batches) -> int:
        return dataloader.turns

    def compute_loss(self, model: Any, inputs: dict[str, Batch], **_: Any) -> torch.Tensor:
        batch, state, steps = inputs["batch"], self.state, self.batches.steps
        self.schedule.totals["turns"] += batch.step_turns * self.accelerator.sync_gradients
        if not batch.trees:  # fewer trees than batches: take part in the step, with no say in it
            endless: Any = math.inf
            batch = replace(batch, trees=[self.batches.filler], step_weight=endless, step_turns=endless)
        torch.manual_seed(batch.seed)
        step = Step(
            model, self.checkpoint, batch, self.settings, state.global_step / steps, state.max_steps / steps
        )
        loss, figures = self.objective(step)
        for name, figure in figures.items():
            self._figures[name] += figure.detach() if isinstance(figure, torch.Tensor) else figure
            self._steps_with[name].add(state.global_step)
        return loss * self.args.world_size  # the processes' gradients are averaged

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            if not math.isfinite(logs["loss"]):
                self._diverged("loss", self.state.global_step)
            shares = gather_object([{name: float(total) for name, total in self._figures.items()}])
            for name, steps in self._steps_with.items():
                logs[name] = sum(share[name] for share in shares) / len(steps)
            self._figures.clear()
            self._steps_with.clear()
        super().log(logs, start_time)

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """JGA of greedily decoded states. Of equally good checkpoints the latest is the best."""
        started, state = time.perf_counter(), self.state
        self.checkpoint.model.eval()
        with self.schedule.stopping_at_once():
            predictions = predict(self.decoder, self.validation, replies=False)
        jga = joint_goal_accuracy(self.checkpoint.codec.schema, self.validation, predictions)
        if state.global_step and jga >= (state.best_metric or 0):
            state.best_metric, state.best_global_step = jga, state.global_step
            state.best_model_checkpoint = str(self._step_folder)
        metrics = {"eval_jga": jga, "eval_runtime": time.perf_counter() - started}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, state, self.control, metrics)
        return metrics

    def results(self) -> dict[str, Any]:
        """Trainer's figures, but of the whole run rather than of its last stretch."""
        state, totals = self.state, self.schedule.totals
        logged = [row for row in state.log_history if "loss" in row]
        steps = [0, *(row["step"] for row in logged)]
        losses = [row["loss"] * (row["step"] - before) for row, before in zip(logged, steps, strict=False)]
        return {
            "train_runtime": totals["seconds"],
            "train_samples_per_second": totals["turns"] / totals["seconds"],
            "train_steps_per_second": state.global_step / totals["seconds"],
            "total_flos": state.total_flos,
            "train_loss": sum(losses) / state.global_step,
            "epoch": state.epoch,
            "steps": state.global_step,
            "turns_per_second": totals["turns"] / totals["step_seconds"],
            "turns_with_cut_history": self.batches.cut_turns,
            "best_val_jga": state.best_metric,
            "best_step": state.best_global_step,
            "world_size": self.args.world_size,
        }

    def _init_training_state(self, *arguments: Any) -> tuple[int, int]:
        epochs, batches = super()._init_training_state(*arguments)
        # A run that was stopped after its last step enters an epoch all the same, and leaves it at once.
        return min(epochs, self.state.num_train_epochs - 1), batches

    def _run_epoch(self, **arguments: Any) -> None:
        if self.schedule.totals["validation_due"]:  # the run was stopped between a save and its validation
            self._validate_saved_step()
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(**arguments)

    def _maybe_log_save_evaluate(self, *arguments: Any, **options: Any) -> None:
        save, validate = self.control.should_save, self.control.should_evaluate
        self.control.should_save = self.control.should_evaluate = False
        super()._maybe_log_save_evaluate(*arguments, **options)
        if save:
            self.schedule.totals["validation_due"] = validate
            on_main_process(self._save_checkpoint)
            self.control = self.callback_handler.on_save(self.args, self.state, self.control)
        if validate:
            self._validate_saved_step()

    def _validate_saved_step(self) -> None:
        self.evaluate()
        self.schedule.totals["validation_due"] = False
        on_main_process(self._save_state)

    def _save_checkpoint(self) -> None:
        """No random state is kept: each batch brings its own seed."""
        if not all(weight.isfinite().all() for weight in self.model.parameters() if weight.requires_grad):
            self._diverged("update", self.state.global_step)
        with run_folder.saving(self.folder):
            self.checkpoint.save(self._step_folder)
            self._save_optimizer_and_scheduler(self._step_folder)
            self._save_scaler(self._step_folder)
        self._save_state()

    def _save_state(self) -> None:
        with run_folder.saving(self.folder):
            with staged(self._step_folder / TRAINER_STATE_NAME) as draft:
                self.state.save_to_json(draft)
            run_folder.seal(self._step_folder, self._kept_checkpoints, self.state.best_global_step)

    @property
    def _step_folder(self) -> Path:
        return run_folder.checkpoint_at(self.folder, self.state.global_step)

    def _load_from_checkpoint(self, folder: str) -> None:
        read_json(Path(folder, TRAINER_STATE_NAME))
        for path in (Path(folder, OPTIMIZER_NAME), Path(folder, SCHEDULER_NAME)):
            if not is_zipfile(path):  # without them, Trainer would silently start the schedule again
                raise UserError(f"{path} is missing or cut short; copy it again, or remove {folder}")
        self.checkpoint.restore(Path(folder))

    def _load_optimizer_and_scheduler(self, folder: str) -> None:
        with loading(folder):
            super()._load_optimizer_and_scheduler(folder)

    def _load_rng_state(self, folder: str) -> None:
        pass

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        grad_norm = super()._get_grad_norm(model, grad_norm)
        # Every process has the same norm, so all stop together. Under fp16 the scaler skips such steps.
        if not self.accelerator.scaler and not math.isfinite(grad_norm):
            self._diverged("loss or its gradient", self.state.global_step + 1)
        return grad_norm

    def _diverged(self, what: str, step: int) -> NoReturn:
        saved = run_folder.whole_checkpoints(self.folder)
        kept = f"{saved[-1]} is whole" if saved else "Nothing was saved yet"
        raise UserError(
            f"the {what} is not finite at step {step}. {kept}; start a new run with a lower --learning_rate"
        )

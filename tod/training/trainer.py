"""The one Trainer subclass: trees in token batches, an objective's loss, and validation by JGA."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import Trainer, TrainingArguments
from transformers.trainer_callback import PrinterCallback, ProgressCallback

from tod.corpus import Database, Dialogue
from tod.decoding.evaluation import predict
from tod.decoding.options import DecodingOptions
from tod.decoding.turns import TurnDecoder
from tod.errors import UserError
from tod.metrics.state import joint_goal_accuracy
from tod.model.checkpoint import Checkpoint
from tod.training import run_folder
from tod.training.arguments import Settings
from tod.training.batching import Batch, Batches
from tod.training.callbacks import Progress, Schedule
from tod.training.objectives import Step


class DialogueTrainer(Trainer):
    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: Settings,
        args: TrainingArguments,
        batches: Batches,
        validation: Sequence[Dialogue],
        database: Database,
    ) -> None:
        self.checkpoint, self.settings, self.batches, self.validation = (
            checkpoint,
            settings,
            batches,
            validation,
        )
        self.decoder = TurnDecoder(checkpoint, database, DecodingOptions(decoding="greedy", batch_size=192))
        self.objective = import_module(f"tod.training.objectives.{settings.objective}").loss
        self.kept_checkpoints, args.save_total_limit = args.save_total_limit, None
        self.schedule = Schedule()
        super().__init__(checkpoint.model, args, eval_dataset=validation or None, callbacks=[self.schedule])
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.add_callback(Progress())
        self.loss_is_scaled_for_ga = True
        self.turns_trained = 0.0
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
        self.turns_trained += batch.step_turns / self.args.gradient_accumulation_steps
        if not batch.trees:  # fewer trees than batches: take part in the step, with no say in it
            batch = replace(batch, trees=[self.batches.filler], step_weight=torch.inf, step_turns=torch.inf)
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
            shares = gather_object([{name: float(total) for name, total in self._figures.items()}])
            for name, steps in self._steps_with.items():
                logs[name] = sum(share[name] for share in shares) / len(steps)
            self._figures.clear()
            self._steps_with.clear()
        super().log(logs, start_time)

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """JGA of greedily decoded states. Of equally good checkpoints the latest is the best."""
        started = time.perf_counter()
        self.checkpoint.model.eval()
        predictions = predict(self.decoder, self.validation, replies=False)
        jga = joint_goal_accuracy(self.checkpoint.codec.schema, self.validation, predictions)
        if self.state.global_step and jga >= (self.state.best_metric or 0):
            self.state.best_metric, self.state.best_global_step = jga, self.state.global_step
        metrics = {"eval_jga": jga, "eval_runtime": time.perf_counter() - started}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        grad_norm = super()._get_grad_norm(model, grad_norm)
        # Every process has the same norm, so all stop together. Under fp16 the scaler skips such steps itself.
        if not self.args.fp16 and not torch.isfinite(torch.as_tensor(grad_norm)):
            raise UserError(
                f"the loss or its gradient is not finite at step {self.state.global_step + 1}. The checkpoints in"
                f" {self.args.output_dir} are whole; start a new run with a lower --learning_rate"
            )
        return grad_norm

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        self.checkpoint.save(output_dir)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}"
        with run_folder.saving(folder):
            super()._save_checkpoint(model, trial)
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            run_folder.seal(folder, self.kept_checkpoints, self.state.best_model_checkpoint)

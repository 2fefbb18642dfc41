"""`generate` in batches of turns of like length, padded on the left. The fastest batch size is timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from benchmarks.workload import BEAMS, Workload


def decode(work: Workload) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(work.folder, activation_function="gelu_pytorch_tanh")
    sizes = (64, 192) if work.device == "cuda" else (4, 16)
    return work.timed_at_best({f"batch {n}": partial(_runner, work, model.to(work.device), n) for n in sizes})


def _runner(work: Workload, model: Any, batch: int) -> Callable[[], None]:
    turns = sorted(work.examples, key=lambda turn: -len(turn.context))

    def one_pass() -> None:
        for start in range(0, len(turns), batch):
            group = turns[start : start + batch]
            ids = pad_sequence([torch.tensor(turn.context) for turn in group], True, -1, "left").to(
                work.device
            )
            # A batch runs until its longest turn ends, or its longest context reaches the window.
            longest = max(len(turn.state) + len(turn.reply) for turn in group)
            length = min(longest, model.config.max_position_embeddings - ids.shape[1])
            held = {"min_new_tokens": length, "max_new_tokens": length}
            model.generate(ids.clamp(min=0), attention_mask=ids >= 0, num_beams=BEAMS, **held)

    return one_pass

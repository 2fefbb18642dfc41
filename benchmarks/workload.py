"""The model and the turns that every engine of a speed benchmark is given."""

import argparse
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tod.corpus import Corpus, Dialogue
from tod.decoding.options import DecodingOptions
from tod.training.arguments import Settings

if TYPE_CHECKING:
    from tod.model.trees import Tree

BEAMS, SAMPLES = DecodingOptions.beams, Settings.samples


class Example(NamedTuple):
    """One turn on its own, as the usual code sees it."""

    context: list[int]  # up to and including the state's opening marker
    state: list[int]
    reply: list[int]


@dataclass
class Workload:
    folder: Path  # a stock transformers folder
    corpus: str
    trees: "list[Tree]"
    examples: list[Example]
    weights: tuple[int, int]  # that a token is multiplied by: in the layers, and in the output head
    device: str
    bf16: bool
    repeats: int
    objective: str
    tokens_per_batch: int
    turns_per_step: int  # so that every engine takes as many optimiser steps as ours

    @property
    def sample_length(self) -> int:
        return round(sum(len(example.state) for example in self.examples) / len(self.examples))

    def timed(self, one_pass: Callable[[], object]) -> list[float]:
        seconds = []
        for _ in range(self.repeats):
            started = self.now()
            one_pass()
            seconds.append(self.now() - started)
        return seconds

    def timed_at_best(self, passes: dict[str, Callable[[], Callable[[], object]]]) -> list[float]:
        """Set up and try each named way to make a pass once, and time the fastest."""
        tried = {way: replace(self, repeats=1).timed(set_up())[0] for way, set_up in passes.items()}
        print("seconds by way:", tried, file=sys.stderr)
        best = min(tried, key=tried.__getitem__)
        return [tried[best], *replace(self, repeats=self.repeats - 1).timed(passes[best]())]

    def now(self) -> float:
        if self.device == "cuda":
            import torch

            torch.cuda.synchronize()
        return time.perf_counter()

    def epoch_timer(self, seconds: list[float]) -> Any:
        """A Trainer callback that records every epoch but the first, which warms up."""
        from transformers import TrainerCallback

        now, starts = self.now, []

        class Timer(TrainerCallback):
            def on_epoch_begin(self, *_: Any, **__: Any) -> None:
                starts.append(now())

            def on_epoch_end(self, *_: Any, **__: Any) -> None:
                seconds.extend([now() - starts[-1]] * (len(starts) > 1))

        return Timer()


def prepare(arguments: argparse.Namespace, folder: Path) -> Workload:
    import torch
    import transformers

    from tod.model.kernels import gains_from_bf16
    from tod.model.trees import grow_trees
    from tod.training.batching import Batches
    from tod.training.examples import start_checkpoint

    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    corpus = Corpus(arguments.data)
    dialogues = corpus.split("train")
    objective = getattr(arguments, "objective", "")
    settings = Settings(model=arguments.model, dropout=0.3 if objective == "rdrop" else None)
    checkpoint = start_checkpoint(settings, corpus, dialogues)
    checkpoint.save(folder)
    model, codec = checkpoint.model, checkpoint.codec
    chosen = _draw(dialogues, arguments.dialogues, arguments.join, arguments.seed)
    tokens = getattr(arguments, "tokens_per_batch", 1 << 30)
    trees = [tree for dialogue in chosen for tree in grow_trees(codec, dialogue, most_tokens=tokens)]
    prompt = len(codec.encode(codec.serializer.state_prompt()))
    [stop] = codec.encode([codec.serializer.marker("endofbelief")])
    examples = []
    for tree in trees:
        for branch in tree.branches:
            ids, end = branch.ids, branch.ids.index(stop) + 1
            examples.append(Example(tree.trunk[: branch.prefix] + ids[:prompt], ids[prompt:end], ids[end:]))
    head = model.get_output_embeddings().weight.numel()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    bf16 = bool(objective) and arguments.precision != "float32" and gains_from_bf16(device, model.config)
    weights = model.num_parameters(exclude_embeddings=True), head
    training = objective, tokens, -(-len(examples) // Batches(lambda _: trees, tokens, seed=0).steps)
    return Workload(
        folder, arguments.data, trees, examples, weights, device, bf16, arguments.repeats, *training
    )


def _draw(dialogues: list[Dialogue], count: int, join: int, seed: int) -> Iterator[Dialogue]:
    drawn = random.Random(seed).choices(dialogues, k=count * join)
    for start in range(0, len(drawn), join):
        yield Dialogue(
            str(start), [turn for dialogue in drawn[start : start + join] for turn in dialogue.turns]
        )

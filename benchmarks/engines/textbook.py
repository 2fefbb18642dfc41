"""The usual code, in float32: an example per turn, padded, in random batches of 4, and `generate`."""

import random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from benchmarks.workload import BEAMS, SAMPLES, Example, Workload

BATCH, IGNORED = 4, -100


def train(work: Workload) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(work.folder).to(work.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)
    chance = random.Random(0)

    def step(turns: list[Example]) -> None:
        for start in range(0, len(turns), BATCH):
            supervised_loss(model, turns[start : start + BATCH], work.objective == "rdrop").backward()
        for turn in turns if work.objective == "rl" else ():
            reinforce_loss(model.eval(), turn, work.sample_length).backward()
        torch.nn.utils.clip_grad_norm_(model.train().parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    def one_pass() -> None:
        turns = chance.sample(work.examples, len(work.examples))
        for start in range(0, len(turns), work.turns_per_step):
            step(turns[start : start + work.turns_per_step])

    step(work.examples[:1])
    return work.timed(one_pass)


def supervised_loss(model: Any, turns: list[Example], twice: bool) -> Tensor:
    def padded(rows: list[list[int]], filler: int) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, filler).to(model.device)

    ids = padded([turn.context + turn.state + turn.reply for turn in turns], IGNORED)
    labels = padded([[IGNORED] * len(turn.context) + turn.state + turn.reply for turn in turns], IGNORED)[
        :, 1:
    ]
    inputs = {"input_ids": ids.clamp(min=0), "attention_mask": ids != IGNORED, "use_cache": False}
    passes = [model(**inputs).logits[:, :-1][labels != IGNORED] for _ in range(1 + twice)]
    loss = torch.stack([cross_entropy(logits, labels[labels != IGNORED]) for logits in passes]).sum()
    if twice:
        p, q = (logits.log_softmax(-1) for logits in passes)
        loss += sum(kl_div(a, b, reduction="batchmean", log_target=True) for a, b in ((p, q), (q, p)))
    return loss


def reinforce_loss(model: Any, turn: Example, length: int) -> Tensor:
    ids = _generate(model, turn.context, length, do_sample=True, top_k=0, num_return_sequences=SAMPLES)
    logits = model(ids, use_cache=False).logits[:, -length - 1 : -1]
    surprise = cross_entropy(logits.mT, ids[:, -length:], reduction="none").sum(1)
    rewards = torch.arange(SAMPLES, device=model.device) % 2.0
    return ((rewards - rewards.mean()) * surprise).mean()


def decode(work: Workload) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(work.folder).to(work.device)
    _generate(model, work.examples[0].context, 4, num_beams=BEAMS)
    return work.timed(
        lambda: [
            _generate(model, turn.context, len(turn.state) + len(turn.reply), num_beams=BEAMS)
            for turn in work.examples
        ]
    )


def _generate(model: Any, context: list[int], length: int, **how: Any) -> Tensor:
    ids = torch.tensor([context], device=model.device)
    held = {"min_new_tokens": length, "max_new_tokens": length}
    return model.generate(ids, attention_mask=torch.ones_like(ids), **held, **how)

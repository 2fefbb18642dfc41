"""RLTOD: α·CE + (1 - α)·REINFORCE on sampled states, with a turn's mean reward as its baseline.

Samples are drawn and scored with dropout off, at temperature 1 and with no constraints: the same distribution.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from torch import Tensor

from tod.corpus.dialogue import triples
from tod.decoding.grammar import until_marker
from tod.decoding.search import Decoder, Sampling
from tod.model.checkpoint import Checkpoint
from tod.model.codec import Codec, Ids
from tod.model.products import packed_weights
from tod.model.trees import Branch, Tree
from tod.training.losses import nll
from tod.training.objectives import Loss, Step, ce
from tod.training.packing import Packed


def loss(step: Step) -> Loss:
    cross_entropy, figures = ce.loss(step)
    alpha = alpha_at(step)
    if alpha == 1:
        return cross_entropy, figures
    checkpoint, batch, settings = step.checkpoint, step.batch, step.settings
    turns = [branch for tree in batch.trees for branch in tree.branches]
    checkpoint.model.eval()
    samples = sample_states(checkpoint, batch.trees, settings.samples, batch.seed)
    rewards = [
        [reward(checkpoint.codec, turn, ids, settings.partial_reward) for ids in drawn]
        for turn, drawn in zip(turns, samples, strict=True)
    ]
    prompt = checkpoint.codec.encode(checkpoint.codec.serializer.state_prompt())
    rl = reinforce(checkpoint.model, batch.trees, prompt, samples, rewards) / batch.step_turns
    checkpoint.model.train()
    return alpha * cross_entropy + (1 - alpha) * rl, figures | {
        "rl": rl,
        "alpha": alpha * len(turns) / batch.step_turns,
        "reward": sum(map(fmean, rewards)) / batch.step_turns,
        "zero_advantage": sum(len(set(paid)) == 1 for paid in rewards) / batch.step_turns,
    }


def alpha_at(step: Step) -> float:
    settings = step.settings
    warm_start = min(settings.warm_start, step.epochs / 2)
    if step.epoch < warm_start:
        return 1.0
    fallen = min(2 * (step.epoch - warm_start) / (step.epochs - warm_start), 1)
    return settings.alpha + (1 - fallen) * max(settings.alpha_start - settings.alpha, 0)


def sample_states(checkpoint: Checkpoint, trees: Sequence[Tree], count: int, seed: int) -> list[list[Ids]]:
    model, codec = checkpoint.model, checkpoint.codec
    contexts = [tree.trunk[: branch.prefix] for tree in trees for branch in tree.branches]
    if not contexts:
        return []
    prompts = [codec.encode(codec.serializer.state_prompt())] * len(contexts)
    sampling = Sampling(1.0, [(seed, turn) for turn in range(len(contexts))])
    limits, stop = [codec.limits.state] * len(contexts), until_marker(codec, "endofbelief", model)
    with packed_weights(model):
        decoder = Decoder(model, contexts, codec.limits.window, bidirectional=codec.layout.bidirectional)
        return decoder.search(prompts, stop, limits, count, sampling)


def reward(codec: Codec, turn: Branch, sample: Ids, partial: float) -> float:
    """1 for the gold state. The `partial` share is paid by the overlap of the two sets instead."""
    state, parsed = codec.serializer.parse_state(codec.decode(sample), turn.previous)
    if not parsed:
        return 0.0
    found, gold = (set(triples(codec.schema.normalize(each))) for each in (state, turn.state))
    return 1.0 if found == gold else partial * len(found & gold) / len(found | gold)


def reinforce(
    model: Any, trees: Sequence[Tree], prompt: Ids, samples: list[list[Ids]], rewards: list[list[float]]
) -> Tensor | float:
    """The sum over turns of -mean(advantage × log-probability). Samples become branches of their turn's tree."""
    scored, turns = [], zip(samples, rewards, strict=True)
    for tree in trees:
        branches = []
        for turn, (drawn, paid) in zip(tree.branches, turns, strict=False):
            if len(set(paid)) == 1:
                continue
            # Equal samples are scored once, with their advantages added up.
            for (ids, earned), times in Counter(zip(map(tuple, drawn), paid, strict=True)).items():
                advantage = times * (earned - fmean(paid)) / len(paid)
                branches.append(
                    Branch(turn.prefix, [*prompt, *ids], [0] * len(prompt) + [advantage] * len(ids))
                )
        if branches:
            scored.append(Tree(tree.trunk, branches, tree.bidirectional))
    if not scored:
        return 0.0
    packed = Packed(scored, model.device)
    return nll(packed.logits(model), packed.labels, packed.weights)

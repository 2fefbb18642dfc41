"""The fast path computes what the textbook computes."""

import copy
import itertools

import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div

from tod.model import kernels, products
from tod.model.trees import Branch, Tree, grow_trees
from tod.training import losses
from tod.training.batching import Batch, target_weight
from tod.training.objectives import Step, ce, rdrop, rl
from tod.training.packing import Packed


def gradient(model, loss):
    model.zero_grad()
    loss.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])


def stock(model):
    twin = copy.deepcopy(model)
    twin.set_attn_implementation("eager")
    for layer in twin.modules():
        if isinstance(layer, products.Linear | products.Conv1D):
            layer.__class__ = type(layer).__bases__[1]
    return twin


def whole_step(checkpoint, settings, trees):
    weight = sum(target_weight(tree, settings.context_weight) for tree in trees)
    batch = Batch(trees, 0, weight, sum(len(tree.branches) for tree in trees))
    return Step(checkpoint.model, checkpoint, batch, settings, 1, 2)


@pytest.mark.parametrize(
    ("model", "options", "window"),
    [
        ("gpt2", {}, 1024),
        ("gpt2", {"context_weight": 0.5}, 200),
        ("llama", {}, 1024),
        ("bert", {"state_format": "update"}, 512),
    ],
)
def test_tree_equals_per_turn(untrained, demo, model, options, window):
    checkpoint, settings = untrained(model, **options)
    checkpoint.codec.limits.window = window
    dialogues = sorted(demo.split("train"), key=lambda dialogue: len(dialogue.turns))
    trees = [
        tree
        for dialogue in dialogues[::66] + dialogues[-1:]
        for tree in grow_trees(checkpoint.codec, dialogue)
    ]
    assert any(branch.cut for tree in trees for branch in tree.branches) == (window == 200)
    ours, _ = ce.loss(whole_step(checkpoint, settings, trees))

    reference, total, weight = stock(checkpoint.model), 0, 0
    for tree in trees:
        for branch in tree.branches:
            ids = torch.tensor(tree.trunk[: branch.prefix] + branch.ids, device=reference.device)
            weights = torch.tensor([settings.context_weight] * branch.prefix + list(branch.weights))[1:].to(
                ids.device
            )
            assert len(ids) <= window
            total += cross_entropy(reference(ids[None]).logits[0, :-1], ids[1:], reduction="none") @ weights
            weight += weights.sum()
    torch.testing.assert_close(ours, total / weight)
    torch.testing.assert_close(
        gradient(checkpoint.model, ours), gradient(reference, total / weight), atol=2e-5, rtol=1e-4
    )


def test_attention_with_dropout_is_the_same_attention(untrained, demo):
    checkpoint, _ = untrained(dropout=1e-9)
    packed = Packed(grow_trees(checkpoint.codec, demo.split("train")[0]), checkpoint.model.device)
    expected = packed.logits(checkpoint.model)
    torch.testing.assert_close(packed.logits(checkpoint.model.train()), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_has_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    first, second = (kernels.dropout(torch.ones(1_000_003), rate) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(rate, abs=2e-3)
    assert first.mean() == pytest.approx(1, abs=3e-3)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(rate**2, abs=2e-3)


def test_rdrop_loss_equals_its_formula(device, monkeypatch):
    monkeypatch.setattr(losses, "_CPU_CHUNK", 500)
    torch.manual_seed(0)
    logits = torch.randn(2, 37, 50, device=device, requires_grad=True)
    labels, weights = torch.randint(50, (37,), device=device), torch.rand(37, device=device)
    first, second = logits.log_softmax(-1)
    kl = (
        sum(
            kl_div(a, b, reduction="none", log_target=True).sum(-1)
            for a, b in [(first, second), (second, first)]
        )
        / 2
    )
    nll = sum(cross_entropy(each, labels, reduction="none") for each in logits)
    expected = (nll + 2.0 * kl) @ weights
    total, logged_kl = losses.rdrop(logits, labels, weights, 2.0)
    torch.testing.assert_close((total, logged_kl), (expected, kl @ weights))
    torch.testing.assert_close(
        torch.autograd.grad(3 * total, logits), torch.autograd.grad(3 * expected, logits)
    )


def test_rdrop_passes_differ_only_by_dropout(untrained, demo):
    checkpoint, settings = untrained(objective="rdrop", dropout=0.3)
    step = whole_step(checkpoint, settings, grow_trees(checkpoint.codec, demo.split("train")[0]))
    loss, figures = rdrop.loss(step)
    assert figures["kl"] == pytest.approx(0, abs=1e-6)
    torch.testing.assert_close(loss, 2 * ce.loss(step)[0])
    checkpoint.model.train()
    assert rdrop.loss(step)[1]["kl"] > 0.01


def test_reinforce_gradient_matches_exact_enumeration(device):
    """Over every possible draw of N samples, the mean gradient is (N-1)/N of that of the expected reward."""
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=3, n_embd=8, n_layer=1, n_head=2, initializer_range=0.5, bos_token_id=0, eos_token_id=0
    )
    model = GPT2LMHeadModel(config).to(device).eval()
    reference = stock(model)
    kernels.tune(model)
    trunk, prompt, count = [1, 2, 2], [1], 2
    states = [
        [0],
        *([first, second] for first in (1, 2) for second in range(3)),
    ]  # 0 stops; at most two tokens
    paid = [0.0, 1.0, 0.0, 0.25, 0.0, 0.0, 0.5]

    def probability(state):
        log_p = reference(torch.tensor([trunk + prompt + state], device=device)).logits[0, 3:].log_softmax(-1)
        return sum(log_p[place, token] for place, token in enumerate(state)).exp()

    chances = torch.stack([probability(state) for state in states])
    assert chances.sum().item() == pytest.approx(1)
    exact = gradient(reference, -(chances @ torch.tensor(paid, device=device)))
    tree = Tree(trunk, [Branch(3, [], [])])
    estimate = sum(
        chances[list(draw)].prod().item()
        * rl.reinforce(model, [tree], prompt, [[states[i] for i in draw]], [[paid[i] for i in draw]])
        for draw in itertools.product(range(len(states)), repeat=count)
    )
    torch.testing.assert_close(gradient(model, estimate), exact * (count - 1) / count)


def test_reward_and_alpha_schedule(untrained):
    checkpoint, settings = untrained(objective="rl")
    codec, gold = checkpoint.codec, {"餐厅": {"菜系": "川菜", "区域": "东城"}}
    turn = Branch(0, [], [], state=gold)

    def paid(text, partial=0.0, end=True):
        return rl.reward(
            codec, turn, codec.encode([text, *[codec.serializer.marker("endofbelief")] * end]), partial
        )

    assert paid("餐厅区域东城,餐厅菜系川菜") == 1
    assert paid("餐厅区域东城,餐厅菜系川菜", end=False) == 0
    assert paid("餐厅区域西城,餐厅区域东城,餐厅菜系川菜") == 0
    assert (paid("餐厅区域东城"), paid("餐厅区域东城", partial=0.5)) == (0, 0.25)
    alphas = [rl.alpha_at(Step(None, None, None, settings, epoch, 5)) for epoch in (0.9, 1, 2, 3, 4.9)]
    assert alphas == pytest.approx([1, 0.8, 0.6, 0.4, 0.4])

import numpy as np
import pytest
import torch
from torch.nn import functional

from tod.policy.network import Adam, Network
from tod.policy.qlearning import LEARNERS, QLearner, Replay
from tod.policy.report import mean_interval


def random_batch(rng, size=9, width=7, actions=4):
    return {
        "state": rng.normal(size=(size, width)).astype(np.float32),
        "next_state": rng.normal(size=(size, width)).astype(np.float32),
        "legal": np.arange(actions) < np.full((size, 1), actions - 1),
        "next_legal": (rng.random((size, actions)) < 0.4) | (np.arange(actions) == 1),
        "action": rng.integers(actions - 1, size=size),
        "human": rng.integers(actions - 1, size=size),
        "weight": rng.random(size).astype(np.float32),
        "reward": 2 * rng.normal(size=size).astype(np.float32),
        "done": rng.random(size) < 0.3,
    }


@pytest.mark.parametrize("name", LEARNERS)
def test_the_gradient_is_torchs_for_the_textbook_loss(name):
    rng, kind = np.random.default_rng(0), LEARNERS[name]
    q, batch = QLearner([(4, 5), (3, 2)], [6], 4, name, rng), random_batch(rng)
    q.online.weights += 0.3 * rng.normal(size=q.online.weights.shape)
    online, target = (
        [[torch.tensor(part, requires_grad=True) for part in layer] for layer in net.layers(net.weights)]
        for net in (q.online, q.target)
    )
    rows = {key: torch.tensor(column) for key, column in batch.items()}

    def values(layers, x):
        x = torch.cat([x[:, :4] @ layers[0][0] + layers[0][1], x[:, 4:] @ layers[1][0] + layers[1][1]], 1)
        for matrix, bias in layers[2:]:
            x = x.relu() @ matrix + bias
        return x[:, -1:] + x[:, :-1] - x[:, :-1].mean(1, keepdim=True) if kind.dueling else x

    picker = values(online if kind.double else target, rows["next_state"])
    picked = picker.masked_fill(~rows["next_legal"], -torch.inf).argmax(1)
    goal = (
        rows["reward"] + 0.9 * ~rows["done"] * values(target, rows["next_state"])[range(9), picked].detach()
    )
    now = values(online, rows["state"])
    imitation = functional.cross_entropy(
        now.masked_fill(~rows["legal"], -1e9), rows["human"], reduction="none"
    )
    (
        functional.huber_loss(now[range(9), rows["action"]], goal) + 0.5 * (imitation * rows["weight"]).mean()
    ).backward()
    q.update(batch, imitation=0.5)
    expected = torch.cat([part.grad.ravel() for layer in online for part in layer])
    np.testing.assert_allclose(q.online.gradient, expected, atol=1e-5)


def test_adam_is_torchs():
    rng = np.random.default_rng(0)
    network = Network([(3, 2)], [2], rng)
    twin = torch.tensor(network.weights, requires_grad=True)
    ours, theirs = Adam(network, 0.01), torch.optim.Adam([twin], 0.01)
    for _ in range(20):
        network.gradient[:] = rng.normal(size=len(twin))
        twin.grad = torch.tensor(network.gradient)
        ours.step()
        theirs.step()
    np.testing.assert_allclose(network.weights, twin.detach(), atol=1e-5)


def test_the_replay_keeps_the_newest_and_stratifies_by_action():
    replay, rng = Replay(100), np.random.default_rng(0)
    replay.add({"action": np.full(70, 9)})
    replay.add({"action": np.array([0] * 90 + [1] * 10)})
    assert set(replay.sample(500, rng)["action"]) == {0, 1}
    batch = replay.sample_by_action(4000, rng)
    assert batch["action"].mean() == pytest.approx(0.5, abs=0.03)
    assert (batch["action"] * batch["weight"]).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("count", "t"), [(5, 2.776), (8, 2.365), (31, 2.042)])
def test_intervals_use_students_t(count, t):
    low, high = mean_interval(values := np.arange(count))
    assert (high - low) / 2 == pytest.approx(t * values.std(ddof=1) / count**0.5, rel=1e-3)

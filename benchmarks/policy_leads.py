"""Lead collection on the simulated customer over several seeds: true conversion beside its estimates."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from tod import cli
from tod.errors import UserError
from tod.files import write_json
from tod.policy.leads.command import measure, split
from tod.policy.leads.customer import HumanAgents, score, simulate
from tod.policy.leads.diagnostics import Judge
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.flow import EXAMPLE, Flow, read_flow
from tod.policy.leads.policy import FlowPolicy
from tod.policy.leads.training import Settings, Trainer
from tod.policy.qlearning import LEARNERS
from tod.policy.report import mean_interval, with_margin

log = logging.getLogger("tod.benchmarks")


def main(argv: Sequence[str] | None = None) -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--chats", type=int, default=40_000, help="default: %(default)s")
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args(argv)
    if arguments.seeds < 1 or arguments.chats < 50:
        raise UserError("give at least 1 of --seeds and 50 --chats")
    flow = read_flow(EXAMPLE)
    best = best_fixed_order(flow)
    log.info("the best fixed order is %s", ", ".join(best.slots))
    runs = [_run(flow, best, arguments.chats, seed) for seed in range(arguments.seeds)]
    rows = [
        ["policy", "conversion", "weighted", "fitted", "completion", "return", "agreement", "edit distance"]
    ]
    for name in runs[0]:
        scores = [run[name] | run[name]["simulated"] for run in runs]
        rows.append([name])
        for key in ("conversion", "estimate", "fitted_estimate"):
            values = [s[key] for s in scores if s[key] is not None]
            rows[-1].append(with_margin(float(np.mean(values)), mean_interval(values), 3) if values else "-")
        rows[-1] += [
            f"{np.mean([s[key] for s in scores]):.2f}"
            for key in ("completion", "mean_return", "agreement", "edit_distance")
        ]
    print(cli.table(rows))
    everything = [s for run in runs for s in run.values()]
    for key in ("estimate", "fitted_estimate"):
        true, guess = np.array(
            [(s["simulated"]["conversion"], s[key]) for s in everything if s[key] is not None]
        ).T
        print(
            f"{key}: mean error {np.abs(true - guess).mean():.3f}, correlation {np.corrcoef(true, guess)[0, 1]:.2f}"
        )
    inside = [
        s["estimate_interval"][0] <= s["simulated"]["conversion"] <= s["estimate_interval"][1]
        for s in everything
    ]
    print(f"the interval holds the true value in {sum(inside)} of {len(inside)}")
    if arguments.json:
        write_json(arguments.json, {"best_fixed_order": list(best.slots), "runs": runs})


def best_fixed_order(flow: Flow) -> Flow:
    """Tries every set of questions before the contact question on the simulator itself, which no merchant can."""
    others = [slot for slot in flow.slots if slot not in flow.contacts]
    orders = (
        [*before, *flow.contacts, *others] for size in range(5) for before in combinations(others, size)
    )
    flows = [replace(flow, slots={slot: flow.slots[slot] for slot in order}) for order in orders]
    for customers, kept in ((1000, 6), (8000, 1)):
        flows.sort(key=lambda one: -score(simulate(FlowPolicy(one), customers, "order"))["conversion"])
        del flows[kept:]
    return flows[0]


class _InOrder(FlowPolicy):
    """Another order of the same flow. The logs' situations number the slots as the flow does."""

    def __init__(self, flow: Flow, order: Sequence[str]) -> None:
        super().__init__(flow)
        self._rank = np.array([list(order).index(slot) for slot in flow.slots])

    def _choose(self, situations: Any, legal: np.ndarray) -> Any:
        ranks = np.where(legal, self._rank, len(self._rank))
        return super()._choose(situations, ranks == ranks.min(1, keepdims=True))


def _run(flow: Flow, best: Flow, chats: int, seed: int) -> dict[str, Any]:
    training, held = split(simulate(HumanAgents(flow, seed), chats, f"logs {seed}"), seed)
    trainer = Trainer(flow, training, Encoder(), Settings(), seed)
    policies = {"flow": FlowPolicy(flow), "best fixed order": _InOrder(flow, list(best.slots))}
    policies |= {"imitation": trainer.imitation, **{name: trainer.train(name) for name in LEARNERS}}
    log.info("seed %d is trained", seed)
    return measure(policies, Judge(trainer, held), simulated=True).record["policies"]


if __name__ == "__main__":
    cli.run(main)

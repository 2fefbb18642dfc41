"""`python -m tod.policy leads`."""

import logging
import random
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from tod import cli
from tod.errors import UserError
from tod.files import read_text, require_vacant, write_text
from tod.policy import load
from tod.policy.leads.assistant import Assistant, log_disagreements
from tod.policy.leads.conversation import Chat
from tod.policy.leads.customer import CURVE_TURNS, HumanAgents, score, simulate
from tod.policy.leads.diagnostics import Judge, replay
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.flow import EXAMPLE, Flow, read_flow
from tod.policy.leads.logs import read_logs, write_logs
from tod.policy.leads.policy import FlowPolicy, LeadPolicy
from tod.policy.leads.star import read_star
from tod.policy.leads.training import Settings, Trainer
from tod.policy.qlearning import LEARNERS
from tod.policy.report import Chart, Report, sparkline, with_margin
from tod.policy.terminal import hear, say

log = logging.getLogger(__name__)
HELD_OUT = 0.3  # of the chats
CUSTOMERS = 10_000


def run(arguments: Namespace) -> Report | None:
    learners = list(dict.fromkeys(LEARNERS if "all" in arguments.learner else arguments.learner))
    if (arguments.save or arguments.chat or arguments.shadow) and len(learners) > 1:
        raise UserError("--save, --chat and --shadow take one policy; give one --learner")
    if arguments.load and (arguments.flow or arguments.encoder or arguments.steps or arguments.save):
        raise UserError("--load opens a finished policy; leave out --flow, --encoder, --steps and --save")
    if arguments.write_example:
        require_vacant(arguments.write_example)
        write_logs(Path(arguments.write_example, "logs.csv"), _example(arguments)[1])
        write_text(Path(arguments.write_example, "flow.yaml"), read_text(EXAMPLE))
        return None
    saved = cast(LeadPolicy, load(arguments.load, "leads")) if arguments.load else None
    if saved and arguments.chat:
        chat(saved, arguments.shadow)
        return None
    flow, chats = _logs(arguments, saved)
    training, held = split(chats, arguments.seed)
    encoder = saved.encoder if saved else Encoder(arguments.encoder or "")
    trainer = Trainer(flow, training, encoder, Settings(arguments.steps or Settings.steps), arguments.seed)
    log.info("cloned the agents of %d chats; %d are held out", len(training), len(held))
    learned = {"saved": saved} if saved else {name: trainer.train(name) for name in learners}
    policy = next(reversed(learned.values()))
    if arguments.save:
        policy.save(arguments.save)
    if arguments.chat:
        chat(policy, arguments.shadow)
        return None
    if arguments.shadow:
        _shadow(policy, chats, arguments.shadow)
    policies = {"flow": FlowPolicy(flow), "imitation": trainer.imitation, **learned}
    return measure(policies, Judge(trainer, held), simulated=not arguments.logs)


def _logs(arguments: Namespace, saved: LeadPolicy | None) -> tuple[Flow, list[Chat]]:
    if arguments.logs and not (Path(arguments.logs).is_dir() or arguments.logs.endswith(".gz")):
        if not (saved or arguments.flow):
            raise UserError(
                "--logs needs --flow, which names the questions; --write_example FOLDER shows both"
            )
        flow = saved.flow if saved else read_flow(arguments.flow)
        return flow, read_logs(arguments.logs, flow, arguments.encoding)
    if arguments.flow:
        raise UserError("--flow goes with --logs of your own, in a CSV, XLSX or JSON file")
    flow, chats = read_star(arguments.logs) if arguments.logs else _example(arguments)
    if saved and saved.flow != flow:
        raise UserError(f"{arguments.load} was trained on another flow; give its --logs, or --chat")
    return flow, chats


def _example(arguments: Namespace) -> tuple[Flow, list[Chat]]:
    flow = read_flow(EXAMPLE)
    return flow, simulate(HumanAgents(flow, arguments.seed), arguments.chats, f"logs {arguments.seed}")


def split(chats: Sequence[Chat], seed: int) -> tuple[list[Chat], list[Chat]]:
    """Chats to train on and chats held out. The order of the file does not matter."""
    shuffled = random.Random(seed).sample(sorted(chats, key=lambda chat: chat.name), len(chats))
    held, training = shuffled[: (cut := round(HELD_OUT * len(chats)))], shuffled[cut:]
    if not any(chat.questions for chat in held):
        raise UserError(
            f"{len(chats)} chats are too few to hold some out; give more in which a question is asked"
        )
    return training, held


def measure(policies: Mapping[str, FlowPolicy], judge: Judge, simulated: bool) -> Report:
    """The last policy is the headline. Only the simulated customer can give a conversion rate."""
    scores = {name: judge.diagnose(policy) for name, policy in policies.items()}
    humans = score(judge.chats)
    rows = [
        [
            "policy",
            "agreement",
            "coverage",
            "edit distance",
            "weighted",
            "95% interval",
            "effective chats",
            "fitted",
        ]
    ]
    for name, s in scores.items():
        rows.append([name, *(f"{s[key]:.3f}" for key in ("agreement", "coverage", "edit_distance"))])
        rows[-1] += [
            "-" if s["estimate"] is None else f"{s['estimate']:.3f}",
            "{:.3f} to {:.3f}".format(*s["estimate_interval"]),
        ]
        rows[-1] += [f"{s['effective_chats']:.0f}", f"{s['fitted_estimate']:.3f}"]
    parts = [
        f"Replayed over {len(judge.chats):,} held-out {'simulated ' * simulated}chats, in which the agents obtained "
        f"{humans['conversion']:.3f} of the leads.\n"
        "The weighted and fitted figures are estimates of conversion, not measurements.",
        cli.table(rows),
    ]
    live = {"logged agents": humans}
    if simulated:
        for name, policy in policies.items():
            live[name] = scores[name]["simulated"] = score(simulate(policy, CUSTOMERS, f"test {judge.seed}"))
        parts += [f"Talking with {CUSTOMERS:,} simulated customers:", _scoreboard(live)]
    curves = {name: (range(CURVE_TURNS + 1), s["conversion_by_turn"]) for name, s in live.items()}
    charts = [
        Chart(
            "questions asked",
            "share of simulated chats with a lead" if simulated else "share of chats with a lead",
            curves,
        )
    ]
    agreement = {
        name: (range(1, len(s["agreement_by_turn"]) + 1), s["agreement_by_turn"])
        for name, s in scores.items()
    }
    record = next(reversed(scores.values())) | {
        "held_out_chats": len(judge.chats),
        "logged_conversion": humans["conversion"],
    }
    return Report(
        "\n\n".join(parts),
        record | {"policies": scores},
        [*charts, Chart("question", "agreement with the agents", agreement)],
    )


def _scoreboard(scores: Mapping[str, dict[str, Any]]) -> str:
    rows = [
        [
            name,
            with_margin(s["conversion"], s["conversion_interval"], 3),
            *(f"{s[key]:.3f}" for key in ("completion", "mean_return", "mean_turns")),
            sparkline(s["conversion_by_turn"]),
        ]
        for name, s in scores.items()
    ]
    return cli.table([["policy", "conversion", "completion", "return", "questions", "by question"], *rows])


def _shadow(policy: LeadPolicy, chats: Sequence[Chat], path: str) -> None:
    turns = [
        (chat.name, turn, acted, proposed)
        for chat, *both in zip(
            chats, replay(FlowPolicy(policy.flow), chats), replay(policy, chats), strict=True
        )
        for turn, (acted, proposed) in enumerate(zip(*both, strict=True), 1)
    ]
    log.info(
        "%s: %d disagreements with the flow in %d turns", path, log_disagreements(path, turns), len(turns)
    )


def chat(policy: LeadPolicy, shadow: str | None) -> None:
    assistant = Assistant(policy, shadow, datetime.now().isoformat(timespec="seconds"))
    say(policy.flow.start)
    with suppress(EOFError):
        while not assistant.over:
            say(assistant.reply(hear()))

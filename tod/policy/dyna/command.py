"""`python -m tod.policy dyna`."""

import logging
import random
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np

from tod import cli
from tod.errors import UserError
from tod.policy import DYNA_VARIANTS, load
from tod.policy.dyna.person import Person
from tod.policy.dyna.policy import DynaPolicy
from tod.policy.dyna.task import Goal, Task, generated_task, read_task
from tod.policy.dyna.training import PRESETS, REPORT_EVERY, Trainer, evaluate, random_agent, rule_agent, train
from tod.policy.report import Chart, Report, mean_interval, sparkline, with_margin

log = logging.getLogger(__name__)
SCORES = ("success_rate", "mean_reward", "mean_turns")


def run(arguments: Namespace) -> Report | None:
    variants = list(dict.fromkeys(DYNA_VARIANTS if "all" in arguments.variant else arguments.variant))
    if (arguments.save or arguments.chat) and len(variants) * arguments.seeds > 1:
        raise UserError("--save and --chat take one policy; give one --variant and one seed")
    start = cast(DynaPolicy, load(arguments.load, "dyna")) if arguments.load else None
    task = _task(arguments, start)
    settings = replace(PRESETS[arguments.preset], k=arguments.k or PRESETS[arguments.preset].k)
    epochs = (0 if start else 300) if arguments.epochs is None else arguments.epochs
    runs: dict[str, list[dict[str, Any]]] = {variant: [] for variant in variants}
    for variant in variants:
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            goals, unseen = split(task.goals, arguments.held_out, seed)
            trainer = Trainer(task, goals, replace(settings, variant=variant), seed, start)
            result: dict[str, Any] = {"seed": seed} | train(trainer, epochs)
            if unseen:
                result["held_out"] = evaluate(task, unseen, trainer.policy, trainer.policy.masked, seed)
                result["held_out"]["reachable"] = _reachable(task, unseen)
            log.info("%s, seed %d: success %.3f", variant, seed, result["success_rate"])
            runs[variant].append(result)
    if arguments.save:
        trainer.policy.save(arguments.save)
    if arguments.chat:
        _chat(trainer, arguments.save)
        return None
    report = _report(task, runs, arguments.seed)
    return report._replace(record=report.record | {"epochs": epochs, "settings": asdict(trainer.settings)})


def _task(arguments: Namespace, start: DynaPolicy | None) -> Task:
    if bool(arguments.kb) != bool(arguments.goals):
        raise UserError("--kb and --goals go together; give both, or neither for the generated example")
    if arguments.kb:
        return read_task(arguments.kb, arguments.goals, start.moves if start else None, arguments.encoding)
    task = generated_task()
    if start and start.moves.all != task.moves.all:
        raise UserError(
            f"{arguments.load} was not trained on the generated example; give its --kb and --goals"
        )
    return task


def split(goals: Sequence[Goal], share: float, seed: int) -> tuple[list[Goal], list[Goal]]:
    """Goals to train on and goals held out. A goal that is listed twice stays on one side."""
    distinct = list(dict.fromkeys(map(repr, goals)))
    held = set(random.Random(seed).sample(distinct, round(share * len(distinct))))
    if share and len(held) in (0, len(distinct)):
        raise UserError(f"--held_out {share} of {len(distinct)} different goals leaves one side empty")
    return [goal for goal in goals if repr(goal) not in held], [goal for goal in goals if repr(goal) in held]


def _chat(trainer: Trainer, save: str | None) -> None:
    """Dialogues until the person leaves. One that is cut short teaches nothing."""
    person = Person(trainer.task)
    with suppress(EOFError):
        while True:
            scores = trainer.epoch(person)
            print(f"Learned from that dialogue, whose reward was {scores['mean_reward']:.0f}. Ctrl-D ends.\n")
            if save:
                trainer.policy.save(save)


def _reachable(task: Task, goals: Sequence[Goal]) -> float:
    return sum(map(task.reachable, goals)) / len(goals)


def _averaged(runs: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    """Each key's mean over the seeds and its interval; None where a seed has no value."""
    averaged: dict[str, Any] = {}
    for key in keys:
        values = [run[key] for run in runs]
        averaged[key] = None if None in values else float(np.mean(values))
        averaged[f"{key}_interval"] = None if None in values else mean_interval(values)
    return averaged


def _summary(runs: list[dict[str, Any]]) -> dict[str, Any]:
    points = zip(*(run["curve"] for run in runs), strict=True)
    curve = [{"epoch": at[0]["epoch"]} | _averaged(at, ("success_rate", "planned")) for at in points]
    summary = _averaged(runs, (*SCORES, "dialogues_to_half")) | {"curve": curve, "runs": runs}
    if "held_out" in runs[0]:
        summary["held_out"] = _averaged([run["held_out"] for run in runs], (*SCORES, "reachable"))
    return summary


def _report(task: Task, runs: dict[str, list[dict[str, Any]]], seed: int) -> Report:
    summaries = {variant: _summary(results) for variant, results in runs.items()}
    first = summaries.get("ddq") or next(iter(summaries.values()))
    baselines: dict[str, dict[str, Any]] = {
        "rule agent": evaluate(task, task.goals, rule_agent(task), False, seed),
        "random": evaluate(task, task.goals, random_agent(seed), False, seed),
        "random, no repeats": evaluate(task, task.goals, random_agent(seed), True, seed),
    }
    marks = [
        i for i, at in enumerate(first["curve"][:-1]) if at["epoch"] and at["epoch"] % REPORT_EVERY == 0
    ][:3]
    held = ["held out"] if "held_out" in first else []

    def cell(record: dict[str, Any], key: str, digits: int = 3) -> str:
        return (
            "-"
            if record.get(key) is None
            else with_margin(record[key], record.get(f"{key}_interval"), digits)
        )

    earlier = [f"at {first['curve'][mark]['epoch']}" for mark in marks]
    rows = [["agent", *earlier, "success", *held, "reward", "turns", "dialogues to 50%", "success by epoch"]]
    for name, s in (summaries | baselines).items():
        curve = s.get("curve")
        rows.append([name, *(cell(curve[mark], "success_rate") if curve else "-" for mark in marks)])
        rows[-1] += [cell(s, "success_rate"), *(cell(s.get("held_out", {}), "success_rate") for _ in held)]
        rows[-1] += [cell(s, "mean_reward", 1), cell(s, "mean_turns", 1), cell(s, "dialogues_to_half", 0)]
        rows[-1].append(sparkline([at["success_rate"] for at in curve]) if curve else "")
    reachable = _reachable(task, task.goals)
    heading = f"Simulated users with {len(task.goals)} goals; the table can satisfy {reachable:.3f} of them"
    curves = {
        name: ([at["epoch"] for at in s["curve"]], [at["success_rate"] for at in s["curve"]])
        for name, s in summaries.items()
    }
    record = {key: value for key, value in first.items() if key not in ("curve", "runs")}
    record |= {"reachable": reachable, "variants": summaries, "baselines": baselines}
    return Report(f"{heading}\n\n{cli.table(rows)}", record, [Chart("epoch", "success rate", curves)])

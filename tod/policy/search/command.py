"""`python -m tod.policy search`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, cast

from tod import cli
from tod.corpus.text import fold
from tod.errors import UserError, suggestion
from tod.policy import TABLE_POLICIES, load
from tod.policy.report import Chart, Report, mean_interval, sparkline, with_margin
from tod.policy.search import catalogue
from tod.policy.search.policy import SearchPolicy
from tod.policy.search.simulation import CURVE_TURNS, converse, evaluate, seekers
from tod.policy.search.table import Table, read
from tod.policy.terminal import hear, say

GAMMAS = (0, 0.2, 0.5, 0.8, 1)
LESSONS = (0, 10, 30, 100, 300)  # conversations learned from, at each point of the learning curve


def run(arguments: Namespace) -> Report | None:
    policy, report = _policy(arguments), None
    if arguments.chat:
        with suppress(EOFError):
            chat(policy)
    else:
        example = {} if arguments.table or arguments.load else catalogue.KNOWS
        knows = _shares(arguments.knows, policy.table) if arguments.knows else example
        report = measure(policy, arguments.targets, knows, arguments.seed)
    if arguments.save:
        policy.save(arguments.save)
    return report


def _policy(arguments: Namespace) -> SearchPolicy:
    if arguments.table and arguments.load:
        raise UserError("a saved policy holds its table; give --load or --table, not both")
    if arguments.attributes and not arguments.table:
        raise UserError("--attributes names the columns of --table; give that too")
    if arguments.load:
        base = cast(SearchPolicy, load(arguments.load, "search"))
    elif arguments.table:
        base = SearchPolicy(read(arguments.table, arguments.attributes or (), arguments.encoding), "fusion")
    else:
        base = SearchPolicy(catalogue.catalogue(), "fusion", rules=catalogue.RULES)
    flags = {"name": "policy", "limit": "limit", "gamma": "gamma", "rules": "terminal", "seed": "seed"}
    given = {setting: getattr(arguments, flag) for setting, flag in flags.items()}
    return base.but(**{setting: value for setting, value in given.items() if value is not None})


def _shares(pairs: Sequence[str], table: Table) -> dict[str, float]:
    shares = {}
    for slot, _, share in (pair.rpartition("=") for pair in pairs):
        if not (share.replace(".", "", 1).isdecimal() and float(share) <= 1 and slot):
            raise UserError(f"--knows {slot}={share}: expected a column, = and a share from 0 to 1")
        if slot not in table.columns:
            raise UserError(f"--knows: {slot!r} is no attribute; {suggestion(slot, table.columns)}")
        shares[slot] = float(share)
    return shares


def measure(policy: SearchPolicy, targets: int, knows: Mapping[str, float], seed: int) -> Report:
    """Compare the four policies and sweep γ. With `knows`, also learn what such users can answer."""
    table, turns = policy.table, list(range(1, CURVE_TURNS + 1))
    users = seekers(table, policy.terminal, targets, f"test {seed}", {})
    scores = {name: evaluate(policy.but(name=name), users)[0] for name in TABLE_POLICIES}
    sweep = {
        gamma: evaluate(policy.but(name="fusion", gamma=gamma), users)[0]["mean_turns"] for gamma in GAMMAS
    }
    record = scores[policy.name] | {"policy": policy.name, "policies": scores, "gamma_sweep": sweep}
    record |= {"rows": table.size, "attributes": list(table.columns), "targets": targets}
    parts = [
        f"{table.size:,} rows, {len(table.columns)} attributes, {targets:,} simulated users who know their row",
        _scoreboard(scores),
        cli.table([["γ", *sweep], ["fusion's turns", *(f"{mean:.3f}" for mean in sweep.values())]]),
    ]
    charts = [
        Chart("turns", "share found", {name: (turns, s["success_by_turn"]) for name, s in scores.items()})
    ]
    if knows:
        learning = _learning(policy, targets, knows, seed)
        parts, record["learning"] = [*parts, learning.text], learning.record
        charts += learning.charts
    return Report("\n\n".join(parts), record, charts)


def _learning(policy: SearchPolicy, targets: int, knows: Mapping[str, float], seed: int) -> Report:
    """The learners are copies: what simulated users know is not saved as if real ones had said it."""
    users = seekers(policy.table, policy.terminal, targets, f"test {seed}", knows)
    teachers = seekers(policy.table, policy.terminal, LESSONS[-1], f"lessons {seed}", knows)
    scores = {name: evaluate(policy.but(name=name), users)[0] for name in ("random", "priority")}
    curves, lines = {}, []
    for name in ("entropy", "fusion"):
        learner = policy.but(name=name)
        stages = [evaluate(learner, users)]
        for start, stop in pairwise(LESSONS):
            for teacher in teachers[start:stop]:
                converse(learner, teacher, learn=True)
            stages.append(evaluate(learner, users))
        saved, rates = stages[0][1] - stages[-1][1], {s: learner.answer_rate(s) for s in policy.table.columns}
        gain = {"turns_saved": float(saved.mean()), "turns_saved_interval": mean_interval(saved)}
        scores |= {name: stages[0][0], f"{name}, learned": stages[-1][0] | gain | {"answer_rates": rates}}
        curves[name] = (LESSONS, [stage["mean_turns"] for stage, _ in stages])
        lines.append(f"{name} saves {with_margin(saved.mean(), mean_interval(saved))} turns")
    heading = "Simulated users who know only some attributes: " + " ".join(
        f"{s}={p}" for s, p in knows.items()
    )
    text = f"{heading}\n\n{_scoreboard(scores)}\n\nAfter {LESSONS[-1]} conversations, {' and '.join(lines)}."
    return Report(
        text, {"knows": knows, "policies": scores}, [Chart("conversations learned from", "turns", curves)]
    )


def _scoreboard(scores: Mapping[str, dict[str, Any]]) -> str:
    rows = [
        [
            name,
            with_margin(s["mean_turns"], s["mean_turns_interval"]),
            *(f"{s[share]:.3f}" for share in ("success_rate", "success_within_3")),
            sparkline(s["success_by_turn"]),
        ]
        for name, s in scores.items()
    ]
    return cli.table([["policy", "turns", "success", "within 3", "by turn"], *rows])


def chat(policy: SearchPolicy) -> None:
    """One search by a person. The policy learns which of its questions they could answer."""
    table, known, declined = policy.table, dict[str, str](), set[str]()
    say("Think of an item. Press Enter when you don't know an answer.")
    while slot := policy.next_slot(known, declined):
        rows, column = table.matches(known), table.columns[slot]
        say(f"{len(rows):,} are left. {slot}? (such as {', '.join(column.commonest(rows, 3))})")
        while (answer := hear()) and not len(table.matches(known | {slot: answer})):
            say(f"None has that; {suggestion(fold(answer), column.commonest(rows, 5000))}")
        policy.learn(known, slot, bool(answer))
        if answer:
            known[slot] = answer
        else:
            declined.add(slot)
    offered = policy.offer(known)
    say(f"Here are {len(offered)} of {len(table.matches(known)):,}:")
    print("\n".join(f"  {table.describe(row)}" for row in offered))

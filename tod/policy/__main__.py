"""Train, measure and try a policy that chooses what the bot asks next."""

import argparse
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from math import inf
from pathlib import Path

from tod.cli import Parser, run
from tod.errors import UserError
from tod.files import write_json
from tod.policy import DYNA_VARIANTS, TABLE_POLICIES

_INPUTS, _OUTPUTS = ("table", "kb", "goals", "logs", "flow", "load"), ("json", "plot", "save", "shadow")
_LEARNERS = ("dqn", "target", "double", "dueling")


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    _check_outputs(arguments)
    report = import_module(f"tod.policy.{arguments.system}.command").run(arguments)
    if report:
        print(report.text)
        if arguments.json:
            write_json(arguments.json, {"format_version": 1, "seed": arguments.seed, **report.record})
        if arguments.plot:
            report.draw(arguments.plot)


def _check_outputs(arguments: argparse.Namespace) -> None:
    given = {flag: Path(path) for flag in (*_INPUTS, *_OUTPUTS) if (path := getattr(arguments, flag, None))}
    if arguments.chat and (arguments.json or arguments.plot):
        raise UserError("--chat measures nothing, so there is no --json or --plot to write; run them apart")
    if arguments.plot and given["plot"].suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"--plot {arguments.plot}: end the name in .png, .svg or .pdf")
    for flag in (flag for flag in _OUTPUTS if flag in given):
        if given[flag].is_dir() or any(parent.is_file() for parent in given[flag].parents):
            raise UserError(f"--{flag} {given[flag]}: no file can be written there; name another")
        for other, path in given.items():
            if (
                path.resolve() == given[flag].resolve()
                and other != flag
                and {flag, other} != {"save", "load"}
            ):
                raise UserError(f"--{flag} {path} would overwrite the file of --{other}; name another")


def _within(kind: Callable[[str], float], least: float, most: float = inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least} and {most}")
        return kind(text)

    return number


def _parser() -> Parser:
    parser = Parser(prog="python -m tod.policy", description=__doc__)
    systems = parser.add_subparsers(dest="system", required=True)
    for name, add_arguments, about in (
        ("search", _search, "find a row of a table in few questions, by entropy and value iteration"),
        ("dyna", _dyna, "learn a booking policy by Deep Dyna-Q"),
        ("leads", _leads, "learn from logged sales chats what to ask to obtain contact details"),
    ):
        example = "With no arguments it runs a generated example."
        add = systems.add_parser(
            name, help=about, description=f"{about.capitalize()}. {example}"
        ).add_argument
        add_arguments(add)
        add("--encoding", default="utf-8-sig", help="of a CSV file (default: UTF-8)")
        add("--seed", type=_within(int, 0), default=0, help="default: 0")
        add("--chat", action="store_true", help="be the user yourself")
        add("--load", metavar="FILE", help="start from a saved policy")
        add("--save", metavar="FILE", help="save the policy, as JSON")
        add("--json", metavar="FILE", help="write the results")
        add("--plot", metavar="FILE", help="draw the curves as .png, .svg or .pdf")
    return parser


def _search(add: Callable[..., object]) -> None:
    add("--table", metavar="FILE", help="CSV, XLSX or JSON, one row for each item")
    add(
        "--attributes",
        nargs="+",
        metavar="COLUMN",
        help="what to ask for, in order of priority (default: all)",
    )
    add("--policy", choices=TABLE_POLICIES, help="the one to save or chat with (default: fusion)")
    add("--limit", type=_within(int, 1), help="offer once this few rows are left (default: 10)")
    add("--gamma", type=_within(float, 0, 1), help="the discount of value iteration (default: 0.8)")
    add(
        "--terminal",
        nargs="+",
        metavar="RULE",
        help="what is enough: a+b, or a count (default: from the table)",
    )
    add(
        "--knows",
        nargs="+",
        metavar="COLUMN=SHARE",
        help="the share of simulated users who know an attribute",
    )
    add("--targets", type=_within(int, 2, 1e6), default=1000, help="simulated users (default: 1000)")


def _dyna(add: Callable[..., object]) -> None:
    add("--kb", metavar="FILE", help="the table to book from: CSV, XLSX or JSON")
    add("--goals", metavar="FILE", help="users' goals, as JSON")
    add("--preset", choices=("default", "paper"), default="default", help="the learner's settings")
    add("--variant", nargs="+", choices=(*DYNA_VARIANTS, "all"), default=["ddq"], help="default: ddq")
    add(
        "--k",
        type=_within(int, 1, 1e4),
        help="dialogues an epoch, real one included (default: 60; paper: 10)",
    )
    add("--epochs", type=_within(int, 0), help="default: 300, or 0 with --load")
    add("--seeds", type=_within(int, 1), default=1, help="how many seeds to run, from --seed up (default: 1)")
    add(
        "--held_out",
        type=_within(float, 0, 0.9),
        default=0,
        help="the share of goals to keep out of training",
    )


def _leads(add: Callable[..., object]) -> None:
    add(
        "--logs", metavar="FILE", help="logged chats as CSV, XLSX or JSON; or STAR's .jsonl.gz, or its folder"
    )
    add("--flow", metavar="FILE", help="the configured flow, as YAML")
    add("--learner", nargs="+", choices=(*_LEARNERS, "all"), default=["dueling"], help="default: dueling")
    add(
        "--encoder",
        metavar="MODEL",
        help="a Hugging Face id or folder (default: hashed characters and words)",
    )
    add("--steps", type=_within(int, 1), help="the most minibatches of Q-learning (default: 2000)")
    add("--chats", type=_within(int, 50, 1e6), default=40000, help="logs to simulate (default: 40000)")
    add("--shadow", metavar="FILE", help="let the flow act, and append to FILE where the policy disagrees")
    add("--write_example", metavar="FOLDER", help="write the example's flow.yaml and logs.csv, and stop")


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are too small to share between cores
    run(main)

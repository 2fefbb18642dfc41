"""Wall time and peak memory of each command as a whole process, on a generated corpus and one ten times its size."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.memory import peak_resident
from tod.cli import Parser, run, table
from tod.errors import UserError

_TRAIN = "--model scratch:tiny --layers 2 --state_format update --name_tokens --db_marker --constrained"
_AGENT = """import sys; from tod import Agent
agent = Agent.from_pretrained("{model}", data="corpus")
for line in sys.stdin: agent.conversation().say(line)"""
_SCORE = 'from tod.metrics import Evaluator; Evaluator("corpus").score("predictions.json").intervals'
COMMANDS = {
    "data_prep.demo": "-m data_prep.demo --out corpus --dialogues {dialogues} --seed 7",
    "data_prep.check": "-m data_prep.check corpus",
    "data_prep.serialize": "-m data_prep.serialize corpus --out text.txt",
    "data_prep.review export": "-m data_prep.review export corpus --out review.xlsx",
    "data_prep.review apply": "-m data_prep.review apply corpus review.xlsx --out corrected",
    "tod.train, one epoch": f"-m tod.train --data corpus --output_dir run {_TRAIN} --num_train_epochs 1",
    "tod.eval RUN": "-m tod.eval {model} --data corpus --save-predictions predictions.json",
    "tod.eval --predictions --html": "-m tod.eval --predictions predictions.json --data corpus --html report.html",
    "Evaluator.score": f"-c {shlex.quote(_SCORE)}",
    "tod.chat, piped": "-m tod.chat {model} --data corpus",
    "Agent.say": f"-c {shlex.quote(_AGENT)}",
    "tod.hub export": "-m tod.hub export run exported",
}
MODULES = [
    *(f"tod.{name}" for name in ("train", "eval", "chat", "serve", "hub", "policy")),
    *(
        f"data_prep.{name}"
        for name in ("multiwoz", "unified", "table", "demo", "translate", "review", "check")
    ),
    "data_prep.serialize",
]


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("model", metavar="RUN", help="trained on the generated corpus, as by `make demo`")
    parser.add_argument("--dialogues", type=int, default=120, help="in the smaller corpus (default: 120)")
    arguments = parser.parse_args(argv)
    rows = [["", "s", "MB", "s at 10×", "MB at 10×"], *([name] for name in COMMANDS)]
    for dialogues in (arguments.dialogues, 10 * arguments.dialogues):
        turns = "我想找一家餐厅，想吃川菜，在北城。\n" * (dialogues // 6)
        with TemporaryDirectory() as folder:
            for row, command in zip(rows[1:], COMMANDS.values(), strict=True):
                words = [
                    w.format(dialogues=dialogues, model=Path(arguments.model).resolve())
                    for w in shlex.split(command)
                ]
                seconds, megabytes = measure(words, folder, turns)
                row += [f"{seconds:.1f}", f"{megabytes:.0f}"]
    print(table(rows))
    for flag, status in (("--help", 0), ("--no_such_flag", 2)):
        seconds, slowest = max((measure(["-m", name, flag], ".", "", status)[0], name) for name in MODULES)
        print(f"{flag}: at most {seconds:.2f} s ({slowest})")


def measure(words: list[str], folder: str, piped: str, expected: int = 0) -> tuple[float, float]:
    with TemporaryDirectory() as scratch:
        given, log = Path(scratch, "input"), Path(scratch, "log")
        given.write_text(piped, "utf-8")
        started = time.perf_counter()
        with given.open() as source, log.open("w") as sink:
            child = subprocess.Popen(
                [sys.executable, *words], cwd=folder, stdin=source, stdout=sink, stderr=sink
            )
            _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) != expected:
            raise UserError(f"python {shlex.join(words)} failed: {log.read_text('utf-8')[-500:]}")
    return time.perf_counter() - started, peak_resident(usage) / 2**20


if __name__ == "__main__":
    run(main)

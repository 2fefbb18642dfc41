"""Wall time and peak memory of each command as a whole process, on a generated input and one ten times its size."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.harness import isolated
from benchmarks.memory import peak_resident
from tod.cli import Parser, run, table
from tod.corpus import Corpus
from tod.errors import UserError

_TRAIN = "--model scratch:tiny --layers 2 --state_format update --name_tokens --db_marker --constrained"
_SCORE = 'from tod.metrics import Evaluator; Evaluator("corpus").score("predictions.json").intervals'
_AGENT = """import sys; from tod import Agent
agent = Agent.from_pretrained("model", data="corpus")
for chat in sys.stdin.read().split("/new\\n"): list(map(agent.conversation().say, chat.splitlines()))"""
_SERVE = """from benchmarks.serve import server; from tod.corpus import Corpus
with server("model", "corpus") as client: list(map(client.play, Corpus("corpus").split("test")[:{chats}]))"""
# The name, what the size counts, and Python's arguments.
COMMANDS = [
    ("data_prep.demo", "dialogues", "-m data_prep.demo --out corpus --dialogues {dialogues} --seed 11"),
    ("data_prep.multiwoz", "copies", "-m data_prep.multiwoz --source multiwoz --out converted"),
    ("data_prep.unified", "dialogues", "-m data_prep.unified --source unified.json --out from-unified"),
    ("data_prep.table.example", "logs", "-m data_prep.table.example --out log --dialogues {logs}"),
    ("data_prep.table", "logs", "-m data_prep.table --source log/chats.csv --db log/场馆.csv --out from-log"),
    ("data_prep.check", "dialogues", "-m data_prep.check corpus"),
    ("data_prep.serialize", "dialogues", "-m data_prep.serialize corpus --out text.txt"),
    (
        "data_prep.translate",
        "dialogues",
        "-m data_prep.translate corpus --to ja --out ja --endpoint {url} --model m",
    ),
    ("data_prep.review export", "dialogues", "-m data_prep.review export corpus --out review.xlsx"),
    ("data_prep.review apply", "dialogues", "-m data_prep.review apply corpus review.xlsx --out corrected"),
    ("tod.train", "dialogues", f"-m tod.train --data corpus --output_dir run {_TRAIN} --num_train_epochs 1"),
    ("tod.eval RUN", "tested", "-m tod.eval model --data corpus --save-predictions predictions.json"),
    ("tod.eval FILE --html", "tested", "-m tod.eval predictions.json --data corpus --html report.html"),
    ("Evaluator.score", "tested", f"-c {shlex.quote(_SCORE)}"),
    ("tod.chat", "chats", "-m tod.chat model --data corpus"),
    ("Agent, say", "chats", f"-c {shlex.quote(_AGENT)}"),
    ("tod.serve, one client", "chats", f"-c {shlex.quote(_SERVE)}"),
    ("tod.hub export", "", "-m tod.hub export model exported"),
    ("tod.policy search", "rows", "-m tod.policy search --table catalogue.csv"),
    ("tod.policy dyna", "epochs", "-m tod.policy dyna --epochs {epochs}"),
    ("tod.policy leads", "logs", "-m tod.policy leads --chats {logs}"),
]
SIZES = {"dialogues": 600, "tested": 50, "chats": 5, "logs": 4000, "rows": 50_000, "epochs": 30, "copies": 1}


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument(
        "model", type=Path, metavar="RUN", help="trained on the generated corpus, as by `make demo`"
    )
    parser.add_argument(
        "--multiwoz", type=Path, metavar="DIR", help="ConvLab-2's data folder, to convert too"
    )
    arguments = parser.parse_args(argv)
    commands = [command for command in COMMANDS if arguments.multiwoz or command[1] != "copies"]
    small, large = (list(time_all(commands, arguments.model, arguments.multiwoz, scale)) for scale in (1, 10))
    rows = [
        (name, f"{SIZES[unit]:,} {unit}" if unit else "", *first, *second)
        for (name, unit, _), first, second in zip(commands, small, large, strict=True)
    ]
    print(table([("", "input", "s", "MB", "s at 10×", "MB at 10×"), *rows]))
    modules = {words.split()[1] for *_, words in COMMANDS if words.startswith("-m")} | {"tod.serve"}
    for flag, status in (("--help", 0), ("--no_such_flag", 2)):
        seconds, slowest = max((measure(["-m", name, flag], Path(), "", status)[0], name) for name in modules)
        print(f"{flag}: at most {seconds:.2f} s ({slowest})")


def time_all(
    commands: list[tuple[str, str, str]], model: Path, multiwoz: Path | None, scale: int
) -> Iterator[tuple[str, str]]:
    sizes, turns = {unit: size * scale for unit, size in SIZES.items()}, ""
    with TemporaryDirectory() as name, inputs.instant_translator() as url:
        folder = Path(name)
        shutil.copytree(model, folder / "model")  # evaluation leaves its scores there
        for _, _, command in commands:
            words = [word.format(url=url, **sizes) for word in shlex.split(command)]
            seconds, megabytes = measure(words, folder, turns)
            yield f"{seconds:.1f}", f"{megabytes:.0f}"
            # Apart, since a child's peak memory counts its parent's at the fork.
            turns = turns or isolated(write_inputs, folder, multiwoz, sizes)


def write_inputs(folder: Path, multiwoz: Path | None, sizes: dict[str, int]) -> str:
    """Beside the corpus that the first command made. Returns the turns to pipe into a chat."""
    corpus = Corpus(folder / "corpus")
    inputs.write_unified(corpus, folder / "unified.json")
    inputs.write_catalogue(sizes["rows"], folder / "catalogue.csv")
    if multiwoz:
        inputs.repeat_multiwoz(multiwoz, sizes["copies"], folder / "multiwoz")
    chats = corpus.split("test")[: sizes["chats"]]
    return "/new\n".join("".join(turn.user + "\n" for turn in chat.turns) for chat in chats)


def measure(words: list[str], folder: Path, piped: str, expected: int = 0) -> tuple[float, float]:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENAI_API_KEY": "unused"}
    with TemporaryDirectory() as scratch:
        given, log = Path(scratch, "input"), Path(scratch, "log")
        given.write_text(piped, "utf-8")
        started = time.perf_counter()
        with given.open() as source, log.open("w") as sink:
            child = subprocess.Popen(
                [sys.executable, *words], cwd=folder, env=environment, stdin=source, stdout=sink, stderr=sink
            )
            _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) != expected:
            raise UserError(f"python {shlex.join(words)} failed: {log.read_text('utf-8')[-500:]}")
    return time.perf_counter() - started, peak_resident(usage) / 2**20


if __name__ == "__main__":
    run(main)

"""Start `tod.serve` on loopback and play the same dialogues to it one by one, then many at once.

Every reply under load is compared with the reply that the same turn got alone, so a crossed state would show.
"""

import json
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from tod.cli import Parser, run, table
from tod.corpus import Corpus, Dialogue
from tod.errors import UserError
from tod.files import write_json


def book(_: object) -> str:
    """Later turns read the reference, so it must be the same in both runs."""
    return "DEMO-000000"


@dataclass
class Played:
    seconds: list[float] = field(default_factory=list)
    replies: list[tuple[str, Any]] = field(default_factory=list)  # text and state
    errors: int = 0
    is_own: bool = False  # the server's transcript holds this client's turns and no others


class Client:
    def __init__(self, address: str, token: str) -> None:
        self.address = address
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def play(self, dialogue: Dialogue) -> Played:
        played, said = Played(), []
        with closing(HTTPConnection(self.address, timeout=300)) as connection:

            def call(method: str, path: str, body: object = None) -> Any:
                connection.request(method, f"/v1/conversations{path}", json.dumps(body), self.headers)
                response = connection.getresponse()
                content = response.read()
                played.errors += response.status >= 400
                return json.loads(content) if content and response.status < 400 else {}

            path = "/" + call("POST", "")["id"]
            for turn in dialogue.turns:
                start = time.perf_counter()
                reply = call("POST", f"{path}/turns", {"text": turn.user})
                played.seconds.append(time.perf_counter() - start)
                if reply:
                    played.replies.append((reply["text"], reply["state"]))
                    said += [turn.user, reply["text"]]
            played.is_own = "".join(call("GET", path)["history"]).split() == "".join(said).split()
            call("DELETE", path)
        return played


@contextmanager
def server(run: str, data: str) -> Iterator[Client]:
    token = secrets.token_hex()
    command = [sys.executable, "-m", "tod.serve", run, "--data", data, "--port", "0", "--no-page"]
    command += ["--book", "benchmarks.serve:book", "--token", token]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (url := process.stdout.readline().strip()):
                raise UserError("the server did not start")
            yield Client(url.removeprefix("http://"), token)
        finally:
            process.terminate()


def measure(client: Client, dialogues: list[Dialogue], clients: int, repeats: int) -> dict[str, Any]:
    client.play(dialogues[0])  # warms up
    runs: dict[int, list[tuple[float, list[Played]]]] = {1: [], clients: []}
    for count in [1, clients] * repeats:
        with ThreadPoolExecutor(count) as pool:
            start = time.perf_counter()
            played = list(pool.map(client.play, dialogues))
            runs[count].append((time.perf_counter() - start, played))
    turns, alone = sum(len(dialogue.turns) for dialogue in dialogues), runs[1][0][1]
    result: dict[str, Any] = {"n_dialogues": len(dialogues), "n_turns": turns, "clients": clients}
    for name, count in (("one_by_one", 1), ("at_once", clients)):
        every = [(one, first) for _, played in runs[count] for one, first in zip(played, alone, strict=True)]
        p50, p95 = np.percentile([seconds for one, _ in every for seconds in one.seconds], [50, 95])
        result[name] = {
            "turns_per_second": sorted(turns / seconds for seconds, _ in runs[count]),
            "p50_ms": 1000 * p50,
            "p95_ms": 1000 * p95,
            "errors": sum(one.errors for one, _ in every),
            "differing": sum(one.replies != first.replies or not one.is_own for one, first in every),
        }
    rates = [median(result[name]["turns_per_second"]) for name in ("at_once", "one_by_one")]
    return result | {"speedup": rates[0] / rates[1]}


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m benchmarks.serve", description=__doc__)
    add = parser.add_argument
    add("run", metavar="RUN")
    add("--data", required=True, metavar="CORPUS")
    add("--clients", type=int, default=16, help="conversations at once (default: %(default)s)")
    add("--dialogues", type=int, default=48, help="the first of the test split (default: %(default)s)")
    add("--repeats", type=int, default=1, help="default: %(default)s")
    add("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args(argv)
    if min(arguments.clients - 1, arguments.dialogues, arguments.repeats) < 1:
        parser.error("--clients must be at least 2, and --dialogues and --repeats at least 1")
    dialogues = Corpus(arguments.data).split("test")[: arguments.dialogues]
    with server(arguments.run, arguments.data) as client:
        result = measure(client, dialogues, arguments.clients, arguments.repeats)
    rows: list[Sequence[object]] = [
        ("clients", "turns/s", "p50 ms", "p95 ms", "errors", "conversations that differ")
    ]
    for count, name in ((1, "one_by_one"), (arguments.clients, "at_once")):
        figures = result[name]
        rate = f"{median(figures['turns_per_second']):.1f}"
        times = (f"{figures[key]:.0f}" for key in ("p50_ms", "p95_ms"))
        rows.append((count, rate, *times, figures["errors"], figures["differing"]))
    print(table(rows))
    print(
        f"{result['speedup']:.2f}× the throughput on {len(dialogues)} dialogues of {result['n_turns']} turns."
    )
    if arguments.json:
        write_json(arguments.json, result)


if __name__ == "__main__":
    run(main)

"""Generated inputs of any size for the commands that have no generator of their own."""

import csv
import json
import random
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tod.corpus import SPLITS, Corpus
from tod.corpus.tables import unzip_json
from tod.corpus.text import HAN
from tod.files import write_json


def write_unified(corpus: Corpus, path: Path) -> None:
    dialogues = []
    for split, dialogue in ((name, one) for name in SPLITS for one in corpus.stream(name)):
        turns = []
        for turn in dialogue.turns:
            acts = {"binary": [act._asdict() for act in turn.acts]}
            turns.append({"speaker": "user", "utterance": turn.user, "state": turn.state})
            turns.append({"speaker": "system", "utterance": turn.system, "dialogue_acts": acts})
        dialogues.append({"dialogue_id": dialogue.id, "data_split": split, "turns": turns})
    write_json(path, dialogues)


def write_catalogue(rows: int, path: Path) -> None:
    """Columns of many values to few, as names, authors and genres are."""
    chance, kinds = random.Random(rows), {"title": rows, "author": rows // 20, "press": 300, "genre": 12}
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = ([f"{name} {chance.randrange(count)}" for name, count in kinds.items()] for _ in range(rows))
        csv.writer(file).writerows([list(kinds), *cells])


def repeat_multiwoz(source: Path, times: int, folder: Path) -> None:
    """ConvLab-2's layout, with every dialogue that many times under new ids."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.zip"), copy_function=shutil.copyfile)
    for archive in source.glob("multiwoz*/*.json.zip"):
        dialogues = json.loads(unzip_json(archive))
        copies = {f"C{copy}{name}": record for copy in range(times) for name, record in dialogues.items()}
        (folder / archive.relative_to(source).with_suffix("")).write_text(json.dumps(copies))


class _Translator(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        shifted = re.sub(f"[{HAN}]", lambda char: chr(ord(char[0]) + 1), text)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        choice = {"message": {"content": shifted}, "finish_reason": "stop"}
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def instant_translator() -> Iterator[str]:
    """The address of a stand-in on loopback that shifts each Chinese character: it leaves the command's own cost."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Translator) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()

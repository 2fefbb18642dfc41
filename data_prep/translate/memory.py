"""Asking an engine for each distinct sentence once, in this run or any later one."""

import re
import sqlite3
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from data_prep.translate.engines import Engine
from tod.corpus.text import clean
from tod.errors import UserError

FORMAT_VERSION = 1


class Memory:
    """Replies are committed to an SQLite file as they arrive, so a kill loses only the requests under way."""

    def __init__(self, engine: Engine, path: Path, batch_size: int) -> None:
        self.engine, self.batch_size = engine, batch_size
        self.asked = self.recalled = 0
        self._lock, self._stopping = threading.Lock(), threading.Event()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._store = sqlite3.connect(path, check_same_thread=False, timeout=60)
            if self._store.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise UserError(f"{path}: its format is newer than this release; upgrade todtune")
            self._store.executescript(
                "CREATE TABLE IF NOT EXISTS replies (engine, source, target, PRIMARY KEY (engine, source));"
                f"PRAGMA user_version = {FORMAT_VERSION}"
            )
            query = "SELECT source, target FROM replies WHERE engine = ?"
            self._known: dict[str, str] = dict(self._store.execute(query, [engine.name]))
        except sqlite3.Error as error:
            raise UserError(
                f"{path}: not a translation memory ({error}); name another with --memory"
            ) from None

    def close(self) -> None:
        self._store.close()

    def translate(self, sentences: Iterable[str], title: str) -> dict[str, str]:
        """Sentence -> reply, which is "" where the engine gave none."""
        wanted = set(sentences)
        new = sorted(wanted - self._known.keys(), key=lambda sentence: (-len(sentence), sentence))
        self.asked, self.recalled = self.asked + len(new), self.recalled + len(wanted) - len(new)
        batches = [new[start : start + self.batch_size] for start in range(0, len(new), self.batch_size)]
        if batches:
            self._work(batches, title)
        return {sentence: self._known.get(sentence, "") for sentence in wanted}

    def _work(self, batches: list[list[str]], title: str) -> None:
        pool = ThreadPoolExecutor(self.engine.workers)
        with tqdm(total=sum(map(len, batches)), desc=title, unit=" sentences", mininterval=2) as progress:
            try:
                for done in pool.map(self._batch, batches):
                    progress.update(done)
            except BaseException:
                self._stopping.set()
                raise
            finally:
                pool.shutdown(cancel_futures=True)  # waits for the replies already paid for

    def _batch(self, sentences: list[str]) -> int:
        if self._stopping.is_set():
            return 0
        try:
            replies = dict(zip(sentences, self.engine.translate(sentences), strict=True))
        except Exception:
            self._stopping.set()
            raise
        # Empty replies are not kept: the next run may get a better one.
        kept = {
            source: clean(reply) for source, reply in replies.items() if reply and re.search(r"\w", reply)
        }
        with self._lock, self._store:
            rows = [(self.engine.name, *pair) for pair in kept.items()]
            self._store.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", rows)
            self._known.update(kept)
        for source, reply in replies.items():
            if reply is None and len(sentences) > 1:
                self._batch([source])
        return len(sentences)

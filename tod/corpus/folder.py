"""A corpus folder: `schema.json`, a JSON Lines file per split, and `db/` with a table per domain."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from tod.corpus.database import Database
from tod.corpus.dialogue import Dialogue, triples
from tod.corpus.schema import Schema
from tod.corpus.tables import SUFFIXES, Row, name_columns, read_table
from tod.corpus.text import column_key
from tod.errors import UserError, first_few, suggestion
from tod.files import parse_json, read_json, require_vacant, staged, write_json

SPLITS = ("train", "val", "test")


class Corpus:
    """Opens a folder. Splits and tables are read when asked for."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        path = self.folder / "schema.json"
        if not path.is_file():
            raise UserError(
                f"{folder} is not a corpus: it has no schema.json. The data_prep commands write one"
            )
        self.schema = Schema.from_json(read_json(path), str(path))

    def has(self, split: str) -> bool:
        path = self.folder / f"{split}.jsonl"
        return path.is_file() and path.stat().st_size > 0

    def split(self, split: str) -> list[Dialogue]:
        return list(self.stream(split))

    def stream(self, split: str) -> Iterator[Dialogue]:
        return (dialogue for _, dialogue in self.located(split))

    def located(
        self, split: str, report: Callable[[str], None] | None = None
    ) -> Iterator[tuple[str, Dialogue]]:
        """Each dialogue with its file and line. With `report`, a bad line is reported and passed over."""
        path, tracked, seen = self.folder / f"{split}.jsonl", set(self.schema.tracked), set()
        if not self.has(split):
            raise UserError(f"{path}: the corpus has no {split} dialogues")
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                where = f"{path}, line {number}"
                try:
                    dialogue = Dialogue.from_json(parse_json(_decoded(line, where), path, number), where)
                    if dialogue.id in seen:
                        raise UserError(f"{where}: the id {dialogue.id!r} is used twice")
                    seen.add(dialogue.id)
                    self._require_tracked(dialogue, tracked, where)
                except UserError as error:
                    if report is None:
                        raise
                    report(str(error))
                else:
                    yield where, dialogue

    @staticmethod
    def _require_tracked(dialogue: Dialogue, tracked: set[tuple[str, str]], where: str) -> None:
        for index, turn in enumerate(dialogue.turns):
            for domain, slot, _ in triples(turn.state):
                if (domain, slot) not in tracked:
                    hint = suggestion(f"{domain} {slot}", sorted(map(" ".join, tracked)))
                    problem = f"schema.json does not track '{domain} {slot}'"
                    raise UserError(f"{where}, turns[{index}].state: {problem}; {hint}")

    @property
    def table_files(self) -> list[Path]:
        # Names that start with . or ~ are the system's own files and a spreadsheet's locks.
        return sorted(path for path in self.folder.glob("db/[!.~]*") if path.suffix.lower() in SUFFIXES)

    @cached_property
    def database(self) -> Database:
        domains = {column_key(name): name for name in self.schema.domains}
        database = Database(self.schema, {})
        tables = database.tables
        for path in self.table_files:
            stem = path.stem.removesuffix(".json")
            domain = stem if stem in self.schema.domains else domains.get(column_key(stem))
            if domain is None:
                hint = suggestion(stem, self.schema.domains)
                raise UserError(f"{path}: a table is named after its domain, and {stem!r} is none; {hint}")
            if domain in tables:
                raise UserError(f"{path}: the domain {domain!r} has two tables; remove one")
            slots = self.schema.domains[domain].slots
            tables[domain] = name_columns(read_table(path, columns=slots), slots)
            if tables[domain] and not any(slots.keys() & row.keys() for row in tables[domain]):
                raise UserError(
                    f"{path}: no column is named after a slot of {domain}: {first_few(slots, 12)}"
                )
            database.require_comparable(domain, path)
        return database

    def fingerprint(self, *splits: str) -> str:
        """A short hash of the schema, the tables and these splits."""
        digest = hashlib.sha256(json.dumps(self.schema.to_json(), sort_keys=True).encode())
        for path in [
            *self.table_files,
            *(self.folder / f"{split}.jsonl" for split in splits if self.has(split)),
        ]:
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:12]


def _decoded(line: bytes, where: str) -> str:
    try:
        return line.decode("utf-8-sig").rstrip()
    except UnicodeError:
        raise UserError(f"{where}: not UTF-8 text; save the file as UTF-8") from None


def write_corpus(
    folder: str | Path,
    schema: Schema,
    splits: Mapping[str, Iterable[Dialogue]],
    tables: Mapping[str, list[Row]] | None = None,
    notes: Mapping[str, object] | None = None,
) -> Corpus:
    """Write a new corpus, whole or not at all. Splits may be generators; `notes` are further JSON files."""
    require_vacant(folder)
    with staged(folder) as draft:
        draft.mkdir()
        for split, dialogues in splits.items():
            with (draft / f"{split}.jsonl").open("w", encoding="utf-8", newline="\n") as lines:
                lines.writelines(json.dumps(d.to_json(), ensure_ascii=False) + "\n" for d in dialogues)
        for domain, rows in (tables or {}).items():
            if Path(domain).name != domain:
                raise UserError(f"the domain {domain!r} cannot name a table file; rename it")
            write_json(draft / "db" / f"{domain}.json", rows)
        for name, content in {**(notes or {}), "schema.json": schema.to_json()}.items():
            write_json(draft / name, content)
    return Corpus(folder)

"""What a translated corpus keeps beside its data: the glossary, and where its source is."""

import os
from pathlib import Path

from tod.errors import UserError
from tod.files import read_json, require_version

FORMAT_VERSION = 1
GLOSSARY = "glossary.json"
RECORD = "translation.json"


def notes(out: Path, source: Path, glossary: object) -> dict[str, object]:
    """The path is relative, so the two corpora can move together."""
    relative = os.path.relpath(source.resolve(), out.resolve())
    return {GLOSSARY: glossary, RECORD: {"format_version": FORMAT_VERSION, "source": relative}}


def source_of(folder: Path) -> Path | None:
    if not (folder / RECORD).is_file():
        return None
    record = read_json(folder / RECORD)
    require_version(record, FORMAT_VERSION, folder / RECORD)
    if not isinstance(record.get("source"), str):
        raise UserError(f'{folder / RECORD}: expected "source", the path of the corpus that was translated')
    return (folder.resolve() / record["source"]).resolve()


def carried_notes(folder: Path, out: Path) -> dict[str, object]:
    """The notes of a corrected copy."""
    source = source_of(folder)
    return (
        notes(out, source, read_json(folder / GLOSSARY)) if source and (folder / GLOSSARY).is_file() else {}
    )

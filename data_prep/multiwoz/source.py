"""Reading MultiWOZ from ConvLab-2's `data/` layout or from the original 2.1 release, as a folder or a zip."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from data_prep.delexicalize import squeeze
from data_prep.multiwoz.ontology import TABLES
from tod.corpus import SPLITS, Row
from tod.corpus.text import HAN
from tod.errors import UserError, first_few
from tod.files import parse_json

Raw = dict[str, dict[str, Any]]
"""dialogue id -> its record in MultiWOZ's own format"""

_LAYOUTS = "ConvLab-2's data folder (it holds multiwoz/ and multiwoz_zh/) or the original MultiWOZ_2.1.zip"


class Translation:
    """`multiwoz_zh/`: the glossary, and each dialogue's text, by translators where they corrected it."""

    def __init__(self, folder: Traversable) -> None:
        self._folder = folder
        with expecting(file := folder / "vocab_dict.json", "ConvLab-2's glossary"):
            self.glossary: dict[str, dict[str, dict[str, str]]] = {
                domain: {slot: {en: zh.strip() for en, zh in pairs.items()} for slot, pairs in slots.items()}
                for domain, slots in _json(file)["value_set"].items()
            }
        self._texts: dict[str, list[str]] = {}
        for part in (*SPLITS, "human_val"):
            with expecting(file := _packed(folder, part), "Chinese MultiWOZ"):
                self._texts |= {
                    name: [turn["text"].strip() for turn in record["log"]]
                    for name, record in _dialogues(file).items()
                }
                if not any(re.search(f"[{HAN}]", text) for text in self._texts[next(reversed(self._texts))]):
                    raise ValueError("its text is not Chinese")

    def turns(self, name: str, count: int) -> list[tuple[str, str]]:
        texts = self._texts.get(name, [])
        if len(texts) // 2 != count:
            problem = f"has {len(texts) // 2} turns in Chinese and {count} in English"
            raise UserError(f"{self._folder}: dialogue {name} {problem}; use the files of one release")
        return list(zip(texts[::2], texts[1::2], strict=False))


class ConvLab:
    """`multiwoz/` with English splits and tables, and `multiwoz_zh/` with their translation."""

    def __init__(self, root: Traversable) -> None:
        self.root = root

    def file(self, split: str) -> Traversable:
        return _packed(self.root / "multiwoz", split)

    def split(self, split: str) -> Raw:
        return _dialogues(self.file(split))

    def translation(self) -> Translation:
        return Translation(self.root / "multiwoz_zh")

    def tables(self) -> dict[str, list[Row]]:
        return _tables(self.root / "multiwoz" / "db")


class Original:
    """`data.json` with every dialogue, two lists of held-out ids, and the tables beside them."""

    def __init__(self, root: Traversable) -> None:
        self.root = root

    @cached_property
    def _splits(self) -> dict[str, Raw]:
        dialogues = _dialogues(self.file("train"))
        with expecting(self.file("train"), "MultiWOZ 2.1"):
            _drop_misfit_spans(dialogues)
        for file in (self.root / "system_acts.json", self.root / "dialogue_acts.json"):
            if file.is_file():
                _add_acts(dialogues, file)
        return {split: self._hold_out(dialogues, split) for split in SPLITS[1:]} | {"train": dialogues}

    def _hold_out(self, dialogues: Raw, split: str) -> Raw:
        file = _first_file(self.root, f"{split}ListFile.txt", f"{split}ListFile.json")
        ids = dict.fromkeys(map(_plain_id, _bytes(file).decode("utf-8-sig", "replace").split()))
        if unknown := [name for name in ids if name not in dialogues]:
            problem = "are not in data.json, or are in both lists"
            raise UserError(f"{file}: {first_few(unknown)} {problem}; use the files of one release")
        if not ids:
            raise UserError(f"{file}: the list is empty; get the file again")
        return {name: dialogues.pop(name) for name in ids}

    def file(self, split: str) -> Traversable:
        return self.root / "data.json"

    def split(self, split: str) -> Raw:
        return self._splits[split]

    def translation(self) -> Translation:
        raise UserError(
            f"{self.root} is the original release, which is English only. Add --language en; for Chinese, "
            "give ConvLab-2's data folder, or leave --source out to download it"
        )

    def tables(self) -> dict[str, list[Row]]:
        return _tables(self.root)


def open_source(path: str | Path) -> ConvLab | Original:
    """Find the layout at `path`, up to two folders below it, or (given `multiwoz/` itself) just above."""
    path = Path(path)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; give {_LAYOUTS}")
    level: list[Traversable] = [path if path.is_dir() else zipfile.Path(_unzip(path, path))]
    if path.resolve().name in ("multiwoz", "multiwoz_zh") and _is_convlab(path.resolve().parent):
        level = [path.resolve().parent]
    for _ in range(3):
        if roots := list(filter(_is_convlab, level)):
            return ConvLab(_only(roots, path))
        if roots := [folder for folder in level if (folder / "data.json").is_file()]:
            return Original(_only(roots, path))
        level = [child for folder in level for child in folder.iterdir() if child.is_dir()]
    raise UserError(f"{path} holds no MultiWOZ; give {_LAYOUTS}")


@contextmanager
def expecting(place: object, kind: str) -> Iterator[None]:
    """Report data of the wrong shape, met while reading `place`, as the user's to mend."""
    try:
        yield
    except UserError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        reason = f"no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{place}: not in the format of {kind} ({reason}); get the file again") from None


def _is_convlab(folder: Traversable) -> bool:
    return _packed(folder / "multiwoz", "train").is_file() or (folder / "multiwoz/db/train_db.json").is_file()


def _only(roots: list[Traversable], path: Path) -> Traversable:
    if len(roots) > 1:
        raise UserError(f"{path} holds several copies of MultiWOZ ({first_few(roots)}); give one of them")
    return roots[0]


def _packed(folder: Traversable, name: str) -> Traversable:
    return _first_file(folder, f"{name}.json.zip", f"{name}.json")


def _first_file(folder: Traversable, *names: str) -> Traversable:
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[0])


def _unzip(content: Path | io.BytesIO, place: object) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(content)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError(
            f"{place}: not a zip archive, or cut short; get it again, or give {_LAYOUTS}"
        ) from None


def _bytes(file: Traversable) -> bytes:
    if not file.is_file():
        mend = "for English alone add --language en" if "multiwoz_zh" in str(file) else "get the source again"
        raise UserError(f"{file} is missing; {mend}, or leave --source out to download every file")
    try:
        return file.read_bytes()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{file}: the archive is damaged ({error}); get it again") from None


def _json(file: Traversable) -> Any:
    if file.name.endswith(".zip"):
        archive = zipfile.Path(_unzip(io.BytesIO(_bytes(file)), file))
        archive.root.filename = str(file)
        file = archive / file.name.removesuffix(".zip")
    return parse_json(_bytes(file), str(file))


def _plain_id(name: str) -> str:
    return name.lower().removesuffix(".json")


def _dialogues(file: Traversable) -> Raw:
    content = _json(file)
    if not isinstance(content, dict) or not content:
        raise UserError(f"{file}: expected MultiWOZ dialogues, an object keyed by id; get the file again")
    for name, record in content.items():
        if not isinstance(record, dict) or not isinstance(record.get("log"), list) or len(record["log"]) < 2:
            raise UserError(f'{file}, dialogue {name}: expected a "log" of turns; get the file again')
    return {_plain_id(name): record for name, record in content.items()}


def _drop_misfit_spans(dialogues: Raw) -> None:
    """Spans count tokens. If this release's text is not tokenised as it was for them, they all mislead."""
    turns = [turn for record in dialogues.values() for turn in record["log"][1::2]]
    fits = [
        squeeze("".join(turn["text"].split()[first : last + 1])) == squeeze(value)
        for turn in turns[:: 1 + len(turns) // 2000]
        for *_, value, first, last in turn.get("span_info", ())
    ]
    if sum(fits) <= 0.9 * len(fits):
        for turn in turns:
            turn.pop("span_info", None)


def _add_acts(dialogues: Raw, file: Traversable) -> None:
    """Give turns that have no acts those of the separate file, which counts system turns from 1."""
    with expecting(file, "MultiWOZ's system acts"):
        for name, turns in _json(file).items():
            for number, turn in enumerate(dialogues.get(_plain_id(name), {"log": []})["log"][1::2], 1):
                if not turn.get("dialog_act"):
                    turn["dialog_act"] = turns.get(str(number))


def _tables(folder: Traversable) -> dict[str, list[Row]]:
    tables = {}
    for domain, key in TABLES.items():
        file = folder / f"{domain}_db.json"
        rows = tables[domain] = _json(file)
        if not (rows and isinstance(rows, list) and all(isinstance(r, dict) and key in r for r in rows)):
            raise UserError(f"{file}: expected a list of rows, each with {key!r}; get the file again")
    return tables

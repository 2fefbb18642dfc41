"""The glossary: one translation for each domain, slot, intent and value."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from tod.corpus.tables import cell_values, numbered_rows
from tod.corpus.text import clean, column_key, fold
from tod.errors import UserError, suggestion
from tod.files import read_json, require_version

FORMAT_VERSION = 1


@dataclass
class Glossary:
    """Each part maps source to target. Names are looked up by `column_key`, and values by `fold`."""

    domains: dict[str, str] = field(default_factory=dict)
    slots: dict[str, str] = field(default_factory=dict)
    intents: dict[str, str] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)  # replaced wherever they stand
    values: dict[str, str] = field(default_factory=dict)
    slot_values: dict[str, dict[str, str]] = field(default_factory=dict)  # "domain.slot" -> its exceptions

    def value(self, domain: str, slot: str, source: str) -> str | None:
        key, exceptions = fold(source), self.slot_values.get(slot_key(domain, slot), {})
        return self.terms.get(key) or exceptions.get(key) or self.values.get(key)

    def update(self, other: "Glossary") -> None:
        for part in ("domains", "slots", "intents", "terms", "values"):
            getattr(self, part).update(getattr(other, part))
        for slot, values in other.slot_values.items():
            self.slot_values.setdefault(slot, {}).update(values)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def slot_key(domain: str, slot: str) -> str:
    return column_key(f"{domain}.{slot}")


def read_glossary(path: Path) -> Glossary:
    """A `glossary.json`, ConvLab-2's `vocab_dict.json`, or pairs of terms in JSON, CSV or XLSX."""
    if path.suffix.lower() != ".json":
        return Glossary(terms=_pairs(_table_pairs(path), path))
    content = _object(read_json(path), path)
    if "value_set" in content:
        return _from_convlab(content, path)
    if "format_version" not in content:
        return Glossary(terms=_pairs(content, path))
    require_version(content, FORMAT_VERSION, path)
    glossary, parts = Glossary(), [spec.name for spec in fields(Glossary)]
    for part in content.keys() - {"format_version"}:
        where = f"{path}, {part}"
        if part not in parts:
            raise UserError(f"{path}: unknown field {part!r}; {suggestion(part, parts)}")
        if part == "slot_values":
            slots = _object(content[part], where)
            glossary.slot_values = {
                column_key(s): _pairs(pairs, f"{where}, {s}") for s, pairs in slots.items()
            }
        else:
            setattr(glossary, part, _pairs(content[part], where, names=part not in ("terms", "values")))
    return glossary


def _table_pairs(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, row in numbered_rows(path, columns=("source", "target", "原文", "译文")):
        cells = {column_key(column): " ".join(cell_values(cell)) for column, cell in row.items()}
        source, target = cells.get("source") or cells.get("原文"), cells.get("target") or cells.get("译文")
        if not source or not target:
            raise UserError(f"{path}, row {number}: expected filled columns called source and target")
        if pairs.setdefault(fold(source), target) != target:
            raise UserError(f"{path}, row {number}: {source!r} has two translations; keep one")
    return pairs


def _from_convlab(content: dict[str, Any], path: Path) -> Glossary:
    """Its values are by slot. The commonest translation of each also serves slots that it names otherwise."""
    names = [
        _pairs(content.get(f"{part}_set", {}), f"{path}, {part}_set", True)
        for part in ("domain", "slot", "intent")
    ]
    glossary, votes = Glossary(names[0], names[1], names[2]), defaultdict[str, Counter[str]](Counter)
    for domain, slots in _object(content["value_set"], f"{path}, value_set").items():
        for slot, values in _object(slots, f"{path}, value_set, {domain}").items():
            pairs = _pairs(values, f"{path}, value_set, {domain}, {slot}")
            glossary.slot_values.setdefault(slot_key(domain, slot), {}).update(pairs)
            for source, target in pairs.items():
                votes[source][target] += 1
    glossary.values = {source: targets.most_common(1)[0][0] for source, targets in votes.items()}
    return glossary


def _object(content: Any, where: str | Path) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise UserError(f'{where}: expected an object such as {{"cheap": "便宜"}}')
    return content


def _pairs(content: Any, where: str | Path, names: bool = False) -> dict[str, str]:
    for source, target in _object(content, where).items():
        if not isinstance(target, str):
            raise UserError(f"{where}, {source}: expected its translation, as text in quotes")
    return {(column_key if names else fold)(source): clean(t) for source, t in content.items() if clean(t)}

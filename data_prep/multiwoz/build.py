"""From a source to a corpus folder."""

import logging
from collections import defaultdict
from pathlib import Path

from tqdm import tqdm

from data_prep.delexicalize import Coverage
from data_prep.multiwoz.annotation import read_goal, read_tables, read_turns
from data_prep.multiwoz.chinese import Chinese
from data_prep.multiwoz.download import download
from data_prep.multiwoz.english import English
from data_prep.multiwoz.ontology import CLOSED, SLOTS, bare_schema, named
from data_prep.multiwoz.source import ConvLab, Original, expecting, open_source
from tod.cli import uncollected
from tod.corpus import SPLITS, Corpus, Dialogue, Schema, write_corpus
from tod.corpus.dialogue import triples
from tod.errors import UserError, first_few, suggestion
from tod.files import require_vacant

LANGUAGES = ("zh", "en")

log = logging.getLogger(__name__)


def prepare(out: str | Path, source: str | Path | None = None, language: str = "zh") -> Corpus:
    """Write MultiWOZ 2.1 as a new corpus folder. Without `source`, the full release is downloaded."""
    return convert(out, source, language)[0]


def convert(out: str | Path, source: str | Path | None, language: str) -> tuple[Corpus, Coverage]:
    """`prepare`, and how many of the annotated values became placeholders."""
    if language not in LANGUAGES:
        raise UserError(f"MultiWOZ has no language {language!r}; {suggestion(language, LANGUAGES)}")
    require_vacant(out)
    source = download(language) if source is None else source
    with uncollected(freeze=False):
        release = open_source(source)
        tables = read_tables(release.tables())
        edition = Chinese(tables, release.translation()) if language == "zh" else English(tables)
        names = {row["name"]: domain for domain in ("hotel", "restaurant") for row in tables[domain]}
        splits = {split: _dialogues(release, split, edition, names) for split in SPLITS}
        _require_disjoint(splits, source)
        schema = _schema(language, edition, splits["train"])
        corpus = write_corpus(out, schema, splits, edition.tables)
    if not edition.coverage.stated:
        log.warning(
            "%s has no dialogue acts, so the responses keep their facts and have no placeholders", source
        )
    return corpus, edition.coverage


def _dialogues(
    release: ConvLab | Original, split: str, edition: English | Chinese, names: dict[str, str]
) -> list[Dialogue]:
    records = release.split(split)
    dialogues = []
    for name, record in tqdm(records.items(), desc=split, unit=" dialogues", disable=None, leave=False):
        with expecting(f"{release.file(split)}, dialogue {name}", "a MultiWOZ 2.1 dialogue"):
            dialogues.append(edition.dialogue(name, read_goal(record), list(read_turns(record, names))))
    log.info("%s: %d dialogues, %d turns", split, len(dialogues), sum(len(d.turns) for d in dialogues))
    return dialogues


def _require_disjoint(splits: dict[str, list[Dialogue]], source: str | Path) -> None:
    seen: set[str] = set()
    for split, dialogues in splits.items():
        names = {dialogue.id for dialogue in dialogues}
        if shared := sorted(names & seen):
            problem = f"{first_few(shared)} of {split} are in another split too"
            raise UserError(f"{source}: {problem}; use the files of one release")
        seen |= names


def _schema(language: str, edition: English | Chinese, train: list[Dialogue]) -> Schema:
    schema = bare_schema(language)
    values = defaultdict(set)
    for dialogue in train:
        for turn in dialogue.turns:
            for domain, name, value in triples(turn.state):
                values[domain, name].add(value)
    for english_domain, slots in SLOTS.items():
        for english_slot in slots:
            domain, name = named(english_domain, language), named(english_slot, language)
            slot = schema.domains[domain].slots[name]
            if slot.tracked:
                slot.aliases = edition.aliases(english_domain, english_slot)
            if slot.tracked and english_slot in CLOSED:
                cells = {row[name] for row in edition.tables.get(domain, ()) if name in row}
                slot.values = sorted((cells | values[domain, name]) - {schema.dontcare})
    return schema

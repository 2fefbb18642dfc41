"""Writing a corpus's turns to a spreadsheet, the most suspect first."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from data_prep.review.flags import WEIGHTS, Flag, Side, flag_turns
from data_prep.review.sheet import MAX_ROWS, editable_cells, stamp, write_sheet
from data_prep.translate.record import source_of
from tod.cli import table
from tod.corpus import SPLITS, Corpus
from tod.errors import UserError

log = logging.getLogger(__name__)


def export(corpus: Corpus, out: Path, source: Path | None, splits: Sequence[str], top: int | None) -> None:
    if out.suffix.lower() != ".xlsx":
        raise UserError(f"{out}: the name must end in .xlsx; a CSV file would lose leading zeros in Excel")
    if out.exists():
        raise UserError(
            f"{out} already exists and may hold corrections; choose a new name, or remove it first"
        )
    source = source or source_of(corpus.folder)
    if source is None:
        log.info("Without --source, the corpus that this one was translated from, numbers are not compared.")
    original = Corpus(source) if source else None
    turns = [
        turn for split in splits or filter(corpus.has, SPLITS) for turn in _flagged(corpus, original, split)
    ]
    counts = Counter(kind for flags, _ in turns for kind in {flag.kind for flag in flags})
    turns.sort(key=lambda turn: -sum(WEIGHTS[flag.kind] for flag in turn[0]))
    if len(turns[:top]) > MAX_ROWS:
        raise UserError(f"a sheet holds {MAX_ROWS:,} turns and the corpus has {len(turns):,}; give --top")
    write_sheet(out, [row for _, row in turns[:top]])
    flagged = sum(bool(flags) for flags, _ in turns)
    kinds = [(kind, counts[kind]) for kind in WEIGHTS]
    print(table([("flag", "turns"), *kinds, ("any", flagged), ("of", len(turns))]))
    print(f"\nWrote {out}. Correct the yellow cells, then:")
    print(f"python -m data_prep.review apply {corpus.folder} {out} --out NEW")


def _flagged(
    corpus: Corpus, original: Corpus | None, split: str
) -> Iterator[tuple[list[Flag], dict[str, str]]]:
    twins = {dialogue.id: dialogue for dialogue in original.stream(split)} if original else {}
    for dialogue in corpus.stream(split):
        twin = twins.get(dialogue.id)
        if original and (twin is None or len(twin.turns) != len(dialogue.turns)):
            raise UserError(
                f"{original.folder}: no {split} dialogue {dialogue.id!r} with {len(dialogue.turns)} turns; "
                "--source must be the corpus that was translated"
            )
        source = Side(original.schema, twin) if original and twin else None
        for index, flags in enumerate(flag_turns(Side(corpus.schema, dialogue), source)):
            place, cells = (split, dialogue.id, str(index + 1)), editable_cells(dialogue.turns[index])
            row = dict(zip(("split", "dialogue", "turn"), place, strict=True)) | cells
            row |= {
                "flags": "\n".join(f"{kind} ({detail})" for kind, detail in flags),
                "stamp": stamp(place, cells),
            }
            if twin:
                row |= {"source user": twin.turns[index].user, "source system": twin.turns[index].system}
            yield flags, row

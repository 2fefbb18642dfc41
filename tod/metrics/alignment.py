"""Pairing predictions with a split. Whatever is missing is refused, unless the caller asked otherwise."""

from collections.abc import Sequence
from dataclasses import replace

from tod.corpus import Dialogue
from tod.errors import UserError, first_few
from tod.metrics.predictions import Prediction, Predictions
from tod.metrics.rules import loose_id

Pairs = list[tuple[Dialogue, list[Prediction]]]


def align(dialogues: Sequence[Dialogue], found: Predictions, source: str, partial: bool) -> Pairs:
    """In the split's order. Under `partial`, a dialogue is cut to the turns that were predicted."""
    counts = [(dialogue.id, len(found.get(dialogue.id, ())), len(dialogue.turns)) for dialogue in dialogues]
    if long := [f"{name} ({given} for {wanted})" for name, given, wanted in counts if given > wanted]:
        raise UserError(f"{source}: too many turns in {first_few(long)}. Give one for each system turn")
    absent = [name for name, given, _ in counts if not given]
    short = [f"{name} ({given} of {wanted})" for name, given, wanted in counts if 0 < given < wanted]
    if len(absent) == len(dialogues):
        raise UserError(f"{source}: no dialogue has a turn")
    if (absent or short) and not partial:
        gaps = [f"{len(absent)} of {len(counts)} dialogues are missing: {first_few(absent)}"] * bool(absent)
        gaps += [f"turns are missing from {first_few(short)}"] * bool(short)
        raise UserError(
            f"{source}: {'; '.join(gaps)}. Leaving them out can raise the scores: "
            "add them, or pass --partial to score only what is there"
        )
    return [
        (replace(dialogue, turns=dialogue.turns[: len(found[dialogue.id])]), found[dialogue.id])
        for dialogue in dialogues
        if found.get(dialogue.id)
    ]


def require_states(pairs: Pairs, source: str) -> None:
    if places := [
        f"{dialogue.id} turn {number}"
        for dialogue, turns in pairs
        for number, turn in enumerate(turns, 1)
        if turn.state is None and not turn.unparseable
    ]:
        raise UserError(
            f'{source}: no "state" in {first_few(places)}. Give every turn one ({{}} if it is empty), '
            "or pass --oracle-states to put gold states in place of all"
        )


def has_responses(pairs: Pairs, source: str) -> bool:
    """False for the output of a state tracker, which has none at all."""
    if all(turn.response is None for _, turns in pairs for turn in turns):
        return False
    if places := [
        f"{dialogue.id} turn {number}"
        for dialogue, turns in pairs
        for number, (gold, turn) in enumerate(zip(dialogue.turns, turns, strict=True), 1)
        if turn.response is None and gold.response and not turn.unparseable
    ]:
        raise UserError(f'{source}: no "response" in {first_few(places)}. Give every turn one, or none')
    return True


def by_corpus_id(dialogues: Sequence[Dialogue], predictions: Predictions, source: str) -> Predictions:
    """The predictions under the split's own spelling of each id."""
    ids = {loose_id(d.id): d.id for d in dialogues} | {d.id: d.id for d in dialogues}
    found: Predictions = {}
    unknown = []
    for name, turns in predictions.items():
        corpus_id = ids.get(name, ids.get(loose_id(name)))
        if corpus_id is None:
            unknown.append(name)
        elif corpus_id in found:
            raise UserError(f"{source}: dialogue {corpus_id} is there twice, once as {name}; keep one")
        else:
            found[corpus_id] = turns
    if unknown:
        raise UserError(
            f"{source}: the split has no dialogue {first_few(unknown)}. "
            f"Its ids look like {dialogues[0].id}; check --data and --split"
        )
    return found

"""A checkpoint's predictions for a split. They resume after an interruption and shard across processes."""

import atexit
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from tod.corpus import Corpus, Dialogue
from tod.decoding.options import DecodingOptions
from tod.decoding.turns import Decoded, TurnDecoder
from tod.files import cache_folder, read_json, write_json
from tod.metrics.evaluator import oracle_names
from tod.metrics.predictions import Prediction, Predictions
from tod.model.checkpoint import Checkpoint, format_file
from tod.model.products import packed_weights

_JOURNAL_VERSION = 1

log = logging.getLogger(__name__)


def predict(
    decoder: TurnDecoder, dialogues: Sequence[Dialogue], journal: Path | None = None, **how: bool
) -> Predictions:
    """Every process decodes its share of the groups, and all of them get the whole result.

    The groups do not depend on the number of processes, so neither do the predictions.
    """
    processes = PartialState()
    share = list(enumerate(decoder.groups(dialogues)))[processes.process_index :: processes.num_processes]
    found: list[tuple[str, list[Prediction]]] = []
    total = sum(len(dialogue.turns) for _, group in share for dialogue in group)
    hidden = not processes.is_main_process or None
    with (
        tqdm(total=total, desc="decoding", unit="turn", leave=False, disable=hidden) as bar,
        packed_weights(decoder.model),
    ):
        for number, group in share:
            entry = journal / f"{number}.json" if journal else None
            if entry and entry.is_file():
                turns = [[Prediction(**turn) for turn in dialogue] for dialogue in read_json(entry)]
            else:
                turns = [
                    list(map(_prediction, dialogue)) for dialogue in decoder.decode_dialogues(group, **how)
                ]
                if entry:
                    write_json(entry, [list(map(asdict, dialogue)) for dialogue in turns])
            found += zip((dialogue.id for dialogue in group), turns, strict=True)
            bar.update(sum(map(len, turns)))
    by_id = dict(gather_object(found))
    return {dialogue.id: by_id[dialogue.id] for dialogue in dialogues}


def predict_split(
    run: str,
    corpus: Corpus,
    split: str,
    dialogues: list[Dialogue],
    options: DecodingOptions,
    oracle_states: bool = False,
    oracle_acts: bool = False,
) -> tuple[Predictions, dict[str, str]] | None:
    """The predictions and their signature fields; None on every process but the main one."""
    processes = PartialState(cpu=os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true")
    if processes.num_processes > 1:  # a process that exits with the group's threads still alive may abort
        atexit.register(processes.destroy_process_group)
    checkpoint = Checkpoint.load(run, processes.device, options.precision)
    checkpoint.require_fit(corpus)
    task = [corpus.fingerprint(split), [d.id for d in dialogues], asdict(options), oracle_states, oracle_acts]
    journal = _journal(run, task)
    if processes.is_main_process:
        verb = "resuming" if journal.is_dir() else "decoding"
        where = f" on {processes.num_processes} processes" * (processes.num_processes > 1)
        log.info("%s %d %s dialogues with %s%s", verb, len(dialogues), split, run, where)
    processes.wait_for_everyone()  # so that no other process has begun the journal by then
    decoder = TurnDecoder(checkpoint, corpus.database, options)
    predictions = predict(decoder, dialogues, journal, oracle_states=oracle_states, oracle_acts=oracle_acts)
    processes.wait_for_everyone()
    if not processes.is_main_process:
        return None
    shutil.rmtree(journal, ignore_errors=True)
    layout = checkpoint.codec.layout
    history = f"gold-utterances-{layout.history or 'all'}"
    if checkpoint.codec.serializer.updates:
        history += "+gold-state" if oracle_states else "+own-state"
    return predictions, {
        "history": history,
        "decoding": f"{options}{'-constrained' * layout.constrained}",
        "oracles": oracle_names(oracle_states, oracle_acts),
    }


def _journal(run: str, task: object) -> Path:
    """Where finished groups wait for the rest. Other weights or another task get another folder."""
    description = format_file(run)
    files = [description, *sorted(description.parent.glob("*.safetensors"))]
    job = [_JOURNAL_VERSION, [(str(path.resolve()), path.stat().st_mtime_ns) for path in files], task]
    return cache_folder() / "decoding" / hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]


def _prediction(turn: Decoded) -> Prediction:
    return Prediction(turn.replies[0][1] if turn.replies else None, turn.state, unparseable=not turn.parsed)

"""A system's output for each turn, and the standard predictions file: `{dialogue id: [turn, ...]}`.

Files written here add two fields that other evaluators pass over. `unparseable` marks a turn, and `origin`,
on each dialogue's first turn, says how the output was made, so that an oracle is not forgotten on the way.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tod.corpus import Schema, State
from tod.corpus.tables import unzip_json
from tod.errors import UserError
from tod.files import parse_json, read_json, require_version, write_text
from tod.metrics.protocols import rules_for

FORMAT_VERSION = 1


@dataclass
class Prediction:
    response: str | None = None  # with placeholders
    state: State | None = None  # cumulative, after the user's utterance
    active_domains: list[str] | None = None  # left out, they are inferred
    unparseable: bool = False  # the model's output could not be read; the turn's state counts as wrong


Predictions = dict[str, list[Prediction]]
"""dialogue id -> its system turns, in order."""


def write_predictions(
    path: str | Path, predictions: Predictions, schema: Schema, origin: Mapping[str, str] | None = None
) -> None:
    """`origin` holds fields of the signature: `history`, `decoding`, `oracles`."""
    rules, lines = rules_for(schema), []
    for dialogue_id, turns in predictions.items():
        records: list[dict[str, Any]] = [
            {
                "response": turn.response and rules.file_response(turn.response),
                "state": turn.state or {} if turn.unparseable else turn.state,
                "active_domains": turn.active_domains,
                "unparseable": turn.unparseable or None,
                "origin": {"format_version": FORMAT_VERSION, **origin} if origin and not index else None,
            }
            for index, turn in enumerate(turns)
        ]
        records = [{key: value for key, value in turn.items() if value is not None} for turn in records]
        lines.append(json.dumps({rules.file_id(dialogue_id): records}, ensure_ascii=False)[1:-1])
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_predictions(path: str | Path) -> tuple[Predictions, dict[str, str]]:
    """The predictions in a JSON file, zipped or not, and what it says of their origin."""
    is_zipped = Path(path).suffix.lower() == ".zip"
    return parse_predictions(parse_json(unzip_json(path), path) if is_zipped else read_json(path), str(path))


def parse_predictions(content: Any, source: str) -> tuple[Predictions, dict[str, str]]:
    """The same for a file's content. Turns may be `Prediction`s already."""
    if not isinstance(content, Mapping) or not content:
        raise UserError(
            f'{source}: expected {{"dialogue id": [{{"response": ..., "state": ...}}, ...], ...}}'
        )
    predictions: Predictions = {}
    origins: dict[str, set[str]] = {}
    for dialogue_id, turns in content.items():
        if not isinstance(turns, list | tuple):
            raise UserError(f"{source}, {dialogue_id}: expected a list with one object for each system turn")
        where = f"{source}, {dialogue_id}"
        predictions[str(dialogue_id)] = [_turn(t, f"{where} turn {n}") for n, t in enumerate(turns, 1)]
        if turns and isinstance(turns[0], Mapping) and isinstance(origin := turns[0].get("origin"), dict):
            require_version(origin, FORMAT_VERSION, f"{where}, origin")
            for key in origin.keys() & {"history", "decoding", "oracles"}:
                origins.setdefault(key, set()).add(str(origin[key]))
    return predictions, {key: "+".join(sorted(values)) for key, values in origins.items()}


def _turn(record: Any, where: str) -> Prediction:
    if isinstance(record, Prediction):
        return record
    if not isinstance(record, Mapping):
        raise UserError(f'{where}: expected an object with "response" and "state"')
    response, state, domains = record.get("response"), record.get("state"), record.get("active_domains")
    if not isinstance(response, str | None):
        raise UserError(f"{where}, response: expected text in quotes, found {response!r:.40}")
    if domains is not None and not (isinstance(domains, list) and all(isinstance(d, str) for d in domains)):
        raise UserError(f"{where}, active_domains: expected a list of domain names, found {domains!r:.40}")
    unparseable = record.get("unparseable") or False
    if not isinstance(unparseable, bool):
        raise UserError(f"{where}, unparseable: expected true or false, found {unparseable!r:.40}")
    return Prediction(response, None if state is None else _state(state, where), domains, unparseable)


def _state(record: Any, where: str) -> State:
    if not isinstance(record, dict) or not all(isinstance(slots, dict) for slots in record.values()):
        raise UserError(
            f"{where}, state: expected {{domain: {{slot: value}}}}, found {record!r:.40}. "
            'Write output that could not be read as "unparseable": true, with no state'
        )
    for domain, slots in record.items():
        for slot, value in slots.items():
            if type(value) not in (str, int):
                raise UserError(f"{where}, {domain} {slot}: expected text in quotes, found {value!r:.40}")
    return {domain: {slot: str(value) for slot, value in slots.items()} for domain, slots in record.items()}

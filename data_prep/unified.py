"""Import a corpus in ConvLab-3's unified format: `python -m data_prep.unified --source FILE --out CORPUS`."""

import io
import json
import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from data_prep.importing.chats import Chat, Fact, split_named, tidy
from data_prep.importing.finish import finish
from tod.cli import Parser, run, uncollected
from tod.corpus import Act, Corpus, Dialogue, Domain, Goal, Row, Schema, Slot, State
from tod.corpus.dialogue import triples
from tod.corpus.tables import cell_values, json_rows, name_columns, read_table
from tod.corpus.text import column_key, fold
from tod.errors import UserError, first_few
from tod.files import parse_json, require_vacant

log = logging.getLogger(__name__)

Member = Path | zipfile.Path
CHUNK = 1 << 22  # characters read at a time; no dialogue may be longer
_UNSET = ("", "none", "not mentioned")
_BETWEEN = re.compile(r"[\s,]*")


def import_unified(source: Path, out: Path, databases: Sequence[Path] = (), language: str = "") -> Corpus:
    require_vacant(out)
    try:
        members = _members(source)
        main_file = members.pop("dialogues.json")
        schema = _declared(members.pop("ontology.json", None), language)
        with main_file.open("rb") as content:
            chats = _read_chats(content, str(main_file), schema)
        found = {str(m): _rows(m) for name, m in members.items() if re.search("db|database", name, re.I)}
    except zipfile.BadZipFile as error:
        raise UserError(f"{source}: not a whole ZIP archive ({error}); download it again") from None
    tables: dict[str, list[Row]] = {}
    for path in databases:
        if not _attach(str(path), read_table(path), schema, tables):
            raise UserError(
                f"{path}: its columns fit no domain that lacks a table; name them after the slots"
            )
    for name, rows in found.items():
        if not _attach(name, rows, schema, tables):
            log.info("%s fits no domain that lacks a table, and is left out.", name)
    schema.description = (
        f"{schema.name}, from ConvLab-3's unified format. Credit and licence are the source's."
    )
    for turn in (turn for chat in chats for turn in chat.dialogue.turns):
        turn.booked = [domain for domain in turn.booked if domain in turn.state]
    annotated = any(facts for chat in chats for facts in chat.facts)
    return finish(source, out, schema, chats, tables, annotated)


def _members(source: Path) -> dict[str, Member]:
    """The JSON files of a source by name. A lone file is the dialogues, whatever it is called."""
    if (source / "data.zip").is_file():
        source /= "data.zip"
    members: dict[str, Member]
    if source.is_dir():
        members = {path.name: path for path in [*source.glob("*.json"), *source.glob("data/*.json")]}
    elif source.suffix.lower() == ".zip":
        archive = zipfile.ZipFile(source)
        names = [name for name in archive.namelist() if name.endswith(".json") and "__MACOSX" not in name]
        members = {Path(name).name: zipfile.Path(archive, name) for name in names}
    else:
        members = {path.name: path for path in source.parent.glob("ontology.json")}
        return members | {"dialogues.json": source}
    if len(members) == 1:
        return {"dialogues.json": members.popitem()[1]}
    if "dialogues.json" not in members:
        raise UserError(
            f"{source}: expected dialogues.json in it, found {first_few(members) or 'no JSON file'}"
        )
    return members


def _declared(ontology: Member | None, language: str) -> Schema:
    schema = Schema(language=language)
    try:
        for name, domain in (
            parse_json(ontology.read_bytes(), str(ontology))["domains"].items() if ontology else ()
        ):
            slots = {
                slot: Slot(
                    values=cell_values(spec.get("possible_values")) if spec.get("is_categorical") else []
                )
                for slot, spec in domain["slots"].items()
            }
            schema.domains[name] = Domain(slots)
    except (KeyError, TypeError, AttributeError):
        raise UserError(
            f'{ontology}: expected {{"domains": {{NAME: {{"slots": {{NAME: {{…}}}}}}}}}}'
        ) from None
    return schema


def _list_items(content: IO[bytes], source: str) -> Iterator[Any]:
    """A JSON list, an item at a time: parsed whole, the large corpora take many gigabytes."""
    stream, decoder = io.TextIOWrapper(content, "utf-8-sig"), json.JSONDecoder()
    text, lines = stream.read(CHUNK), 0
    if not text.lstrip().startswith("["):
        raise UserError(f"{source}: expected a JSON list of dialogues")
    at = text.index("[") + 1
    while True:
        if len(text) - at < CHUNK and (more := stream.read(CHUNK)):
            text, at, lines = text[at:] + more, 0, lines + text.count("\n", 0, at)
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if text[at : at + 1] == "]" and not text[at + 1 :].strip():
            return
        try:
            item, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise UserError(f"{source}, line {lines + error.lineno}: not valid JSON ({error.msg})") from None
        yield item


def _read_chats(content: IO[bytes], source: str, schema: Schema) -> list[Chat]:
    chats: dict[tuple[str, str], Chat] = {}
    try:
        for number, record in enumerate(_list_items(content, source), 1):
            where = f"{source}, dialogue {number}"
            try:
                chat = _chat(record, where, schema)
            except (KeyError, TypeError, AttributeError) as error:
                problem = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
                raise UserError(f"{where}: not in ConvLab-3's unified format ({problem})") from None
            if chats.setdefault((chat.split, chat.dialogue.id), chat) is not chat:
                raise UserError(f"{where}: the dialogue_id {chat.dialogue.id!r} is used twice")
    except (UnicodeError, RecursionError):
        raise UserError(f"{source}: not JSON in UTF-8") from None
    return list(chats.values())


def _chat(record: dict[str, Any], where: str, schema: Schema) -> Chat:
    split = split_named(record.get("data_split") or "train")
    if split is None:
        raise UserError(
            f"{where}: data_split is {record['data_split']!r}; expected train, validation or test"
        )
    schema.name = schema.name or str(record.get("dataset", "unified"))
    chat, state = (
        Chat(Dialogue(str(record["dialogue_id"]), [], _goal(record.get("goal") or {})), split),
        State(),
    )
    for turn in record["turns"]:
        text, speaker = tidy(turn["utterance"]), fold(str(turn["speaker"]))
        if speaker == "user":
            state = _state(turn["state"], state) if turn.get("state") is not None else state
            chat.hear(text, state)
        elif speaker == "system":
            labels = [act for acts in (turn.get("dialogue_acts") or {}).values() for act in acts]
            acts = [Act(act["domain"] or "general", act["intent"], act["slot"]) for act in labels]
            facts = [Fact(a["domain"], a["slot"], tidy(str(a["value"]))) for a in labels if a.get("value")]
            chat.answer(text, acts, [fact for fact in facts if all(fact)])
            for latest in chat.dialogue.turns[-1:]:
                latest.booked = [domain for domain, made in (turn.get("booked") or {}).items() if made]
                latest.booked += [act.domain for act in acts if act.intent == "notify_success"]
        else:
            raise UserError(f"{where}: a speaker is {turn['speaker']!r}; expected user or system")
    # Without an ontology, these are the slots that a table's columns can be matched to.
    held = [triple for turn in chat.dialogue.turns for triple in triples(turn.state)]
    asked = [(name, slot, "") for name, goal in chat.dialogue.goal.items() for slot in goal.requests]
    for domain, slot, _ in [*held, *asked, *(fact for facts in chat.facts for fact in facts)]:
        if not schema.slot(domain, slot):
            schema.domains.setdefault(domain, Domain()).slots[slot] = Slot()
    return chat


def _state(labels: dict[str, Any], before: State) -> State:
    """`a|b` gives spellings of one value: keep the one already held, or else the first."""
    state: State = {}
    for domain, slots in labels.items():
        for slot, label in slots.items():
            spellings = label and [
                v for v in map(tidy, "|".join(cell_values(label)).split("|")) if fold(v) not in _UNSET
            ]
            if spellings:
                held = before.get(domain, {}).get(slot, "")
                state.setdefault(domain, {})[slot] = held if held in spellings else spellings[0]
    return state


def _goal(goal: dict[str, Any]) -> dict[str, Goal]:
    """In a goal, `a|b` means b if a fails, so the last is what the user ends up wanting."""
    wanted, asked = goal.get("inform") or {}, goal.get("request") or {}
    return {
        domain: Goal(
            {
                slot: tidy(str(value).split("|")[-1])
                for slot, value in wanted.get(domain, {}).items()
                if value
            },
            list(asked.get(domain, ())),
        )
        for domain in wanted | asked
    }


def _rows(member: Member) -> list[Row]:
    content = parse_json(member.read_bytes(), str(member))
    return [row for _, row in json_rows(content, str(member))] if isinstance(content, list) else []


def _attach(name: str, rows: list[Row], schema: Schema, tables: dict[str, list[Row]]) -> bool:
    """Give a table to the domain that its file or its first row names, or else to the one it clearly fits."""
    columns = {column_key(column) for row in rows for column in row}
    shared = {d: len(columns & set(map(column_key, domain.slots))) for d, domain in schema.domains.items()}
    stem = re.sub(r"_?(db|database)$", "", Path(name).name.split(".")[0], flags=re.I)
    hints = {column_key(stem), *(column_key(str(row.get(c))) for row in rows[:1] for c in ("domain", "领域"))}
    named = [domain for domain in shared if column_key(domain) in hints]
    fitting = [d for d in shared if shared[d] > max(1, len(columns) / 2) or (shared[d] and len(shared) == 1)]
    domain = max(named or fitting, key=shared.__getitem__, default="")
    if not shared.get(domain) or domain in tables:
        return False
    tables[domain] = name_columns(rows, schema.domains[domain].slots)
    return True


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(
        prog="python -m data_prep.unified", description="Import a corpus in ConvLab-3's unified format."
    )
    parser.add_argument(
        "--source", type=Path, required=True, help="data.zip, its folder, or a JSON file of dialogues"
    )
    parser.add_argument("--out", type=Path, required=True, help="the corpus folder to create")
    parser.add_argument(
        "--db", type=Path, nargs="+", action="extend", default=[], help="tables that the source lacks"
    )
    parser.add_argument(
        "--language", default="", help="such as de (default: zh for Chinese text, otherwise en)"
    )
    args = parser.parse_args(argv)
    with uncollected():
        import_unified(args.source, args.out, args.db, args.language)


if __name__ == "__main__":
    run(main)

"""Reading a corrected spreadsheet into a new corpus."""

from collections.abc import Iterator
from pathlib import Path

from data_prep.delexicalize import Value, delexicalize
from data_prep.review.sheet import EDITABLE, VERSION, WIDTHS, editable_cells, shown, stamp
from data_prep.templates import fillers
from data_prep.translate.record import carried_notes
from tod.corpus import SPLITS, Corpus, Dialogue, Schema, State, Turn, write_corpus
from tod.corpus.dialogue import triples
from tod.corpus.tables import numbered_rows
from tod.corpus.text import PLACEHOLDER, clean, column_key, fold
from tod.errors import UserError, first_few, suggestion
from tod.files import require_vacant

Place = tuple[str, str, str]  # split, dialogue, turn


class Corrections:
    """A sheet's edited rows. A cell that was not touched changes nothing."""

    def __init__(self, path: Path, encoding: str, schema: Schema) -> None:
        self.path, self.schema, self.changed = path, schema, 0
        self.rows: dict[Place, tuple[str, str, dict[str, str]]] = {}
        self._tracked = {column_key(f"{domain}.{slot}"): (domain, slot) for domain, slot in schema.tracked}
        for number, row in numbered_rows(path, encoding, WIDTHS):
            where, texts = (
                f"{path}, row {number}",
                {name.lower(): shown(str(cell)) for name, cell in row.items()},
            )
            if missing := [name for name in ("split", "dialogue", "turn", "stamp") if name not in texts]:
                raise UserError(f"{where}: {first_few(missing)} must stay as `review export` wrote it")
            if not texts["stamp"].startswith(f"{VERSION}-"):
                raise UserError(f"{where}: the stamp is not one that this release writes; export again")
            place, cells = (
                (fold(texts["split"]), texts["dialogue"], texts["turn"]),
                {n: texts.get(n, "") for n in EDITABLE},
            )
            if stamp(place, cells) == texts["stamp"]:
                continue
            if self.rows.setdefault(place, (where, texts["stamp"], cells))[2] != cells:
                raise UserError(f"{where}: this turn is also corrected in {self.rows[place][0]}; keep one")

    def corrected(self, corpus: Corpus, split: str) -> Iterator[Dialogue]:
        for dialogue in corpus.stream(split):
            # Last turn first: a corrected value then spreads forward without undoing a later correction.
            for index in reversed(range(len(dialogue.turns))):
                place = (split, shown(dialogue.id), str(index + 1))
                if place in self.rows:
                    self._correct(dialogue.turns[index:], place, *self.rows.pop(place))
            yield dialogue

    def _correct(
        self, turns: list[Turn], place: Place, where: str, exported: str, cells: dict[str, str]
    ) -> None:
        turn, current = turns[0], editable_cells(turns[0])
        edits = {name: text for name, text in cells.items() if text != current[name]}
        if edits and stamp(place, current) != exported:
            raise UserError(
                f"{where}: the corpus's turn is not the one exported; apply the sheet to its own corpus"
            )
        if emptied := [name for name, text in edits.items() if not text]:
            mend = (
                "write (none) for no state"
                if emptied == ["state"]
                else "a correction cannot remove an utterance"
            )
            raise UserError(f"{where}: the {emptied[0]} cell is empty or its column is gone; {mend}")
        self.changed += bool(edits)
        turn.user = clean(edits.get("user", "")) or turn.user
        if "state" in edits:
            _spread(turns, self._state(edits["state"], where))
        if edits.keys() & {"system", "response"}:
            self._answer(turn, clean(edits.get("system", "")), clean(edits.get("response", "")), where)

    def _state(self, text: str, where: str) -> State:
        state: State = {}
        for line in text.split("\n") if text != "(none)" else ():
            name, sign, value = line.replace("＝", "=").partition("=")
            if not sign or column_key(name) not in self._tracked:
                hint = suggestion(name.strip(), map(".".join, self.schema.tracked))
                raise UserError(
                    f"{where}: write each line of a state as domain.slot = value; for {line!r}, {hint}"
                )
            domain, slot = self._tracked[column_key(name)]
            if clean(value) and state.setdefault(domain, {}).setdefault(slot, clean(value)) != clean(value):
                raise UserError(f"{where}: {domain}.{slot} has two values; keep one")
        return state

    def _answer(self, turn: Turn, system: str, response: str, where: str) -> None:
        """Whichever of the answer and its template was left alone follows the other."""
        known = self.schema.placeholders
        for name in set(PLACEHOLDER.findall(response)) - known.keys():
            raise UserError(f"{where}: {name} is no slot; {suggestion(name, known)}")
        names, values = PLACEHOLDER.findall(turn.response), fillers(turn.response, turn.system)
        facts = list(zip(names, values or (), strict=False))
        if not response:
            response, found = delexicalize(system, [Value(*known[n], [v]) for n, v in facts if n in known])
            if sum(found) < len(names):
                lost = first_few(f"{n} {v}" for (n, v), kept in zip(facts, found, strict=False) if not kept)
                raise UserError(
                    f"{where}: cannot place {lost or names[0]} in the new answer; correct its response too"
                )
        elif not system:
            system = response
            for name, value in facts:
                system = system.replace(name, value, 1)
            if left := PLACEHOLDER.search(system):
                raise UserError(f"{where}: what {left[0]} stands for is unknown; correct the system cell too")
        turn.system, turn.response = system, response


def _spread(turns: list[Turn], state: State) -> None:
    """States are cumulative: a correction holds for later turns until they change the slot themselves."""
    old = {(domain, slot): value for domain, slot, value in triples(turns[0].state)}
    new = {(domain, slot): value for domain, slot, value in triples(state)}
    for domain, slot in (key for key in old | new if old.get(key) != new.get(key)):
        for turn in turns[1:]:
            if turn.state.get(domain, {}).get(slot) != old.get((domain, slot)):
                break
            slots = turn.state.setdefault(domain, {})
            slots[slot] = new.get((domain, slot), "")
            turn.state = {
                d: kept for d, held in turn.state.items() if (kept := {s: v for s, v in held.items() if v})
            }
    turns[0].state = state


def apply(corpus: Corpus, sheet: Path, out: Path, encoding: str) -> None:
    require_vacant(out)
    corrections = Corrections(sheet, encoding, corpus.schema)
    splits = {split: list(corrections.corrected(corpus, split)) for split in filter(corpus.has, SPLITS)}
    for (split, dialogue, turn), (where, _, _) in corrections.rows.items():
        raise UserError(f"{where}: {corpus.folder} has no turn {turn} in a {split} dialogue {dialogue!r}")
    write_corpus(out, corpus.schema, splits, corpus.database.tables, carried_notes(corpus.folder, out))
    print(f"Wrote {out}. Turns corrected: {corrections.changed}.")

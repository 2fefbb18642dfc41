"""Reading a log's rows into chats."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from data_prep.delexicalize import squeeze
from data_prep.importing.chats import Chat, Fact, split_named, tidy
from data_prep.importing.schema import DONTCARE
from data_prep.lexicon import YES_NO
from data_prep.table.columns import ROLES, ROW_IDS, Speakers, find_header, find_roles, named_roles
from tod.corpus import Act, Dialogue, Row, State
from tod.corpus.tables import cell_values, numbered_rows
from tod.corpus.text import column_key, fold
from tod.errors import UserError, first_few

log = logging.getLogger(__name__)

Rows = list[tuple[int, Row]]
BLANK = ("-", "—", "/", "n/a", "#n/a", "null", "nan", "未提及", "not mentioned")
CLEAR = ("(clear)", "(清除)")
_ORDER = re.compile(r"\d+|\d{4}[-/.年]\d\d?[-/.月]\d\d?日?(?:[ T]\d\d?:\d\d(?::\d\d)?)?")
_tidy_cell = lru_cache(maxsize=256)(tidy)  # ids, speakers and labels recur from row to row
_WHOLE = re.compile(r"^(\d+)\.0+$")
_ACT = re.compile(r"([^()]+?) ?(?:\((.*)\))?")


class ChatLog:
    """A log's rows by dialogue, and the names of its domains and slots."""

    def __init__(
        self,
        source: Path,
        encoding: str,
        columns: Sequence[str],
        tables: Mapping[str, list[Row]],
        domain: str,
    ) -> None:
        self.source, self.only_domain = source, domain
        self.columns = {
            name: {column_key(c): c for row in rows for c in row} for name, rows in tables.items()
        }
        self._domains = {column_key(name): name for name in tables}
        self._slots = {(name, key): c for name, columns in self.columns.items() for key, c in columns.items()}
        named = named_roles(columns)
        rows = list(numbered_rows(source, encoding, [*" ".join(ROLES.values()).split(), *named.values()]))
        if not rows:
            raise UserError(f"{source}: the log has no rows under its header")
        self.headers = list(dict.fromkeys(chain.from_iterable(row for _, row in rows)))
        self.roles = find_roles(self.headers, named, source)
        states = (self._cell(row, "state") for _, row in rows)
        if "state" not in named and not any(re.search("[=＝:：]", state) for state in states):
            self.roles.pop("state", None)  # a 状态 column may as well say "read" or "closed"
        self.dialogues: dict[str, Rows] = {}
        name = ""
        for number, row in rows:
            name = self._cell(row, "dialogue") or name  # an id may stand on a dialogue's first row only
            if not name:
                raise UserError(f"{source}, row {number}: the column {self.roles['dialogue']} is empty")
            self.dialogues.setdefault(name, []).append((number, row))
        if len(self.dialogues) == len(rows) > 1:
            raise UserError(
                f"{source}: the column {self.roles['dialogue']} differs in every row, so it is no dialogue "
                "id; name the right one with --columns dialogue=HEADER"
            )

    def read(self, slots: Sequence[str] | None, users: Sequence[str], systems: Sequence[str]) -> list[Chat]:
        spare = [header for header in self.headers if header not in self.roles.values()]
        labels = (
            [find_header(name, spare, self.source) for name in slots] if slots else self._label_columns(spare)
        )
        log.info("Columns: %s", ", ".join(f"{role}={header}" for role, header in self.roles.items()))
        if ignored := [header for header in spare if header not in labels]:
            log.info("Not read: %s. To read one, list all slot columns with --slots.", ", ".join(ignored))
        speakers = Speakers(users, systems)
        names = {self._cell(row, "speaker") for rows in self.dialogues.values() for _, row in rows}
        self._one_sided = all(map(speakers.is_user, names))
        # Popping frees each dialogue's rows as soon as they are read.
        return [self._chat(name, self.dialogues.pop(name), labels, speakers) for name in [*self.dialogues]]

    def _cell(self, row: Row, role: str) -> str:
        cell = row.get(self.roles.get(role, ""))
        return "" if cell is None else _text(cell)

    def _label_columns(self, spare: list[str]) -> list[str]:
        """A slot's column is named after a table's or holds what the dialogue says, unlike a timestamp."""
        said: dict[str, list[bool]] = {header: [] for header in spare}
        for header, seen in said.items():
            labelled = (rows for rows in self.dialogues.values() if any(header in row for _, row in rows))
            for rows in islice(labelled, 500):
                words = squeeze(" ".join(self._cell(row, "text") for _, row in rows))
                values = {fold(_label(row[header])) for _, row in rows if header in row}
                seen += [
                    squeeze(value) in words or value in DONTCARE for value in values.difference(BLANK, YES_NO)
                ]
        in_tables = {key for columns in self.columns.values() for key in columns} - set(ROW_IDS)
        return [
            header
            for header, seen in said.items()
            if column_key(header) in in_tables
            or column_key(header.partition(".")[0]) in self._domains
            or 2 * sum(seen) > len(seen)
        ]

    def _chat(self, name: str, rows: Rows, labels: list[str], speakers: Speakers) -> Chat:
        if all(_ORDER.fullmatch(self._cell(row, "order")) for _, row in rows):
            rows.sort(
                key=lambda item: [int(part) for part in re.findall(r"\d+", self._cell(item[1], "order"))]
            )
        chat, state, domain = Chat(Dialogue(name, [])), State(), ""
        for number, row in rows:
            where = f"{self.source}, row {number}"
            if split := self._cell(row, "split"):
                if not split_named(split) or chat.split not in ("", split_named(split)):
                    raise UserError(
                        f"{where}: the split is {split!r}; give each dialogue one of train, val, test"
                    )
                chat.split = split_named(split) or ""
            domain, text = self._cell(row, "domain") or domain, self._cell(row, "text")
            cells = [(header, _label(row[header])) for header in labels if header in row]
            facts = [
                Fact(*self._slot(h, domain, where), value) for h, value in cells if fold(value) not in BLANK
            ]
            stated = [Fact(*self._slot(h, domain, where), value) for h, value in self._state_cell(row, where)]
            if not (text or facts or stated):
                continue
            is_user = speakers.is_user(speaker := self._cell(row, "speaker"))
            if is_user is None:
                raise UserError(
                    f"{where}: is the speaker {speaker!r} the user or the system? "
                    "Fill in the cell, or list one side's names with --user or --system"
                )
            state = _updated(state, stated + facts if is_user else stated)
            if is_user:
                chat.hear(text, state)
                chat.user_spoke_last = not self._one_sided  # with no answers at all, each row is a turn
            else:
                chat.answer(text, self._acts(row, domain, where), facts)
                for turn in chat.dialogue.turns[-1:]:
                    turn.state = state
        return chat

    def _domain(self, domain: str) -> str:
        return self._domains.setdefault(column_key(domain), domain)

    def _slot(self, label: str, domain: str, where: str) -> tuple[str, str]:
        """The domain and slot that `slot` or `domain.slot` names, in their first spelling."""
        prefix, dot, slot = _text(label).rpartition(".")
        if not (dot and slot):
            prefix, slot = "", tidy(label)
        if not (domain := prefix or domain):
            holders = [name for name, columns in self.columns.items() if column_key(slot) in columns]
            candidates = holders or list(self.columns) or [self.only_domain]
            if len(candidates) > 1:
                raise UserError(
                    f"{where}: {slot!r} could belong to {first_few(candidates)}; "
                    f"write {candidates[0]}.{slot}, or add a domain column"
                )
            domain = candidates[0]
        domain = self._domain(domain)
        return domain, self._slots.setdefault((domain, column_key(slot)), slot)

    def _state_cell(self, row: Row, where: str) -> Iterator[tuple[str, str]]:
        """`slot=value; slot=value`, or a JSON object of slots or of domains with their slots."""
        if not (cell := row.get(self.roles.get("state", ""))):
            return
        problem = UserError(f"{where}: cannot read the state {cell!r:.60}; write slot=value; slot=value")
        if isinstance(cell, str) and cell.startswith("{"):
            try:
                cell = json.loads(cell)
            except (json.JSONDecodeError, RecursionError):
                raise problem from None
        if isinstance(cell, dict):
            for name, entry in cell.items():
                slots = (
                    {f"{name}.{s}": v for s, v in entry.items()} if isinstance(entry, dict) else {name: entry}
                )
                yield from ((slot, _text(value)) for slot, value in slots.items())
            return
        # A comma separates two slots only where another `slot=` follows it.
        for part in filter(str.strip, re.split(r"[;；\n]|[,，](?=[^,，=＝]+[=＝])", str(cell))):
            if pair := re.fullmatch("([^=＝]+)[=＝]([^=＝]*)", part) or re.fullmatch(
                r"([^:：\d]+)[:：](.*)", part
            ):
                yield pair[1], tidy(pair[2])
            elif fold(part) not in BLANK:
                raise problem

    def _acts(self, row: Row, domain: str, where: str) -> Iterator[Act]:
        for part in filter(str.strip, re.split("[;；]", self._cell(row, "acts"))):
            act = _ACT.fullmatch(part.strip().replace("（", "(").replace("）", ")"))
            if not act:
                raise UserError(f"{where}: cannot read the act {part!r:.40}; write intent(slot); intent")
            for label in filter(None, re.split(" ?[,，] ?", act[2] or "")):
                name, slot = self._slot(label, domain, where)
                yield Act(name, act[1], slot)
            if not act[2]:
                yield Act(self._domain(domain) if domain else "general", act[1])


def _text(cell: object) -> str:
    return _tidy_cell(cell if isinstance(cell, str) else " ".join(cell_values(cell)))


def _label(cell: object) -> str:
    """pandas writes 3 as `3.0` in a column that has empty cells."""
    return _WHOLE.sub(r"\1", _text(cell))


def _updated(state: State, facts: list[Fact]) -> State:
    if not facts:
        return state
    new = {domain: dict(slots) for domain, slots in state.items()}
    for domain, slot, value in facts:
        if not value or fold(value) in CLEAR + BLANK:
            new.get(domain, {}).pop(slot, None)
        else:
            new.setdefault(domain, {})[slot] = value
    return {domain: slots for domain, slots in new.items() if slots}

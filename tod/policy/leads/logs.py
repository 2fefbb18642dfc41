"""Logged chats as a table: a row for each message of a customer, with the question that the agent asked next."""

import csv
import io
from collections.abc import Collection, Sequence
from pathlib import Path
from unicodedata import normalize

from tod.corpus.tables import Row, cell_values, numbered_rows
from tod.corpus.text import clean, column_key, fold
from tod.errors import UserError, first_few, suggestion
from tod.files import write_text
from tod.policy.leads.conversation import Chat
from tod.policy.leads.flow import Flow, Message

REQUIRED, OPTIONAL = ("chat", "text", "question"), ("turn", "intent", "filled", "refused")
_TRUTH = dict.fromkeys(("1", "true", "yes", "y", "是"), True) | dict.fromkeys(
    ("", "0", "false", "no", "n", "否"), False
)


def read_logs(path: str | Path, flow: Flow, encoding: str = "utf-8-sig") -> list[Chat]:
    """What the columns `intent` and `filled` would say is read from the text by the flow, if they are absent."""
    grouped: dict[str, list[tuple[int, Row]]] = {}
    present: set[str] = set()
    for number, record in numbered_rows(path, encoding, (*REQUIRED, *OPTIONAL)):
        row = {column_key(column): cell for column, cell in record.items()}
        present.update(row)
        grouped.setdefault(normalize("NFKC", _cell(row, "chat")), []).append((number, row))
    for column in (column for column in REQUIRED if column not in present):
        raise UserError(
            f"{path}: no {column!r} column with a value; a log needs {', '.join(REQUIRED)}, "
            f"and has {first_few(sorted(present)) or 'none'}"
        )
    if "" in grouped:
        raise UserError(f"{path}, row {grouped[''][0][0]}: the chat is empty; name it in every row")
    chats = []
    for name, rows in grouped.items():
        messages, questions = list[Message](), list[str]()
        for number, row in _in_order(rows, path) if "turn" in present else rows:
            try:
                message = _message(row, flow, questions[-1] if questions else "", present)
                question = _names(row, "question", flow.slots)
            except UserError as error:
                raise UserError(f"{path}, row {number}: {error}") from None
            if len(question) > 1:
                raise UserError(f"{path}, row {number}: give one question, the main one")
            messages.append(messages.pop().then(message) if len(messages) > len(questions) else message)
            questions += question
        chats.append(Chat.replay(flow, name, messages, questions))
    if not any(chat.lead_at for chat in chats):
        raise UserError(
            f"{path}: no question is followed by a lead; list {flow.contacts[0]} under `filled` where one was given"
        )
    return chats


def _in_order(rows: list[tuple[int, Row]], path: str | Path) -> list[tuple[int, Row]]:
    by_turn = {}
    for number, row in rows:
        turn = _cell(row, "turn").removesuffix(".0")
        if not turn.isdecimal() or int(turn) in by_turn:
            raise UserError(
                f"{path}, row {number}: the turn {turn!r} is no whole number, or its chat has it twice"
            )
        by_turn[int(turn)] = number, row
    return [by_turn[turn] for turn in sorted(by_turn)]


def _message(row: Row, flow: Flow, asked: str, present: set[str]) -> Message:
    read, refused = flow.understand(_cell(row, "text"), asked), fold(_cell(row, "refused"))
    if refused not in _TRUTH:
        raise UserError(f"refused is {refused!r:.40}; write yes or no")
    intents = _names(row, "intent", flow.triggers) if "intent" in present else read.intents
    filled = _names(row, "filled", flow.slots) if "filled" in present else read.filled
    return Message(read.text, intents, filled, _TRUTH[refused] if "refused" in present else read.refused)


def _names(row: Row, column: str, known: Collection[str]) -> tuple[str, ...]:
    names = []
    for part in (part.strip() for value in cell_values(row.get(column)) for part in value.split("|")):
        name = part if part in known else next((n for n in known if column_key(n) == column_key(part)), None)
        if part and not name:
            raise UserError(f"the {column} {part!r:.40} is not in the flow; {suggestion(part, known)}")
        names += [name] if name else []
    return tuple(names)


def _cell(row: Row, column: str) -> str:
    return clean(" ".join(cell_values(row.get(column))))


def write_logs(path: str | Path, chats: Sequence[Chat]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["chat", "text", "filled", "question"])
    for chat in chats:
        for message, question in zip(chat.messages, [*chat.questions, ""], strict=False):
            writer.writerow([chat.name, message.text, "|".join(message.filled), question])
    write_text(path, "\ufeff" + text.getvalue())  # Excel needs the mark to read Chinese

"""Drafting states for a log that has no labels, from the table values that users say."""

import re
from collections.abc import Mapping

from data_prep.importing.chats import Chat, Fact
from data_prep.importing.schema import is_numeric, key_column
from data_prep.lexicon import YES_NO, Lexicon
from tod.corpus import Row, State
from tod.corpus.tables import cell_values
from tod.corpus.text import fold

_REFUSAL = re.compile(
    r"(不要|不想|不吃|不去|不是|不在|除了|别)[吃去要在]?$|\b(not|no|except|but)( in)?( the| an?)? $", re.I
)


def draft_states(chats: list[Chat], tables: Mapping[str, list[Row]]) -> bool:
    """Set every turn's state, and say whether any value was found."""
    known: Lexicon[Fact] = Lexicon()
    for domain, rows in tables.items():
        columns = dict.fromkeys(column for row in rows for column in row)
        key = key_column(columns, rows)
        for column in columns:
            cells = dict.fromkeys(cell for row in rows for cell in cell_values(row.get(column)))
            # A bare number or a yes could answer anything, and a value that every row has narrows nothing.
            if column == key or (len(cells) > 1 and not is_numeric(column, rows)):
                for cell in cells:
                    if len(cell) > 1 and fold(cell) not in YES_NO:
                        known.add(cell, Fact(domain, column, cell))
    found = False
    for chat in chats:
        state, active = State(), ""
        for turn in chat.dialogue.turns:
            active = next((domain for domain in tables if domain.lower() in turn.user.lower()), active)
            for start, _, meanings in known.find(turn.user):
                likely = [fact for fact in meanings if fact.domain == active] or meanings
                if len({fact[:2] for fact in likely}) == 1 and not _REFUSAL.search(
                    turn.user[max(0, start - 16) : start]
                ):
                    (active, slot, value), found = likely[0], True
                    state = state | {active: state.get(active, {}) | {slot: value}}
            turn.state = state
    return found

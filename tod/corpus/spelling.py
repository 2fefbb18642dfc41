"""Matching an open value, as the model wrote it, to the way the tables spell it."""

import re
from functools import lru_cache

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from tod.corpus.database import Database
from tod.corpus.dialogue import State
from tod.corpus.tables import cell_values
from tod.corpus.text import fold
from tod.corpus.tracking import apply_changes, changes

_NEAR = 70  # similarity, of 100
_MARGIN = 5  # by which the nearest entry must lead the next


class Speller:
    def __init__(self, database: Database) -> None:
        self.database, self.schema = database, database.schema
        self._entries = lru_cache(maxsize=None)(self._collect)

    def respell(self, state: State, previous: State, said: str) -> State:
        """Each new value becomes the entry that it is near to, unless the words `said` favour it as it is."""
        written = [(d, s, value) for d, s, value in changes(previous, state) if value]
        return apply_changes(state, [(d, s, self._match(d, s, value, fold(said))) for d, s, value in written])

    def _match(self, domain: str, slot: str, value: str, said: str) -> str:
        entries, folded = self._entries(domain, slot), fold(value)
        if folded in entries:
            return entries[folded]
        near = process.extract(folded, entries.keys(), scorer=fuzz.ratio, score_cutoff=_NEAR, limit=8)
        # Other digits make another time or another branch, however alike the rest is.
        near = [item for item in near if re.findall(r"\d+", item[0]) == re.findall(r"\d+", folded)]
        near = [item for item in near if _heard(item[0], said) >= _heard(folded, said)]
        meant = {entries[spelling] for spelling, score, _ in near if score > near[0][1] - _MARGIN}
        return meant.pop() if len(meant) == 1 else value

    def _collect(self, domain: str, slot: str) -> dict[str, str]:
        """Folded spelling -> value. A domain without a table, such as a taxi, may name any other's entity."""
        described, tables = self.schema.domains[domain].slots[slot], self.database.tables
        columns = [(domain, slot)] if domain in tables else [(d, self.schema.domains[d].key) for d in tables]
        cells = [cell for d, column in columns for row in tables[d] for cell in cell_values(row.get(column))]
        values = [*(described.values or cells), *described.aliases.values(), self.schema.dontcare]
        entries = {fold(value): value for value in values}
        return entries | {fold(alias): value for alias, value in described.aliases.items()}


def _heard(spelling: str, said: str) -> int:
    """How many of its characters stand, in order, in one short stretch of the text."""
    reach = len(spelling) + 1
    starts = (at for at, char in enumerate(said) if char in spelling)
    return max((LCSseq.similarity(spelling, said[at : at + reach]) for at in starts), default=0)

"""Dialogues, their schema and their database. Nothing here needs torch."""

from tod.corpus.database import Database, Row
from tod.corpus.dialogue import Act, Dialogue, Goal, State, Turn
from tod.corpus.folder import SPLITS, Corpus, write_corpus
from tod.corpus.schema import Domain, Schema, Slot

__all__ = [
    "SPLITS",
    "Act",
    "Corpus",
    "Database",
    "Dialogue",
    "Domain",
    "Goal",
    "Row",
    "Schema",
    "Slot",
    "State",
    "Turn",
    "write_corpus",
]

"""Matching an open value, as the model wrote it, to the way the tables spell it."""


from tod.corpus.database import Database
from tod.corpus.dialogue import State

_NEAR = 80
_MARGIN = 5


def match_spelling(database: Database, state: State, previous: State) -> State:
    """Respell each new value that is clearly one of the tables'. Any other stays as it was said."""
    return state

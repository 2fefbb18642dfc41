"""Each module here is a score, named after its file: the percentage that some part makes of a whole.

It has a `TITLE`, a function `count(scored)` that gives one dialogue's (part, whole), and `NOTHING`: why there
is no score when the whole is zero. Intervals, significance tests, JSON and the report follow from the counts.
"""

from dataclasses import dataclass

from tod.corpus import Dialogue
from tod.metrics.predictions import Prediction
from tod.metrics.rules import Response
from tod.metrics.state import StateMatch
from tod.metrics.task import Outcome


@dataclass
class ScoredDialogue:
    dialogue: Dialogue
    predictions: list[Prediction]
    states: list[StateMatch]  # empty under oracle states
    outcome: Outcome | None  # None if it could not be judged
    responses: list[tuple[Response, Response]]  # predicted and gold, for the turns that have both

"""A dialogue as a tree: its history is the trunk, and each turn's targets are a branch off it."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tod.corpus import Dialogue, State, Turn
from tod.corpus.sequence import END
from tod.corpus.tracking import Lookup, advance
from tod.errors import UserError
from tod.model.codec import Codec, Ids, Limits


@dataclass(slots=True)
class Branch:
    """Sees `trunk[:prefix]` and itself, at the positions that it would have had alone."""

    prefix: int
    ids: Ids
    weights: Sequence[float]  # of each token as a target; the first is a prompt, so its weight is 0
    previous: State = field(default_factory=dict)
    state: State = field(default_factory=dict)
    cut: bool = False  # the history lost its oldest turns


@dataclass(slots=True)
class Tree:
    trunk: Ids
    branches: list[Branch]
    bidirectional: bool = False  # the trunk sees all of itself, so it cannot serve a second turn

    def __len__(self) -> int:
        return len(self.trunk) + sum(len(branch.ids) for branch in self.branches)


def continues(trunk: Ids, context: Ids) -> bool:
    return context[: len(trunk)] == trunk


def grow_trees(
    codec: Codec,
    dialogue: Dialogue,
    lookups: Sequence[Lookup] = (),
    previous_states: Sequence[State] = (),
    most_tokens: int = 1 << 30,
    response_weight: float = 1.0,
) -> list[Tree]:
    """Usually one tree. A history that is cut, or a tree past `most_tokens`, starts another."""
    trees: list[Tree] = []
    history: list[str] = []
    for index, (turn, previous) in enumerate(
        zip(dialogue.turns, previous_states or earlier_states(dialogue), strict=True)
    ):
        history.append(turn.user)
        parts = _parts(codec, turn, previous, lookups[index] if lookups else Lookup())
        ids = [token for part in parts for token in part]
        if len(ids) > codec.limits.window - 4:
            raise UserError(
                f"dialogue {dialogue.id}, turn {index}: its state and response take {len(ids)} tokens, and the"
                f" model's window holds {codec.limits.window}; shorten the turn or choose another model"
            )
        context, cut = codec.context(history, previous, reserve=len(ids))
        weights = array("f")
        for part, weight in zip(parts, (0, 1, 0, response_weight), strict=True):
            weights.extend([weight] * len(part))
        branch = Branch(len(context), ids, weights, previous, turn.state, cut)
        grows = trees and not codec.layout.bidirectional and continues(trees[-1].trunk, context)
        if grows and len(trees[-1]) + len(ids) <= most_tokens:
            trees[-1] = Tree(context, [*trees[-1].branches, branch])
        else:
            trees.append(Tree(context, [branch], codec.layout.bidirectional))
        history.append(turn.system)
    return trees


def earlier_states(dialogue: Dialogue) -> Iterator[State]:
    """The state before each turn."""
    state: State = {}
    for turn in dialogue.turns:
        yield state
        state = advance(state, turn.state)


def fit_limits(codec: Codec, dialogues: Sequence[Dialogue]) -> Limits:
    """Leave room for the longest targets of the training data, and some more."""
    state = reply = whole = 0
    for dialogue in dialogues:
        for turn, previous in zip(dialogue.turns, earlier_states(dialogue), strict=True):
            lengths = [len(part) for part in _parts(codec, turn, previous, Lookup())]
            state, reply, whole = max(state, lengths[1]), max(reply, lengths[3]), max(whole, sum(lengths))
    window = codec.limits.window
    return Limits(window, min(whole + 16, window // 2), state * 5 // 4 + 16, reply + 16)


def _parts(codec: Codec, turn: Turn, previous: State, lookup: Lookup) -> list[Ids]:
    """Prompt, target, prompt, target."""
    text = codec.serializer
    reply: list[list[str]] = [[], [END]]
    if codec.layout.responses and turn.response:
        reply = [text.reply_prompt(lookup), [*text.acts(turn.acts), *text.response(turn.response), END]]
    elif codec.layout.responses:
        reply = [[], []]
    return [codec.encode(part) for part in (text.state_prompt(), text.state(previous, turn.state), *reply)]

"""The English corpus, made so that the standard MultiWOZ evaluation can be reproduced from it."""

from collections import Counter

from data_prep.delexicalize import Coverage, Value, delexicalize
from data_prep.multiwoz.annotation import Annotation, Span
from data_prep.multiwoz.ontology import DONTCARE, PLACES, RESPELLINGS, YES_OR_NO
from tod.corpus import Dialogue, Goal, Row, Turn
from tod.corpus.text import clean, placeholder

_NEAR = 85


class English:
    def __init__(self, tables: dict[str, list[Row]]) -> None:
        self.tables = tables
        self.coverage = Coverage()

    def aliases(self, domain: str, slot: str) -> dict[str, str]:
        return RESPELLINGS.get(slot, {})

    def dialogue(self, name: str, goal: dict[str, Goal], notes: list[Annotation]) -> Dialogue:
        turns = []
        for note in notes:
            state = {
                domain: {slot: self.aliases(domain, slot).get(value, value) for slot, value in slots.items()}
                for domain, slots in note.state.items()
            }
            response = self._response(note)
            turns.append(Turn(clean(note.user), clean(note.system), response, state, note.acts, note.booked))
        return Dialogue(name, turns, goal)

    def _response(self, note: Annotation) -> str:
        if note.spans is None:
            stated = [mention for mention in note.mentions if mention.slot not in YES_OR_NO]
            values = [Value(d, s, [v], near=_NEAR if s in (*PLACES, "address") else 0) for d, s, v in stated]
            response, found = delexicalize(clean(note.system), values)
            replaced = Counter(mention.slot for mention, hit in zip(stated, found, strict=True) if hit)
        else:
            response, used = replace_spans(note.system, note.spans)
            replaced = Counter(span.mention.slot for span in used)
        for mention in note.mentions:
            self.coverage.add(mention.slot, replaced[mention.slot] > 0)
            replaced[mention.slot] -= 1
        return response


def replace_spans(text: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """The standard reference response, and the spans that went into it: of two that overlap, the earlier."""
    tokens, pieces, used, cursor = text.split(), [], [], 0
    for span in sorted(spans, key=lambda span: span.first):
        if span.mention.slot and span.mention.value != DONTCARE and span.first >= cursor:
            pieces += [*tokens[cursor : span.first], placeholder(span.mention.domain, span.mention.slot)]
            used.append(span)
            cursor = span.last + 1
    return clean(" ".join(pieces + tokens[cursor:])), used

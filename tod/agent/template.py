"""A delexicalised response, cut into clauses: the unit by which facts are tied to entities."""

import re
from dataclasses import dataclass

from tod.agent.wording import Wording
from tod.corpus import Schema
from tod.corpus.text import PLACEHOLDER, fold

GAP = "\ufffc"  # stands for a placeholder
_CLAUSE = re.compile(r"(?:[^，,。！？!?；;.]|[,.](?=\d))+[，,。！？!?；;.\s]*|.", re.DOTALL)
_REPEAT = re.compile(rf"({PLACEHOLDER.pattern})(?:[\s,，]*\1)+")
_SENTENCE_END = re.compile(r"[。！？!?；;.]\s*$")


class Rejected(Exception):
    """A hypothesis that must not reach the user. The message is one of a few fixed reasons."""


@dataclass
class Clause:
    text: str
    folded: str
    slots: list[tuple[str, str]]  # (domain, slot) for each gap
    sentence: int
    asserts: bool  # neither a question nor a condition


def parse(response: str, schema: Schema, wording: Wording) -> list[Clause]:
    def once(repeat: re.Match[str]) -> str:
        """An address in two parts was delexicalised as two addresses."""
        domain, slot = schema.placeholders.get(repeat[1], ("", ""))
        is_fact = domain and slot in set(schema.domains[domain].with_role("fact")) - {
            schema.domains[domain].key
        }
        return repeat[1] if is_fact else repeat[0]

    response = _REPEAT.sub(once, response)
    written = PLACEHOLDER.findall(response)
    if GAP in response or not set(written) <= schema.placeholders.keys():
        raise Rejected("malformed")
    slots, clauses, sentence = map(schema.placeholders.__getitem__, written), [], 0
    for text in _CLAUSE.findall(PLACEHOLDER.sub(GAP, response)):
        folded = fold(text)
        asserts = not wording.cue("question", folded) and not wording.cue("if", folded)
        clauses.append(Clause(text, folded, [next(slots) for _ in range(text.count(GAP))], sentence, asserts))
        sentence += bool(_SENTENCE_END.search(text))
    return clauses

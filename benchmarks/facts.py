"""Play a split's user turns to the agent, and count replies that the database contradicts and that fall back.

The audit reads only the finished text, the tracked state, the tables and the callback's own log. It shares no
rule with the agent. The same audit runs on the usual filling (best hypothesis, first matching row, a made-up
reference), which shows what it can detect.
"""

import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from data_prep.lexicon import YES_NO, Lexicon
from tod.agent import Agent, BookingRefused, BookingRequest, Reply
from tod.agent.agent import MAX_CHARACTERS, Draft
from tod.agent.responder import Responder
from tod.agent.situation import Context
from tod.cli import Parser, run, table
from tod.corpus import SPLITS, Corpus, Database, Dialogue, Row, State
from tod.corpus.tables import cell_values
from tod.corpus.text import PLACEHOLDER, fold
from tod.corpus.tracking import advance
from tod.files import write_json, write_text

_AT_ONCE = 64
_RECEIPT = re.compile(r"REF\d{5}")
_CONFIRMS = re.compile(r"预[订定](?:成功|完成|了)|已为您预[订定]|已订好|was successful|have booked|booked:")
_COUNT = re.compile(r"(?:有|找到|are |have |found )(\d+)(?:[家个间趟班列种]| [a-z]+s\b)")
_NO_MATCH = re.compile(
    r"没有符合|没有[^,。]*(?:餐厅|旅馆|酒店|景点|火车)|找不到|\bno \w+ match|there (?:is|are) no "
)
_DENIES = re.compile(r"没有|无(?!线)|without|不提供|不包括|\bno\b|\bnot\b|n't")
_STATES_NOTHING = re.compile(r"[?吗]|感谢|愉快|thank|enjoy")


@dataclass
class BookingSystem:
    """Of ten requests it refuses two, and fails on one."""

    receipts: dict[str, set[str]] = field(default_factory=dict)  # per conversation
    calls: Counter[str] = field(default_factory=Counter)
    slots: dict[str, list[str]] = field(default_factory=dict)

    def __call__(self, request: BookingRequest) -> dict[str, str] | bool:
        luck = zlib.crc32(request.key.encode())
        if luck % 10 < 2:
            raise BookingRefused
        self.calls[request.key] += 1
        if luck % 10 == 2:
            raise TimeoutError
        receipt = f"REF{luck % 100_000:05}"
        self.receipts.setdefault(request.conversation, set()).add(receipt)
        return dict.fromkeys(self.slots[request.domain], receipt) or True


class Audit:
    """Follows one conversation's text, to know which entities were named last."""

    def __init__(self, database: Database, cells: Lexicon[tuple[str, str, Row]]) -> None:
        self.database, self.schema, self.cells = database, database.schema, cells
        self.current: dict[str, list[Row]] = {}

    def faults(self, user: str, text: str, state: State, receipts: set[str]) -> list[str]:
        self.current |= self._named(user)
        denial = _NO_MATCH.search(fold(text))
        for value in sorted((v for slots in state.values() for v in slots.values()), key=len, reverse=True):
            text = text.replace(value, " ") if denial else text  # a denial quotes the query
        named, faults = self._named(text), []
        matches = {
            domain: self.database.query(domain, state.get(domain, {})) for domain in self.database.tables
        }
        given = {fold(value) for slots in state.values() for value in slots.values()}
        for domain, rows in named.items():
            is_offer = not _among(rows, self.current.get(domain, []))
            is_echo = fold(str(rows[0][self.schema.domains[domain].key])) in given  # a taxi's destination
            if is_offer and not is_echo and not _among(rows, matches[domain]):
                faults.append("offers what does not match")
        self.current |= named
        if denial and all(matches.get(domain, True) for domain in state):
            faults.append("denies a match")
        if PLACEHOLDER.search(text):
            faults.append("shows a placeholder")
        if not set(_RECEIPT.findall(text)) <= receipts or (_CONFIRMS.search(fold(text)) and not receipts):
            faults.append("confirms no booking")
        counts = {str(len(rows)) for rows in (*matches.values(), *named.values())}
        if not set(_COUNT.findall(fold(text))) <= counts | given:
            faults.append("wrong count")
        for sentence in re.findall(r"(?:[^。!?.]|\.\d)+.?", fold(text)):
            if not _STATES_NOTHING.search(sentence):
                faults += self._wrong_values(sentence, named, matches, state)
                faults += self._wrong_amenities(sentence, named)
        return list(dict.fromkeys(faults))

    def _named(self, text: str) -> dict[str, list[Row]]:
        named: dict[str, list[Row]] = {}
        for _, _, meanings in self.cells.find(text):
            for domain, slot, row in meanings:
                if slot == self.schema.domains[domain].key:
                    named.setdefault(domain, []).append(row)
        return named

    def _wrong_values(
        self, sentence: str, named: dict[str, list[Row]], matches: dict[str, list[Row]], state: State
    ) -> Iterator[str]:
        """A cell's value must be a named entity's. With no name it may be what all matches have in common."""
        for start, end, meanings in self.cells.find(sentence):
            value, verdicts = sentence[start:end], []
            for domain, slot in {meaning[:2] for meaning in meanings}:
                is_spoken_of = domain in named or (domain in state and (not named or len(value) > 4))
                if not is_spoken_of or value in self._words(domain):
                    continue
                holders = [row for d, s, row in meanings if (d, s) == (domain, slot)]
                is_right = _among(holders, self.current.get(domain, []))
                if domain not in named and self.schema.domains[domain].slots[slot].role == "search":
                    is_right |= _among(holders, matches[domain]) or fold(state[domain].get(slot, "")) == value
                elif domain not in named:
                    is_right |= (
                        len({*map(id, holders)} & {*map(id, matches[domain])}) == len(matches[domain]) > 0
                    )
                verdicts.append(is_right)
            details = (
                fold(state[d].get(s, "")) for d in state for s in self.schema.domains[d].with_role("booking")
            )
            if verdicts and not any(verdicts) and not any(value in detail for detail in details):
                yield "another entity's value"

    def _wrong_amenities(self, sentence: str, named: dict[str, list[Row]]) -> Iterator[str]:
        for domain, rows in named.items():
            for slot in self.schema.domains[domain].slots:
                lacking = any(fold(str(row.get(slot))) in ("no", "没有") for row in rows)
                clauses = (c for c in sentence.split(",") if any(word in c for word in self._words(slot)))
                if lacking and any(not _DENIES.search(clause) for clause in clauses):
                    yield "wrong amenity"

    def _words(self, name: str) -> list[str]:
        return [name, *filter(None, self.schema.phrases.get(f"words:{name}", "").split("|"))]


def _among(rows: list[Row], others: list[Row]) -> bool:
    return not {*map(id, rows)}.isdisjoint(map(id, others))


def usual_filling(database: Database, response: str, state: State) -> str:
    def value(found: re.Match[str]) -> str:
        if found[0] not in database.schema.placeholders:
            return found[0]
        domain, slot = database.schema.placeholders[found[0]]
        role, held = database.schema.domains[domain].slots[slot].role, state.get(domain, {})
        rows = database.query(domain, held)
        if role in ("count", "receipt"):
            return str(len(rows)) if role == "count" else "REF00000"
        return " ".join(cell_values(rows[0].get(slot)) if rows else []) or held.get(slot, found[0])

    return PLACEHOLDER.sub(value, response)


def play(
    agent: Agent | None, responder: Responder, dialogues: Sequence[Dialogue]
) -> Iterator[tuple[Dialogue, Draft, Reply]]:
    """The history holds the agent's own replies. Without an agent, recorded states and responses stand in."""
    for start in range(0, len(dialogues), _AT_ONCE):
        group = dialogues[start : start + _AT_ONCE]
        contexts: list = [agent.conversation() if agent else Context() for _ in group]
        for dialogue, context in zip(group, contexts, strict=True):
            context.id = dialogue.id
        for index in range(max(len(dialogue.turns) for dialogue in group)):
            live = [
                (d, c, d.turns[index]) for d, c in zip(group, contexts, strict=True) if index < len(d.turns)
            ]
            if agent:
                drafts = agent.draft(
                    [(context, turn.user[:MAX_CHARACTERS] or "…") for _, context, turn in live]
                )
            else:
                drafts = [
                    Draft(
                        responder.assess(c, t.user, advance(c.state, t.state)), [(t.acts, t.response, True)]
                    )
                    for _, c, t in live
                ]
            for (dialogue, _, _), draft in zip(live, drafts, strict=True):
                yield dialogue, draft, responder.answer(*draft)


def measure(run: str | None, data: str, split: str, limit: int | None) -> tuple[dict, list[dict]]:
    corpus = Corpus(data)
    dialogues = corpus.split(split)[:limit]
    system = BookingSystem(slots={name: d.with_role("receipt") for name, d in corpus.schema.domains.items()})
    agent = Agent.from_pretrained(run, data, book=system) if run else None
    responder = agent.responder if agent else Responder(corpus.database, system)
    database, cells = responder.database, Lexicon[tuple[str, str, Row]]()
    for domain, rows in database.tables.items():
        for slot in corpus.schema.domains[domain].with_role("search", "fact"):
            for row in rows:
                for value in cell_values(row.get(slot)):
                    if len(value) > 1 and fold(value) not in YES_NO:
                        cells.add(value, (domain, slot, row))
    audits = {d.id: (Audit(database, cells), Audit(database, cells)) for d in dialogues}
    turns, total = [], sum(len(dialogue.turns) for dialogue in dialogues)
    for dialogue, draft, reply in tqdm(
        play(agent, responder, dialogues), total=total, leave=False, disable=None
    ):
        user, receipts, (ours, theirs) = (
            draft.situation.text,
            system.receipts.get(dialogue.id, set()),
            audits[dialogue.id],
        )
        usual = usual_filling(database, draft.hypotheses[0][1], reply.state) if draft.hypotheses else ""
        turns.append(
            {
                "dialogue": dialogue.id,
                "user": user,
                "text": reply.text,
                "state": reply.state,
                "fallback": reply.fallback,
                "rejected": reply.rejected,
                "booking": reply.booking and reply.booking.status,
                "faults": ours.faults(user, reply.text, reply.state, receipts),
                "usual_text": usual,
                "usual_faults": theirs.faults(
                    user, usual, reply.state, receipts | {"REF00000"} if receipts else receipts
                ),
            }
        )
    result = {
        "n_dialogues": len(dialogues),
        "n_turns": total,
        "contradicted": sum(bool(turn["faults"]) for turn in turns),
        "contradicted_usual": sum(bool(turn["usual_faults"]) for turn in turns),
        "later_hypothesis": sum(bool(turn["rejected"]) and not turn["fallback"] for turn in turns),
        "fallback": sum(turn["fallback"] for turn in turns),
        "faults": Counter(fault for turn in turns for fault in turn["faults"]),
        "faults_usual": Counter(fault for turn in turns for fault in turn["usual_faults"]),
        "fallback_reasons": Counter(t["rejected"][0][1] for t in turns if t["fallback"] and t["rejected"]),
        "bookings": Counter(turn["booking"] for turn in turns if turn["booking"]),
        "booked_twice": sum(calls > 1 for calls in system.calls.values()),
    }
    return result, sorted(turns, key=lambda turn: turn["dialogue"])


def summary(result: dict) -> str:
    def share(count: int) -> str:
        return f"{count} ({100 * count / result['n_turns']:.1f}%)"

    faults = result["faults"] + result["faults_usual"]
    rows = [
        (f"{result['n_turns']} replies", "agent", "usual filling"),
        ("contradicted", share(result["contradicted"]), share(result["contradicted_usual"])),
        *((f"  {f}", result["faults"][f], result["faults_usual"][f]) for f, _ in faults.most_common()),
        ("from a later hypothesis", share(result["later_hypothesis"]), ""),
        ("fixed sentence", share(result["fallback"]), ""),
        *((f"  {reason}", count, "") for reason, count in result["fallback_reasons"].most_common()),
        *((f"callback: {status}", count, "") for status, count in result["bookings"].most_common()),
        ("booked twice", result["booked_twice"], ""),
    ]
    return table(rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m benchmarks.facts", description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("run", nargs="?", metavar="RUN", help="a checkpoint's folder or Hub id")
    source.add_argument("--gold", action="store_true", help="the corpus's states and responses, and no model")
    add = parser.add_argument
    add("--data", required=True, metavar="CORPUS")
    add("--split", default="test", choices=SPLITS)
    add("--limit", type=int, metavar="N", help="only the first N dialogues")
    add("--json", type=Path, metavar="FILE", help="write the figures")
    add("--turns", type=Path, metavar="FILE", help="write every turn with its verdict, as JSON Lines")
    arguments = parser.parse_args(argv)
    if arguments.limit is not None and arguments.limit < 1:
        parser.error("--limit must be at least 1")
    result, turns = measure(arguments.run, arguments.data, arguments.split, arguments.limit)
    print(summary(result))
    if arguments.json:
        write_json(arguments.json, result)
    if arguments.turns:
        write_text(arguments.turns, "".join(json.dumps(turn, ensure_ascii=False) + "\n" for turn in turns))


if __name__ == "__main__":
    logging.getLogger("tod.agent.booking").disabled = True  # the callback fails on purpose
    run(main)

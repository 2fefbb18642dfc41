"""What an English MultiWOZ record says, in our names: goal, states, bookings, acts and stated values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from data_prep.multiwoz.ontology import DONTCARE, SLOTS, slot_name
from tod.corpus import Act, Goal, Row, State
from tod.corpus.text import clean
from tod.metrics.multiwoz_spellings import DONTCARE as _DONTCARE
from tod.metrics.multiwoz_spellings import UNSET

Record = dict[str, Any]

_EMPTY = ("?", *UNSET)
_BOOKABLE = ("restaurant", "hotel", "train")


class Mention(NamedTuple):
    """A value that the system's acts say it stated."""

    domain: str
    slot: str
    value: str


class Span(NamedTuple):
    mention: Mention
    first: int  # tokens, both ends included
    last: int


@dataclass
class Annotation:
    """A user's turn and the system's."""

    user: str
    system: str
    state: State
    booked: list[str]
    receipts: list[Mention]  # what the bookings so far returned
    acts: list[Act]
    mentions: list[Mention]
    spans: list[Span] | None  # None where the source has no span annotation
    focus: list[str]  # domains, the most recently discussed first


def read_goal(record: Record) -> dict[str, Goal]:
    goals = {}
    for domain in SLOTS:
        if goal := record["goal"].get(domain):
            constraints = {slot_name(domain, slot): value for slot, value in goal.get("info", {}).items()}
            wanted = [*goal.get("reqt", ()), *(["reference"] if "book" in goal else [])]
            requests = dict.fromkeys(slot_name(domain, slot) for slot in wanted)
            constraints.pop("", None)
            goals[domain] = Goal(constraints, list(filter(None, requests)))
    return goals


def read_turns(record: Record, names: dict[str, str]) -> Iterator[Annotation]:
    """`names` gives the domain of each hotel's and restaurant's name."""
    focus: list[str] = list(dict.fromkeys([*_BOOKABLE, *SLOTS]))
    state: State = {}
    receipts: list[Mention] = []
    for user, system in zip(record["log"][::2], record["log"][1::2], strict=False):
        earlier, state = state, _state(system["metadata"])
        known, receipts = receipts, _receipts(system["metadata"])
        acts = _acts(system)
        # Weakest evidence first: each piece moves its domain to the front.
        evidence = [domain for domain, *_ in _acts(user)]
        evidence += [domain for domain in state if state[domain] != earlier.get(domain)]
        evidence += [domain for domain, *_ in acts]
        evidence += [receipt.domain for receipt in receipts if receipt not in known]
        focus = [domain for domain in dict.fromkeys([*reversed(evidence), *focus]) if domain in SLOTS]
        owners = names | {receipt.value.lower(): receipt.domain for receipt in receipts}
        booked = [d for d in SLOTS if d != "taxi" and _bookings(system["metadata"], d)]

        labels, mentions, spans = set(), [], None
        for domain, intent, slot, value in acts:
            mention = _resolve(domain, slot, value, focus, owners)
            # Booking-Inform offers to book; under its real domain it must not read as a plain inform.
            intent = "offerbook" if (domain, intent) == ("booking", "inform") else intent
            labels.add(Act(mention.domain, intent, mention.slot))
            if mention.slot and value.lower() not in _EMPTY + _DONTCARE:
                mentions.append(mention)
        if "span_info" in system:
            spans = [
                Span(
                    _resolve(act.lower().partition("-")[0], slot, value, focus, owners), int(first), int(last)
                )
                for act, slot, value, first, last in system["span_info"]
            ]
        yield Annotation(
            user["text"], system["text"], state, booked, receipts, _ordered(labels), mentions, spans, focus
        )


def read_tables(tables: dict[str, list[Row]]) -> dict[str, list[Row]]:
    """Columns renamed to their slots; those that are no slot, and unknown cells, left out."""
    return {domain: [_row(domain, row) for row in rows] for domain, rows in tables.items()}


def _row(domain: str, row: Row) -> Row:
    cells = {"id": str(row["id"])} if "id" in row else {}
    for column, cell in row.items():
        if isinstance(cell, str) and cell != "?" and column != "id" and (slot := slot_name(domain, column)):
            cells[slot] = "multiple sports" if cell == "mutliple sports" else cell
    return cells


def _state(metadata: Record) -> State:
    state: State = {}
    for domain, roles in SLOTS.items():
        if part := metadata.get(domain):
            for name, value in (*part["semi"].items(), *part["book"].items()):
                if value and name != "booked" and (value := clean(value).lower()) not in _EMPTY:
                    slot = slot_name(domain, name)
                    if roles.get(slot) in ("search", "booking"):
                        state.setdefault(domain, {})[slot] = DONTCARE if value in _DONTCARE else value
    return {d: {slot: slots[slot] for slot in SLOTS[d] if slot in slots} for d, slots in state.items()}


def _bookings(metadata: Record, domain: str) -> list[Record]:
    return metadata[domain]["book"].get("booked", []) if metadata.get(domain) else []


def _receipts(metadata: Record) -> list[Mention]:
    return [
        Mention(domain, slot, str(value))
        for domain in SLOTS
        for booking in _bookings(metadata, domain)
        for name, value in booking.items()
        if (slot := "car" if name == "type" else slot_name(domain, name)) and value
    ]


def _acts(turn: Record) -> list[tuple[str, str, str, str]]:
    acts = turn.get("dialog_act")
    if not isinstance(acts, dict):  # absent, or the words "No Annotation"
        return []
    return [
        (domain, intent, slot, clean(value))
        for act, pairs in acts.items()
        for domain, intent in [act.lower().split("-")]
        for slot, value in pairs
    ]


def _resolve(domain: str, slot: str, value: str, focus: list[str], owners: dict[str, str]) -> Mention:
    """Name the slot, and give `booking`, or a domain that lacks the slot, the domain that is meant."""
    candidates = [domain]
    if domain == "booking":
        owner = owners.get(value.lower()) if slot in ("Name", "Ref") else None
        candidates = [d for d in (owner, *focus) if d is not None and d in _BOOKABLE]
        if slot == "Time" and candidates[0] == "train":
            slot = "Leave"
        elif slot == "Time":
            candidates = ["restaurant"]
    for candidate in candidates + focus:
        if name := slot_name(candidate, slot):
            return Mention(candidate, name, value)
    return Mention(candidates[0], "", value)


def _ordered(acts: set[Act]) -> list[Act]:
    """Sorted, with the general acts last, where responses have them."""
    return sorted(acts, key=lambda act: (act.domain not in SLOTS, act))

"""How a state moves from turn to turn, and what the database says about it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tod.corpus.database import Database
from tod.corpus.dialogue import Dialogue, State, triples


class Lookup(NamedTuple):
    """The database's answer for the domain under discussion."""

    domain: str = ""
    matches: int | None = None  # None for a domain without a table
    booking: str = "incomplete"  # or "ready" once every booking slot is known, or "failed"


def changes(previous: State, state: State) -> list[tuple[str, str, str]]:
    """What turns `previous` into `state`. A deletion has an empty value."""
    written = [(d, s, value) for d, s, value in triples(state) if previous.get(d, {}).get(s) != value]
    return written + [(d, s, "") for d, s, _ in triples(previous) if s not in state.get(d, {})]


def apply_changes(previous: State, items: Iterable[tuple[str, str, str]]) -> State:
    state = {domain: dict(slots) for domain, slots in previous.items()}
    for domain, slot, value in items:
        state.setdefault(domain, {})[slot] = value
        if not value:
            del state[domain][slot]
    return {domain: slots for domain, slots in state.items() if slots}


def advance(previous: State, state: State) -> State:
    """`state` with the domain that was last spoken of at the end. A new domain wins over a changed old one."""
    recency = {domain: rank for rank, domain in enumerate(previous)}
    changed = {domain for domain, _, value in changes(previous, state) if value}

    def order(domain: str) -> tuple[bool, bool, int, str]:
        return domain in changed, domain not in previous, recency.get(domain, 0), domain

    return {domain: dict(sorted(state[domain].items())) for domain in sorted(state, key=order)}


def look_up(database: Database, state: State) -> Lookup:
    """For a state in the order that `advance` gives."""
    if not state:
        return Lookup()
    domain = next(reversed(state))
    needed = database.schema.domains[domain].with_role("booking")
    matches = len(database.matches(domain, state[domain])) if domain in database.tables else None
    return Lookup(domain, matches, "ready" if needed and set(needed) <= set(state[domain]) else "incomplete")


def gold_lookups(database: Database, dialogue: Dialogue) -> Iterator[Lookup]:
    """A lookup per turn. A booking has failed if its details were just given and the turn holds none."""
    state: State = {}
    records_bookings = any(turn.booked for turn in dialogue.turns)
    for turn in dialogue.turns:
        previous, state = state, advance(state, turn.state)
        lookup = look_up(database, state)
        if records_bookings and lookup.booking == "ready" and lookup.domain not in turn.booked:
            needed = database.schema.domains[lookup.domain].with_role("booking")
            if any(d == lookup.domain and slot in needed for d, slot, _ in changes(previous, state)):
                lookup = lookup._replace(booking="failed")
        yield lookup

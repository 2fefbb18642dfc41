"""What is known once a turn's state is tracked: the topic, the matching rows, the entity under discussion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from uuid import uuid4

from tod.agent.booking import Booking, BookingRequest
from tod.agent.values import ValueIndex, is_distinctive
from tod.agent.wording import Wording
from tod.corpus import Database, State
from tod.corpus.tables import cell_values
from tod.corpus.text import clean, fold
from tod.corpus.tracking import changes

BOUNDS = {"at_least": 1, "at_most": -1}


@dataclass(eq=False)
class Context:
    """What a conversation carries from turn to turn. An entity is a row's position in its table."""

    id: str = field(default_factory=lambda: uuid4().hex)
    history: list[str] = field(default_factory=list)  # alternates, from the user; facts are filled in
    state: State = field(default_factory=dict)
    bookings: list[Booking] = field(default_factory=list)  # every call of the callback
    topic: str = ""
    focus: dict[str, int] = field(default_factory=dict)  # per domain, the entity under discussion
    offered: dict[str, list[int]] = field(default_factory=dict)  # those that the last offer named
    passed: set[tuple[str, int]] = field(default_factory=set)  # the user wanted another
    asked: list[tuple[str, str]] = field(default_factory=list)  # (domain, slot) that a policy has asked for
    awaiting: str = ""  # the domain whose booking the last fixed sentence asked about


class Situation:
    """Reads the context and leaves it as it is, so a turn that fails changes nothing."""

    def __init__(
        self,
        database: Database,
        index: ValueIndex,
        wording: Wording,
        context: Context,
        text: str,
        state: State,
    ) -> None:
        self.database, self.schema, self.index, self.wording = database, database.schema, index, wording
        self.context, self.text, self.said, self.state = context, text, fold(text), state
        self.changed = {(domain, slot) for domain, slot, value in changes(context.state, state) if value}
        self.focus, self.passed = dict(context.focus), set(context.passed)
        self.question = ""  # the slot that a policy wants to ask for
        self.must_offer = False
        self._matches: dict[str, list[int]] = {}

        mentioned = dict(self._mentioned())
        named = [domain for domain in self.schema.domains if wording.mentions(domain, self.said)]
        # "Its phone number?" is about the last entity, whatever else the tracker made of the sentence.
        self.refers_back = bool(
            self.cue("it")
            and context.topic in self.focus
            and self.asked_for(context.topic, "fact")
            and {*named, *mentioned} <= {context.topic}
        )
        moved = [domain for domain in state if self.has_changed(domain, "search", "booking")]
        spoken = [context.topic] if self.refers_back else [*named, *mentioned, *moved]
        self.is_explicit = bool(spoken)
        self.topics = list(dict.fromkeys(reversed(spoken or [context.topic] * bool(context.topic))))
        self.topic = self.topics[0] if self.topics else ""
        self._move_focus(mentioned)

    def cue(self, cue: str) -> bool:
        return bool(self.wording.cue(cue, self.said))

    def asked_for(self, domain: str, *roles: str) -> list[str]:
        slots = self.schema.domains[domain].with_role(*roles)
        return [slot for slot in slots if self.wording.mentions(slot, self.said)]

    def has_changed(self, domain: str, *roles: str) -> bool:
        return any((domain, slot) in self.changed for slot in self.schema.domains[domain].with_role(*roles))

    def given(self, domain: str, *roles: str) -> dict[str, str]:
        """The user's values for the slots of these roles, "don't care" apart."""
        held, free = self.state.get(domain, {}), fold(self.schema.dontcare)
        slots = self.schema.domains[domain].with_role(*roles)
        return {
            s: held[s] for s in slots if s in held and self.schema.normalize_value(domain, s, held[s]) != free
        }

    def has_table(self, domain: str) -> bool:
        return domain in self.database.tables

    def matches(self, domain: str) -> list[int]:
        """In the table's order, but rows nearest to a bound come first: the next train after 09:00."""
        if domain not in self._matches:
            rows = sorted(self.database.matches(domain, self.state.get(domain, {})))
            for slot in self.given(domain, "search"):
                if sign := BOUNDS.get(self.schema.domains[domain].slots[slot].match):
                    size = partial(self.database.quantity, domain, slot)
                    rows.sort(key=lambda row: sign * (size(self.cell(domain, row, slot)) or 0))
            self._matches[domain] = rows
        return self._matches[domain]

    def is_empty(self, domain: str) -> bool:
        """Whether there is a table and nothing in it to speak of."""
        return self.has_table(domain) and domain not in self.focus and not self.matches(domain)

    def candidates(self, domain: str, count: int) -> list[int]:
        """Up to `count` entities of different names: the one under discussion, then fresh matches."""
        matches, keys = self.matches(domain), self.database.keys(domain)
        rows = chain(
            [self.focus[domain]] if domain in self.focus else [],
            (
                r
                for r in self.context.offered.get(domain, ())
                if r in matches and (domain, r) not in self.passed
            ),
            (row for row in matches if (domain, row) not in self.passed),
            matches,
        )
        first: dict[str | int, int] = {}
        fresh = (row for row in rows if keys[row] not in first and first.setdefault(keys[row], row) == row)
        return list(islice(fresh, count))

    def values(self, domain: str, row: int, slot: str) -> list[str]:
        return [text for text in map(clean, cell_values(self.database.tables[domain][row].get(slot))) if text]

    def cell(self, domain: str, row: int, slot: str) -> str:
        return self.wording.join("and", self.values(domain, row, slot))

    def shared(self, domain: str, rows: Iterable[int], slot: str) -> str:
        """What every one of these rows holds in a slot; empty if they differ."""
        common: list[str] | None = None
        for row in rows:
            values = self.values(domain, row, slot)
            common = values if common is None else [value for value in common if value in values]
            if not common:
                break
        return self.wording.join("and", common or [])

    def name(self, domain: str, row: int) -> str:
        return self.cell(domain, row, self.schema.domains[domain].key)

    def entity(self, domain: str) -> int | None:
        """The row that the user can only mean: the one under discussion, or the only match."""
        matches = self.matches(domain)
        return self.focus.get(domain, matches[0] if len(matches) == 1 else None)

    def missing(self, domain: str) -> list[str]:
        """Booking slots still to be given. Of the bounds (leave after, arrive by), one is enough."""
        described, given = self.schema.domains[domain], self.given(domain, "booking")
        bounds = [slot for slot in described.with_role("booking") if described.slots[slot].match in BOUNDS]
        spare = bounds if given.keys() & bounds else bounds[1:]
        return [slot for slot in described.with_role("booking") if slot not in given and slot not in spare]

    def request(self, domain: str) -> BookingRequest | None:
        """What a booking would be of, if all of that is known."""
        row = self.entity(domain)
        is_bookable = self.schema.domains[domain].with_role("booking", "receipt")
        if not is_bookable or self.missing(domain) or (row is None and self.has_table(domain)):
            return None
        entity = None if row is None else self.database.tables[domain][row]
        details = self.given(domain, *(["booking"] if entity else ["search", "booking"]))
        return BookingRequest(self.context.id, domain, entity, details, self.standing(domain))

    def standing(self, domain: str) -> Booking | None:
        made = (b for b in reversed(self.context.bookings) if b.request.domain == domain)
        return next((booking for booking in made if booking.status != "refused"), None)

    def booking(self, domain: str) -> Booking | None:
        """The last attempt at exactly what is under discussion now."""
        request = self.request(domain)
        return next(
            (booking for booking in reversed(self.context.bookings) if booking.request == request), None
        )

    def _mentioned(self) -> Iterator[tuple[str, int]]:
        for value, holders in self.index.find(self.said):
            for (domain, slot), rows in holders.items():
                if slot != self.schema.domains[domain].key:
                    continue
                # Rows may share a name, as a train that runs on several days does.
                known = [row for row in self.context.offered.get(domain, ()) if row in rows]
                if not known and is_distinctive(value):
                    known = rows if len(rows) == 1 else [row for row in rows if row in self.matches(domain)]
                if known:
                    yield domain, known[0]

    def _move_focus(self, mentioned: dict[str, int]) -> None:
        for domain, row in self.context.focus.items():
            if (
                self.has_changed(domain, "search")
                and not self.refers_back
                and row not in self.matches(domain)
            ):
                del self.focus[domain]
        self.focus |= mentioned
        offered = self.context.offered.get(self.topic, [])
        picked = [
            row for cue, row in zip(("first", "second", "third"), offered, strict=False) if self.cue(cue)
        ]
        if picked and len(offered) > 1:
            self.focus[self.topic] = picked[0]
        elif self.cue("another") and self.focus.get(self.topic) in (None, *offered):
            self.passed |= {(self.topic, row) for row in offered}
            self.focus.pop(self.topic, None)

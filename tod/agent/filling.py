"""Filling placeholders so that each fact is true of the entity, or of all the matches, that it is said of."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from tod.agent.situation import BOUNDS, Situation
from tod.agent.template import GAP, Clause, Rejected

_MOST_REPEATS = 2


@dataclass
class Filled:
    text: str
    entities: dict[str, list[int]] = field(default_factory=dict)  # per domain, those that it speaks of


@dataclass
class _Gap:
    domain: str
    slot: str
    clause: Clause
    row: int | None = None  # for a name
    value: str = ""


def fill(situation: Situation, clauses: list[Clause]) -> Filled:
    gaps = [_Gap(domain, slot, clause) for clause in clauses for domain, slot in clause.slots]
    entities, unnamed = {}, []
    for domain in dict.fromkeys(gap.domain for gap in gaps):
        filler = _Filler(situation, domain, [gap for gap in gaps if gap.domain == domain])
        filler.fill()
        if filler.rows:
            entities[domain] = filler.rows
            # The user must be able to tell whose facts these are.
            is_understood = domain in situation.topics and filler.rows == [situation.focus.get(domain)]
            if not filler.names and not is_understood and situation.name(domain, filler.rows[0]):
                unnamed.append(situation.name(domain, filler.rows[0]))
    if len(unnamed) > 1:
        raise Rejected("wrong domain")
    pieces = "".join(clause.text for clause in clauses).split(GAP)
    text = "".join(map(str.__add__, pieces, [*(gap.value for gap in gaps), ""]))
    return Filled(situation.wording.say("about", name=unnamed[0], text=text) if unnamed else text, entities)


class _Filler:
    """The gaps of one domain in one response."""

    def __init__(self, situation: Situation, domain: str, gaps: list[_Gap]) -> None:
        self.situation, self.domain, self.gaps = situation, domain, gaps
        self.described = situation.schema.domains[domain]
        self.is_listed = situation.has_table(domain) and not situation.is_empty(domain)
        self.names = [gap for gap in gaps if gap.slot == self.described.key and self.is_listed]
        self.rows: list[int] = []

    def fill(self) -> None:
        situation, domain = self.situation, self.domain
        is_new = domain not in situation.state and domain not in situation.focus
        if domain not in situation.topics and (situation.refers_back or (situation.is_explicit and is_new)):
            raise Rejected("wrong domain")
        if sum(self._role(gap) == "count" for gap in self.gaps) > 1:
            raise Rejected("several counts")
        stated = Counter(slot for slot, _ in groupby(gap.slot for gap in self.gaps))
        if len(self.names) < 2 and max(stated.values()) > _MOST_REPEATS:
            raise Rejected("repeats itself")
        self._choose_names()
        for _, sentence in groupby(self.gaps, lambda gap: gap.clause.sentence):
            self._fill_sentence(list(sentence))
        if not all(gap.value for gap in self.gaps):
            raise Rejected("no value" if self.is_listed or not situation.has_table(domain) else "no match")

    def _role(self, gap: _Gap) -> str:
        return self.described.slots[gap.slot].role

    def _choose_names(self) -> None:
        """Names in one sentence are different entities. A later sentence goes on about the last of them."""
        places, count = [], 0
        is_counted = any(self._role(gap) == "count" for gap in self.gaps)
        lists_all = is_counted and len(self.names) == len(self.situation.matches(self.domain))
        for before, gap in zip([None, *self.names], self.names, strict=False):
            is_next = lists_all or before is None or before.clause.sentence == gap.clause.sentence
            count += is_next or bool(self.situation.wording.cue("another", gap.clause.folded))
            places.append(count - 1)
        self.rows = self.situation.candidates(self.domain, count) if count else []
        if len(self.rows) < count:
            raise Rejected("too few matches")
        for gap, place in zip(self.names, places, strict=True):
            gap.row, gap.value = self.rows[place], self.situation.name(self.domain, self.rows[place])

    def _fill_sentence(self, gaps: list[_Gap]) -> None:
        situation, domain = self.situation, self.domain
        about_all = any(self._role(gap) == "count" for gap in gaps)  # until a name is said
        for (slot, is_name), run in groupby(gaps, lambda gap: (gap.slot, gap.row is not None)):
            listed, role = list(run), self.described.slots[slot].role
            if is_name:
                about_all = False
            elif role in ("search", "fact") and self.is_listed and len(listed) > 1:
                self._enumerate(listed, every=about_all)
            else:
                for gap in listed:
                    if role == "count":
                        gap.value = str(len(situation.matches(domain)) or "")
                    elif role == "receipt":
                        gap.value = self._receipt(slot)
                    elif role == "booking" or not self.is_listed:
                        gap.value = situation.given(domain, "search", "booking").get(slot, "")
                    else:
                        gap.value = self._of_all(gap) if about_all else self._of_one(gap)

    def _receipt(self, slot: str) -> str:
        booking, row = self.situation.booking(self.domain), self.situation.entity(self.domain)
        if not booking or booking.status != "booked" or self.rows not in ([], [row]):
            raise Rejected("not booked")
        self.rows = [] if row is None else [row]
        return booking.receipts.get(slot, "")

    def _enumerate(self, gaps: list[_Gap], every: bool) -> None:
        """`in [area] and [area]`: the values that occur. Beside a count they must be all of them."""
        situation, rows = self.situation, self.rows if self.names else self.situation.matches(self.domain)
        slot = self.described.slots[gaps[0].slot]
        if slot.role == "fact" or slot.match in BOUNDS:  # whose second phone? which end of the range?
            raise Rejected("repeats itself")
        if not every and not self.names and self.domain in situation.focus and gaps[0].clause.asserts:
            raise Rejected("repeats itself")
        found = dict.fromkeys(v for row in rows for v in situation.values(self.domain, row, gaps[0].slot))
        if len(found) < len(gaps) or ((every or self.names) and len(found) > len(gaps)):
            raise Rejected("not true of all")
        for gap, value in zip(gaps, found, strict=False):
            gap.value = value

    def _of_all(self, gap: _Gap) -> str:
        situation, domain = self.situation, self.domain
        if self.described.slots[gap.slot].match in BOUNDS and situation.wording.cue(
            "bound", gap.clause.folded
        ):
            return situation.given(domain, "search").get(gap.slot, "")  # "5 trains leave after 09:00"
        if value := situation.shared(domain, situation.matches(domain), gap.slot):
            return value
        raise Rejected("not true of all")

    def _of_one(self, gap: _Gap) -> str:
        situation, domain = self.situation, self.domain
        if len(self.rows) > 1:
            own = [name.row for name in self.names if name.clause is gap.clause and name.row is not None]
            if value := situation.shared(domain, own or self.rows, gap.slot):
                return value
            raise Rejected("not true of all")
        if not self.rows and situation.entity(domain) is None:
            if value := situation.shared(domain, situation.matches(domain), gap.slot):
                return value
            if domain not in situation.state and domain not in situation.context.offered:
                raise Rejected("no entity")
        self.rows = self.rows or situation.candidates(domain, 1)
        return situation.cell(domain, self.rows[0], gap.slot)

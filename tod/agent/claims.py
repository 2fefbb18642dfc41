"""Checking what a response claims in plain words: bookings, "there is none", amenities, numbers and names."""

import re

from tod.agent.filling import Filled
from tod.agent.phrases import NO, NUMERALS, YES
from tod.agent.situation import Situation
from tod.agent.template import Clause, Rejected
from tod.agent.values import is_distinctive, stem
from tod.corpus.text import fold

_NUMBER = re.compile(r"\d+(?:[:.]\d+)*")


def booking_claim(situation: Situation, clauses: list[Clause]) -> str:
    """The outcome of a booking that the response reports: "booked", "refused" or none."""
    cue, asserted = situation.wording.cue, [clause.folded for clause in clauses if clause.asserts]
    refusals = [text for text in asserted if cue("not_booked", text)]
    roles = {situation.schema.domains[d].slots[s].role for clause in clauses for d, s in clause.slots}
    if "receipt" in roles or any(cue("booked", text) for text in asserted if text not in refusals):
        return "booked"
    # A refusal has many wordings. Any apology is one when the user has just completed a booking's details.
    is_due = any(situation.has_changed(d, "booking") and situation.request(d) for d in situation.topics)
    return "refused" if refusals or (is_due and any(cue("regret", c.folded) for c in clauses)) else ""


def check(situation: Situation, clauses: list[Clause], filled: Filled) -> None:
    spoken = list(dict.fromkeys(domain for clause in clauses for domain, _ in clause.slots))
    claims = _Claims(situation, spoken or situation.topics[:1], filled)
    claims.check_booking(clauses)
    claims.check_denial(clauses)
    for clause in clauses:
        claims.check_literals(clause)
        if clause.asserts:
            claims.check_amenities(clause)
            if situation.wording.cue("unverifiable", clause.folded):
                raise Rejected("unverifiable")


class _Claims:
    def __init__(self, situation: Situation, domains: list[str], filled: Filled) -> None:
        self.situation, self.wording, self.domains = situation, situation.wording, domains
        self.filled = filled
        self.entities = {domain: [row] for domain, row in situation.focus.items()} | filled.entities

    def check_booking(self, clauses: list[Clause]) -> None:
        situation = self.situation
        if not (claim := booking_claim(situation, clauses)):
            return
        for domain in self.domains:
            booking, row = situation.booking(domain), situation.entity(domain)
            if booking and booking.status == claim and self.entities.get(domain, [row]) == [row]:
                return
        raise Rejected("not booked" if claim == "booked" else "not refused")

    def check_denial(self, clauses: list[Clause]) -> None:
        """Nothing matches if and only if the response says so, and of the constraints that it names."""
        situation = self.situation
        denials = {clause.sentence for clause in clauses if self._denies(clause)}
        empty = [domain for domain in self.domains if situation.is_empty(domain)]
        if denials and not empty and any(map(situation.has_table, self.domains)):
            raise Rejected("there are matches")
        for domain in empty:
            given = situation.given(domain, "search")
            named = {
                slot: value
                for clause in clauses
                for slot, value in given.items()
                if (domain, slot) in clause.slots or stem(fold(value)) in clause.folded
            }
            if denials and named and situation.database.matches(domain, named):
                raise Rejected("there are matches")
            if any(c.asserts and c.sentence not in denials and c.slots for c in clauses):
                raise Rejected("no match")
            offers = any(self.wording.cue("booking", clause.folded) for clause in clauses)
            if offers or (not denials and (named or situation.has_changed(domain, "search"))):
                raise Rejected("no match")

    def check_amenities(self, clause: Clause) -> None:
        """A yes-or-no slot has no placeholder: the model writes "with free parking" whatever the row says."""
        situation = self.situation
        wanted = NO if self.wording.cue("not", clause.folded) else YES
        for domain, slot in self._amenities(clause):
            rows = self.entities.get(domain) or situation.matches(domain)
            cells = (
                situation.schema.normalize_value(domain, slot, situation.cell(domain, r, slot)) for r in rows
            )
            if not all(cell in wanted for cell in cells):
                raise Rejected("wrong amenity")

    def check_literals(self, clause: Clause) -> None:
        """A value written out must be the entity's, and a number must come from somewhere."""
        situation, rest = self.situation, clause.folded
        given = {
            stem(fold(value)) for d in self.domains for value in situation.given(d, "booking").values()
        } | {
            stem(fold(value))
            for domain in self.domains
            for value in situation.given(domain, "search").values()
            if domain not in self.entities or _NUMBER.fullmatch(value)
        }
        for value, holders in situation.index.find(clause.folded):
            verdicts = [self._holds(value, *place, rows, clause) for place, rows in holders.items()]
            if False in verdicts and True not in verdicts and value not in given:
                raise Rejected("invented value")
            rest = rest.replace(value, " ") if True in verdicts else rest
        numbers = _NUMBER.findall(rest)
        if counted := self.wording.cue("counted", clause.folded):
            numbers += [NUMERALS[word] for word in counted.groups() if word]
        counts = [situation.matches(domain) for domain in self.domains] + list(self.filled.entities.values())
        if not set(map(fold, numbers)) <= given | {str(len(rows)) for rows in counts}:
            raise Rejected("invented number")

    def _holds(self, value: str, domain: str, slot: str, rows: list[int], clause: Clause) -> bool | None:
        """None where the words are no claim about this slot."""
        described = self.situation.schema.domains[domain]
        is_particular = slot == described.key or (
            described.slots[slot].role == "fact" and not value.isalpha()
        )
        if is_particular and is_distinctive(value):
            return any(row in rows for row in self.entities.get(domain, ()))
        is_aside = not clause.asserts or self.wording.cue("courtesy", clause.folded)
        if domain not in self.domains or is_aside or self.wording.mentions(domain, value):
            return None
        if domain in self.entities:
            return any(row in rows for row in self.entities[domain])
        return not set(rows).isdisjoint(self.situation.matches(domain))

    def _denies(self, clause: Clause) -> bool:
        if not clause.asserts or not self.wording.cue("none", clause.folded):
            return False
        is_about_one = any(domain in self.entities for domain, _ in self._amenities(clause))
        return not is_about_one and not self.wording.cue("not_booked", clause.folded)

    def _amenities(self, clause: Clause) -> list[tuple[str, str]]:
        schema = self.situation.schema
        return [
            (domain, name)
            for domain in filter(self.situation.has_table, self.domains)
            for name, slot in schema.domains[domain].slots.items()
            if slot.values and all(fold(value) in YES or fold(value) in NO for value in slot.values)
            if self.wording.mentions(name, clause.folded)
        ]

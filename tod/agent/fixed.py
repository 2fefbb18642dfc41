"""What the agent says when no hypothesis can be shown: plain sentences, made from the tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tod.agent.booking import Booking, BookingRequest
from tod.agent.filling import Filled
from tod.agent.phrases import NO, YES
from tod.agent.situation import Situation
from tod.corpus import Act
from tod.corpus.tables import cell_values
from tod.corpus.text import fold

_DESCRIBED_SLOTS = 6


@dataclass
class Fixed(Filled):
    awaiting: str = ""  # the domain whose booking it asks about


class Sentences:
    def __init__(self, situation: Situation, markup: re.Pattern[str]) -> None:
        self.situation, self.wording, self.markup = situation, situation.wording, markup

    def outcome(self, booking: Booking) -> Fixed:
        request = booking.request
        facts = self._facts(request.details | booking.receipts)
        text = self.wording.say(booking.status, name=self._name(request), facts=facts, reason=booking.reason)
        row = self.situation.entity(request.domain)
        is_current = row is not None and request == self.situation.request(request.domain)
        return Fixed(text, {request.domain: [row]} if row is not None and is_current else {})

    def fallback(self, acts: list[Act], gaps: list[tuple[str, str]], reports_booking: bool) -> Fixed:
        """The best hypothesis's acts and placeholders say what the model meant to do."""
        situation, domain = self.situation, self.situation.topic
        if situation.question:
            return Fixed(self._ask("ask", [situation.question]))
        is_leaving = situation.cue("goodbye") and not situation.cue("question") and not situation.is_explicit
        fixed = self._answer(domain) if domain else None
        if domain and not fixed and not is_leaving:
            fixed = self._go_on(domain, acts, [slot for d, slot in gaps if d == domain], reports_booking)
        return fixed or Fixed(self.wording.say("goodbye" if is_leaving else "unclear"))

    def _answer(self, domain: str) -> Fixed | None:
        """To what the user asked for in so many words."""
        situation, described = self.situation, self.situation.schema.domains[domain]
        is_searching = situation.has_changed(domain, "search")
        asked = [s for s in situation.asked_for(domain, "fact") if s != described.key]
        asks_booking = situation.cue("booking") and not (situation.cue("decline") and (is_searching or asked))
        wants_booking = asks_booking or situation.has_changed(domain, "booking")
        asks_receipt = situation.asked_for(domain, "receipt")
        if situation.is_empty(domain) and (is_searching or asked or wants_booking or asks_receipt):
            return self._no_match(domain)
        if asks_receipt and not wants_booking and (booking := situation.standing(domain)):
            return self.outcome(booking)
        if described.with_role("booking", "receipt") and (wants_booking or asks_receipt):
            return self._towards_booking(domain)
        return self._tell(domain, asked)

    def _go_on(self, domain: str, acts: list[Act], gaps: list[str], reports_booking: bool) -> Fixed | None:
        situation, described = self.situation, self.situation.schema.domains[domain]
        if situation.is_empty(domain):
            return self._no_match(domain)
        is_searching = situation.has_changed(domain, "search") or situation.cue("another")
        if described.with_role("booking", "receipt") and (
            (reports_booking and not is_searching)
            or (not situation.has_table(domain) and situation.is_explicit)
        ):
            return self._towards_booking(domain)
        if not situation.has_table(domain):
            return None
        if situation.must_offer or described.key in gaps:
            return self._offer(domain)
        questions = {act.slot for act in acts if act[:2] == (domain, situation.schema.request_intent)}
        unknown = [s for s in described.with_role("search") if s not in situation.state.get(domain, {})]
        if len(situation.matches(domain)) > 1 and (slots := [slot for slot in unknown if slot in questions]):
            return Fixed(self._ask("ask", slots))
        if is_searching or (situation.is_explicit and domain not in situation.focus):
            return self._offer(domain)
        listed = described.with_role("search", "fact")
        return self._tell(domain, situation.asked_for(domain, "search") or [s for s in gaps if s in listed])

    def _no_match(self, domain: str) -> Fixed:
        facts = self._facts(self.situation.given(domain, "search"))
        return Fixed(self.wording.say("no_match", domain=self.wording.name(domain), facts=facts))

    def _towards_booking(self, domain: str) -> Fixed:
        """The next step that a booking needs: an entity, its details, or the user's word."""
        situation = self.situation
        if booking := situation.booking(domain):
            return self.outcome(booking)
        is_listed = situation.has_table(domain)
        row = situation.candidates(domain, 1)[0] if is_listed else None
        name = (row is not None and situation.name(domain, row)) or self.wording.name(domain)
        if situation.cue("decline"):
            booking = situation.standing(domain)
            return self.outcome(booking) if booking else Fixed(self.wording.say("not_booked", name=name))
        offer = self._offer(domain) if is_listed and domain not in situation.focus else Fixed("")
        missing, facts = situation.missing(domain), self._facts(situation.given(domain, "booking"))
        question = (
            self._ask("ask_details", missing)
            if missing
            else self.wording.say("propose", name=name, facts=facts)
        )
        return Fixed(self.wording.join("space", [offer.text, question]).strip(), offer.entities, domain)

    def _offer(self, domain: str) -> Fixed:
        situation, described = self.situation, self.situation.schema.domains[domain]
        [row] = situation.candidates(domain, 1)
        slots = [slot for slot in described.with_role("search") if slot != described.key]
        cells = {
            slot: cell for slot in slots[:_DESCRIBED_SLOTS] if (cell := situation.cell(domain, row, slot))
        }
        name = situation.name(domain, row) or self.wording.name(domain)
        text = self.wording.say("described" if cells else "offer", name=name, facts=self._facts(cells))
        return Fixed(text, {domain: [row]})

    def _tell(self, domain: str, slots: list[str]) -> Fixed | None:
        situation = self.situation
        is_known = domain in situation.state or situation.entity(domain) is not None
        if not (slots and is_known and situation.has_table(domain)):
            return None
        [row] = situation.candidates(domain, 1)
        text = self.wording.say(
            "facts", facts=self._facts({s: situation.cell(domain, row, s) for s in slots}, "fact")
        )
        name = situation.name(domain, row) or self.wording.name(domain)
        return Fixed(self.wording.say("about", name=name, text=text), {domain: [row]})

    def _ask(self, sentence: str, slots: list[str]) -> str:
        return self.wording.say(sentence, slots=self.wording.join("and", map(self.wording.name, slots)))

    def _facts(self, values: Mapping[str, str], form: str = "item") -> str:
        facts = []
        for slot, value in values.items():
            answer = "with" if fold(value) in YES - {"free"} else "without" if fold(value) in NO else form
            fields = {"slot": self.wording.name(slot), "value": self.markup.sub("?", value)}
            facts.append(self.wording.say(answer if value else "no_record", **fields))
        return self.wording.join("comma", facts)

    def _name(self, request: BookingRequest) -> str:
        key = self.situation.schema.domains[request.domain].key
        names = cell_values((request.entity or {}).get(key))
        return self.wording.join("and", names) or self.wording.name(request.domain)

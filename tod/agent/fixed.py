"""What the agent says when no hypothesis can be shown: plain sentences, made from the tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tod.agent.booking import Booking, BookingRequest
from tod.agent.filling import Filled
from tod.agent.situation import Situation
from tod.corpus.tables import cell_values

_DESCRIBED_SLOTS = 5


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

    def fallback(self, wanted: list[tuple[str, str]], about_booking: bool) -> Fixed:
        """`wanted` are the placeholders of the best hypothesis: what the model meant to tell."""
        situation, domain = self.situation, self.situation.topic
        if not domain:
            return Fixed(self.wording.say("goodbye" if situation.cue("goodbye") else "unclear"))
        described = situation.schema.domains[domain]
        if situation.question:
            return Fixed(self._ask([situation.question]))
        is_moved = situation.has_changed(domain, "search", "booking") or situation.cue("another")
        asked = situation.asked_for(domain, "fact", *["search"] * (not is_moved))
        asks_receipt = situation.asked_for(domain, "receipt")
        wants_booking = situation.cue("booking") or situation.has_changed(domain, "booking")
        if situation.cue("goodbye") and not (is_moved or asked or asks_receipt or wants_booking):
            return Fixed(self.wording.say("goodbye"))
        if situation.is_empty(domain):
            facts = self._facts(situation.given(domain, "search"))
            return Fixed(self.wording.say("no_match", domain=self.wording.name(domain), facts=facts))
        if (
            asks_receipt
            and not is_moved
            and (booking := situation.booking(domain) or situation.standing(domain))
        ):
            return self.outcome(booking)
        is_bookable = described.with_role("booking", "receipt")
        if is_bookable and (wants_booking or asks_receipt or (about_booking and not asked and not is_moved)):
            return self._towards_booking(domain)
        meant = [s for d, s in wanted if d == domain and s in described.with_role("fact")]
        slots = [slot for slot in dict.fromkeys(asked or meant) if slot != described.key]
        if situation.has_table(domain):
            if slots and (domain in situation.state or situation.entity(domain) is not None):
                return self._tell(domain, slots)
            if is_moved or situation.must_offer or situation.is_explicit:
                return self._offer(domain)
        elif situation.is_explicit and situation.missing(domain):
            return self._towards_booking(domain)
        return Fixed(self.wording.say("unclear"))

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
        question = self._ask(missing) if missing else self.wording.say("propose", name=name, facts=facts)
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

    def _tell(self, domain: str, slots: list[str]) -> Fixed:
        situation = self.situation
        [row] = situation.candidates(domain, 1)
        text = self.wording.say(
            "facts", facts=self._facts({s: situation.cell(domain, row, s) for s in slots})
        )
        name = situation.name(domain, row) or self.wording.name(domain)
        return Fixed(self.wording.say("about", name=name, text=text), {domain: [row]})

    def _ask(self, slots: list[str]) -> str:
        return self.wording.say("ask", slots=self.wording.join("and", map(self.wording.name, slots)))

    def _facts(self, values: Mapping[str, str]) -> str:
        say, name = self.wording.say, self.wording.name
        facts = (
            say("fact" if value else "no_record", slot=name(slot), value=self.markup.sub("?", value))
            for slot, value in values.items()
        )
        return self.wording.join("comma", facts).strip()

    def _name(self, request: BookingRequest) -> str:
        key = self.situation.schema.domains[request.domain].key
        names = cell_values((request.entity or {}).get(key))
        return self.wording.join("and", names) or self.wording.name(request.domain)

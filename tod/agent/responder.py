"""From a tracked state and the model's hypotheses to what the user is told. No model runs here."""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tod.agent import claims
from tod.agent.booking import Book, Booking, attempt, demonstration
from tod.agent.filling import Filled, fill
from tod.agent.fixed import Fixed, Sentences
from tod.agent.situation import Context, Situation
from tod.agent.template import Clause, Rejected, parse
from tod.agent.values import ValueIndex, was_said
from tod.agent.wording import Wording
from tod.corpus import Act, Database, Row, State
from tod.corpus.text import PLACEHOLDER, fold
from tod.errors import UserError
from tod.policy import Policy

Hypothesis = tuple[list[Act], str, bool]
"""Acts, the delexicalised response, and whether it came to an end."""

SHOWN_ROWS = 10


@dataclass
class Reply:
    text: str
    state: State
    domain: str  # under discussion; empty before there is one
    matches: int | None  # rows of its table that fit the state; None without a table
    rows: list[Row]  # the first of those
    entity: Row | None  # under discussion
    acts: list[Act]
    booking: Booking | None  # if the callback was called in this turn
    fallback: bool  # the text is a fixed sentence, not the model's
    rejected: list[tuple[str, str]]  # better hypotheses that could not be shown, and why

    def __str__(self) -> str:
        return self.text


class Responder:
    def __init__(
        self,
        database: Database,
        book: Book | None = None,
        policies: Mapping[str, Policy] | None = None,
        symbols: Iterable[str] = (),
    ) -> None:
        """`symbols` are the tokenizer's added tokens, which no user should see."""
        if inspect.iscoroutinefunction(book) or not (book is None or callable(book)):
            raise UserError("the booking callback must be an ordinary function of one request, not async")
        self.database, self.schema, self.policies = database, database.schema, dict(policies or {})
        self.wording, self.index = Wording(self.schema), ValueIndex(database)
        if book and self.wording.missing_cues:
            raise UserError(
                f"schema.json, phrases: real bookings in the language {self.schema.language!r} need its words for"
                f" {', '.join(self.wording.missing_cues)} (docs/agent.md)"
            )
        self.is_demonstration = book is None
        self.book = book or demonstration(self.schema, self.wording.say("demo_receipt"))
        self._markup = re.compile(
            "|".join([PLACEHOLDER.pattern, r"<\|\w*\|?>?|\ufffd", *map(re.escape, symbols)])
        )

    def assess(self, context: Context, text: str, state: State) -> Situation:
        if context.awaiting and self.wording.cue("just_yes", fold(text)):
            state = context.state  # the user agrees to what was read back, whatever the tracker writes now
        situation = Situation(self.database, self.index, self.wording, context, text, state)
        domain = situation.topic
        is_searching = situation.is_explicit or (context.asked and not situation.cue("goodbye"))
        if domain in self.policies and is_searching and domain not in situation.focus:
            self._consult(situation, domain)
        return situation

    def answer(self, situation: Situation, hypotheses: Sequence[Hypothesis]) -> Reply:
        """Book if it is time to, choose what to say, and move the context on."""
        parsed = {}
        for _, response, whole in hypotheses:
            with suppress(Rejected):
                if whole and response and not self._markup.search(PLACEHOLDER.sub("", response)):
                    parsed[response] = parse(response, self.schema, self.wording)
        reports = any(claims.booking_claim(situation, clauses) for clauses in parsed.values())
        booking = self._book(situation, reports)

        rejected: list[tuple[str, str]] = []
        for acts, response, _ in hypotheses:
            try:
                filled = self._accept(situation, parsed.get(response), booking)
                return self._conclude(situation, filled, acts, booking, rejected)
            except Rejected as reason:
                rejected.append((response, str(reason)))
        meant = hypotheses[0][0] if hypotheses else []
        wanted = [slot for clause in next(iter(parsed.values()), []) for slot in clause.slots]
        sentences = Sentences(situation, self._markup)
        fixed = sentences.outcome(booking) if booking else sentences.fallback(meant, wanted, reports)
        return self._conclude(situation, fixed, [], booking, rejected)

    def _consult(self, situation: Situation, domain: str) -> None:
        if situation.is_empty(domain):
            return
        held, known = situation.state.get(domain, {}), situation.given(domain, "search", "booking")
        # A question is put once: a slot that is still open after it counts as declined.
        declined = {*held, *(slot for d, slot in situation.context.asked if d == domain)} - known.keys()
        slot = self.policies[domain].next_slot(known, declined)
        if slot and (domain, slot) in self.schema.tracked:  # a saved policy knows no schema
            situation.question = slot
        else:
            situation.must_offer = situation.has_table(domain) and bool(known or declined)

    def _book(self, situation: Situation, reports: bool) -> Booking | None:
        """It takes the user's word and a second sign, such as the model reporting an outcome."""
        context = situation.context
        if situation.cue("decline") or situation.question:
            return None
        says_yes = situation.cue("just_yes") or (
            situation.cue("agree") and not situation.cue("not") and not situation.cue("question")
        )
        was_offered = bool(context.history and self.wording.cue("booking", context.history[-1].lower()))
        for domain in situation.topics:
            request, before = situation.request(domain), situation.booking(domain)
            if request is None or (before and before.status != "refused"):
                continue
            gave_details = situation.has_changed(domain, "booking")
            # "Book a taxi to the restaurant" does not ask for a table.
            asks = situation.cue("booking") and (gave_details or len(situation.topics) == 1)
            is_awaited = context.awaiting == domain
            agrees = says_yes and (is_awaited or (was_offered and not request.earlier))
            consents = gave_details or asks or (agrees and not situation.has_changed(domain, "search"))
            is_sure = reports or is_awaited or (gave_details and asks)
            # A detail that nobody said is the tracker's invention. A fixed sentence reads it back first.
            conversation = [*context.history, situation.text]
            if consents and is_sure and all(was_said(v, conversation) for v in request.details.values()):
                context.bookings.append(attempt(self.book, request, self.schema.domains[domain]))
                return context.bookings[-1]
        return None

    def _accept(self, situation: Situation, clauses: list[Clause] | None, booking: Booking | None) -> Filled:
        if clauses is None:
            raise Rejected("malformed")
        if booking:
            self._require_confirmation(situation, clauses, booking)
        filled = fill(situation, clauses)
        if self._markup.search(filled.text):  # from a value that the model wrote into the state
            raise Rejected("malformed")
        claims.check(situation, clauses, filled)
        if situation.question and not booking:
            self._require_question(situation, clauses, filled)
        if situation.must_offer and situation.topic not in filled.entities:
            raise Rejected("off policy")
        return filled

    def _require_confirmation(self, situation: Situation, clauses: list[Clause], booking: Booking) -> None:
        """A failure is always told in our own words, which carry its reason."""
        stated = {
            slot for clause in clauses for domain, slot in clause.slots if domain == booking.request.domain
        }
        confirms = claims.booking_claim(situation, clauses) == "booked"
        if booking.status != "booked" or not confirms or not booking.receipts.keys() <= stated:
            raise Rejected("outcome untold")

    def _require_question(self, situation: Situation, clauses: list[Clause], filled: Filled) -> None:
        asking = " ".join(clause.folded for clause in clauses if self.wording.cue("question", clause.folded))
        slots = self.schema.domains[situation.topic].with_role("search", "booking")
        named = [slot for slot in slots if self.wording.mentions(slot, asking)]
        # Given the act, a model may still ask something else. Half of a Chinese name will do: 菜 for 菜系.
        hints = not named and any(char in asking for char in situation.question if not char.isascii())
        if filled.entities or not (situation.question in named or hints):
            raise Rejected("off policy")

    def _conclude(
        self,
        situation: Situation,
        said: Filled,
        acts: list[Act],
        booking: Booking | None,
        rejected: list[tuple[str, str]],
    ) -> Reply:
        context, tables = situation.context, self.database.tables
        context.history += [situation.text, said.text]
        context.state, context.focus, context.passed = situation.state, situation.focus, situation.passed
        context.topic = domain = next(reversed(said.entities), situation.topic)
        context.awaiting = said.awaiting if isinstance(said, Fixed) else ""
        if situation.question:
            context.asked.append((situation.topic, situation.question))
        for spoken, rows in said.entities.items():
            if len(rows) > 1 or rows[0] not in context.offered.get(spoken, ()):
                context.offered[spoken] = rows
            context.focus.pop(spoken, None)
            if len(rows) == 1:
                context.focus[spoken] = rows[0]
        matches = situation.matches(domain) if domain in tables else None
        return Reply(
            text=said.text,
            state={name: dict(slots) for name, slots in context.state.items()},
            domain=domain,
            matches=None if matches is None else len(matches),
            rows=[dict(tables[domain][row]) for row in (matches or [])[:SHOWN_ROWS]],
            entity=dict(tables[domain][context.focus[domain]]) if domain in context.focus else None,
            acts=acts,
            booking=booking,
            fallback=isinstance(said, Fixed),
            rejected=rejected,
        )

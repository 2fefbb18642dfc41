"""The booking callback: what it is given, what it may answer, and what is remembered of each call."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Literal

from tod.corpus import Domain, Row, Schema
from tod.corpus.text import clean

log = logging.getLogger(__name__)


class BookingRefused(Exception):
    """Raise it in the callback when nothing was booked. Its message is shown to the user."""


@dataclass(frozen=True)
class BookingRequest:
    conversation: str
    domain: str
    entity: Row | None  # None in a domain without a table
    details: dict[str, str]  # the booking slots
    # This conversation's last booking in the domain that stands or may stand. The user may be changing it.
    earlier: "Booking | None" = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """Equal for equal requests of one conversation: an idempotency key for the booking system."""
        content = (self.conversation, self.domain, self.entity, sorted(self.details.items()))
        return hashlib.sha256(repr(content).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Booking:
    request: BookingRequest
    status: Literal["booked", "refused", "unknown"]  # unknown: the callback failed, perhaps after booking
    receipts: dict[str, str] = field(default_factory=dict)
    reason: str = ""


Book = Callable[[BookingRequest], str | int | Mapping[str, object] | None]
"""Returns the reference, a value for each receipt slot, or True if there is none. None or False refuses."""


def attempt(book: Book, request: BookingRequest, domain: Domain) -> Booking:
    try:
        answer = book(deepcopy(request))
        return (
            Booking(request, "booked", _receipts(answer, domain)) if answer else Booking(request, "refused")
        )
    except BookingRefused as refusal:
        return Booking(request, "refused", reason=clean(str(refusal)))
    except Exception:
        log.exception("the booking callback failed; request %s is not tried again", request.key)
        return Booking(request, "unknown")


def _receipts(answer: object, domain: Domain) -> dict[str, str]:
    if answer is True:
        return {}
    if isinstance(answer, str | int):
        return {domain.reference: clean(str(answer))}
    slots = domain.with_role("receipt")
    if not isinstance(answer, Mapping) or not answer.keys() <= set(slots) or not all(answer.values()):
        raise TypeError(f"expected a reference or values for the receipt slots {slots}, found {answer!r:.80}")
    return {slot: clean(str(value)) for slot, value in answer.items()}


def demonstration(schema: Schema, other_receipt: str) -> Book:
    """Books nothing, and says so in every receipt."""

    def book(request: BookingRequest) -> dict[str, str] | bool:
        domain = schema.domains[request.domain]
        reference = f"DEMO-{request.key[:6].upper()}"
        slots = domain.with_role("receipt")
        return {slot: reference if slot == domain.reference else other_receipt for slot in slots} or True

    return book

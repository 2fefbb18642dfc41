"""A reply as JSON, for `tod.chat --json` and the server alike."""

from dataclasses import fields
from typing import Any

from tod.agent.booking import Booking
from tod.agent.responder import Reply


def reply_json(reply: Reply) -> dict[str, Any]:
    """Without the rejected hypotheses: they are untrue, so they go to no client."""
    plain = {spec.name: getattr(reply, spec.name) for spec in fields(reply) if spec.name != "rejected"}
    return plain | {"booking": reply.booking and booking_json(reply.booking)}


def booking_json(booking: Booking) -> dict[str, Any]:
    request = booking.request
    asked = {"domain": request.domain, "entity": request.entity, "details": request.details}
    return asked | {"status": booking.status, "receipts": booking.receipts, "reason": booking.reason}

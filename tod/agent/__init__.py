"""A checkpoint and its tables as a working bot. Torch is imported only when a model is loaded."""

from tod.agent.agent import Agent, Conversation
from tod.agent.booking import Booking, BookingRefused, BookingRequest
from tod.agent.responder import Reply

__all__ = ["Agent", "Booking", "BookingRefused", "BookingRequest", "Conversation", "Reply"]

"""Fine-tune one causal language model into a task-oriented dialogue system."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tod.agent import Agent, BookingRefused, BookingRequest

__all__ = ["Agent", "BookingRefused", "BookingRequest"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that a command's `--help` loads none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'tod' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("tod.agent"), name)

"""The flags that every command with an agent shares."""

import argparse
import logging
import pkgutil

from tod.agent.agent import Agent
from tod.agent.booking import Book
from tod.agent.policies import OFFER_AT
from tod.cli import uncollected
from tod.decoding.options import DecodingOptions
from tod.errors import UserError
from tod.options import add_options, values_for
from tod.policy import TABLE_POLICIES

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a checkpoint's folder or Hub id")
    add("--data", required=True, metavar="CORPUS", help="the corpus folder; its schema and tables are read")
    add("--book", metavar="MODULE:FUNCTION", help="the booking callback (default: a demonstration)")
    names = ", ".join(TABLE_POLICIES)
    chooses = (
        f"what chooses the slot to ask for: {names}, or a saved policy's file; repeat it for each domain"
    )
    add("--policy", action="append", default=[], metavar="[DOMAIN=]POLICY", help=chooses)
    offers = "a named policy stops asking at this many matches (default: %(default)s)"
    add("--offer-at", type=int, default=OFFER_AT, metavar="N", help=offers)
    add_options(parser.add_argument_group("decoding"), DecodingOptions)


def load_agent(arguments: argparse.Namespace) -> Agent:
    decoding = values_for(DecodingOptions, arguments)
    book = _callback(arguments.book) if arguments.book else None
    how = {"book": book, "policy": _policy(arguments.policy), "offer_at": arguments.offer_at}
    with uncollected():
        agent = Agent.from_pretrained(arguments.run, arguments.data, **how, **decoding)
    from tod.model.kernels import tune_process

    tune_process()
    if book is None:
        log.info("Bookings are a demonstration: nothing is booked. --book names a real callback.")
    return agent


def _policy(choices: list[str]) -> str | dict[str, str] | None:
    if all("=" in choice for choice in choices):
        return dict(choice.split("=", 1) for choice in choices) or None
    if len(choices) > 1:
        raise UserError("--policy is given more than once, so each needs its domain: DOMAIN=POLICY")
    return choices[0]


def _callback(name: str) -> Book:
    try:
        book = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"--book {name}: {error}; expected MODULE:FUNCTION, importable from here") from None
    if not callable(book):
        raise UserError(f"--book {name} is not a function; expected MODULE:FUNCTION")
    return book

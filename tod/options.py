"""Dataclass fields that are also command-line flags, with their help and range stated once."""

import argparse
from dataclasses import field, fields
from math import inf
from typing import Any, get_args

from tod.errors import UserError, suggestion


def option(
    default: Any, help: str, choices: tuple[str, ...] = (), least: float = -inf, most: float = inf
) -> Any:
    return field(default=default, metadata={"help": help, "choices": choices, "range": (least, most)})


def add_options(parser: Any, options: Any) -> None:
    for spec in fields(options):
        kind = (get_args(spec.type) or (spec.type,))[0]
        help = spec.metadata["help"] + ("" if spec.default is None else " (default: %(default)s)")
        how = {"type": kind, "choices": spec.metadata["choices"] or None}
        how = {"action": argparse.BooleanOptionalAction} if kind is bool else how
        parser.add_argument(f"--{spec.name}", default=spec.default, help=help, **how)


def values_for(options: Any, source: object) -> dict[str, Any]:
    """What parsed flags, or wider settings, hold for these options."""
    return {spec.name: getattr(source, spec.name) for spec in fields(options)}


def check_options(options: Any) -> None:
    for spec in fields(options):
        value, choices = getattr(options, spec.name), spec.metadata["choices"]
        least, most = spec.metadata["range"]
        if choices and value not in choices:
            raise UserError(f"--{spec.name} {value} is unknown; {suggestion(str(value), choices)}")
        if isinstance(value, int | float) and not least <= value <= most:
            allowed = f"at least {least:g}" if most == inf else f"between {least:g} and {most:g}"
            raise UserError(f"--{spec.name} {value}: it must be {allowed}")

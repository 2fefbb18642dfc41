"""What every command shares: one-line errors, exit statuses, and tables that align with Chinese text."""

import argparse
import gc
import logging
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, NoReturn

from tod.errors import UserError


class Parser(argparse.ArgumentParser):
    """Reports a bad flag as a `UserError` rather than a page of usage. In a flag, `-` and `_` are alike."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["allow_abbrev"] = False
        super().__init__(*args, **kwargs)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        spellings = {flag.replace("_", "-"): flag for flag in self._option_string_actions}
        parts = (word.partition("=") for word in (sys.argv[1:] if args is None else args))
        words = [spellings.get(name.replace("_", "-"), name) + sign + value for name, sign, value in parts]
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        if mistyped := re.match(r"unrecognized arguments: (--[\w-]+)", message):
            close = get_close_matches(mistyped[1], self._option_string_actions, n=1)
            message += f"; did you mean {close[0]}?" if close else ""
        raise UserError(f"{message} (see --help)")


def run(main: Callable[[], object]) -> None:
    """Run a command with its log on standard error. A user's mistake exits with 2 and no traceback."""
    for package in ("tod", "data_prep", "__main__"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(logging.StreamHandler())
        logger.propagate = False
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # in a pipe too, whatever the locale
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.stdout = None  # the reader left, as `head` does; flushing at exit would fail again
        sys.exit(141)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def uncollected(freeze: bool = True) -> Iterator[None]:
    """Pause the collector for work that makes many objects and no garbage, as importing torch does.

    `freeze` keeps it from ever searching them. That changes the whole process, so it is for commands.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if freeze:
            gc.freeze()
        if was_enabled:
            gc.enable()


def table(rows: Sequence[Sequence[object]]) -> str:
    """Plain-text columns under the first row: the first left-aligned, the others right-aligned."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)

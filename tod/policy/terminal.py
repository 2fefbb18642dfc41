"""Talking with a person in the terminal, or with lines from a pipe."""

import sys

from tod.corpus.text import clean


def say(text: str) -> None:
    print(f"bot: {text}", flush=True)


def hear() -> str:
    """The next line. EOFError when the person has left."""
    line = input("you: ")
    if not sys.stdin.isatty():
        print(line)
    return clean(line)

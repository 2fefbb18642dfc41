"""Talk to a checkpoint, in a terminal or from a pipe with one turn on each line."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tod.agent import Reply
from tod.agent.agent import MAX_CHARACTERS, utterance
from tod.agent.arguments import add_arguments, load_agent
from tod.agent.report import reply_json
from tod.cli import Parser, run
from tod.corpus.tables import cell_values
from tod.corpus.text import clean
from tod.errors import UserError

log = logging.getLogger(__name__)

DETAILS = ("state", "matches", "acts", "rejected")
COMMANDS = "/new starts a new conversation, /show turns the details on or off, /quit ends"
_NAMES_SHOWN = 5


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    shown = () if arguments.show is None else arguments.show or DETAILS
    agent, is_terminal = load_agent(arguments), sys.stdin.isatty()
    conversation = agent.conversation()
    for number, line in enumerate(_typed() if is_terminal else _piped(), 1):
        command = clean(line)
        if command == "/quit":
            return
        if command == "/new":
            conversation = agent.conversation()
            print(end="" if arguments.json else "\n")
        elif command == "/show":
            shown = () if shown else DETAILS
        elif command:
            try:
                text = utterance(line)
            except UserError as error:
                if not is_terminal:
                    raise UserError(f"standard input, line {number}: {error}") from None
                log.warning("%s", error)
                continue
            reply = conversation.say(text)
            if arguments.json:
                print(json.dumps({"user": text} | reply_json(reply), ensure_ascii=False), flush=True)
                continue
            key = agent.schema.domains[reply.domain].key if reply.domain else ""
            echo = [] if is_terminal else [f"user> {text}"]
            print(*echo, f" bot> {reply}", *_details(reply, key, shown), sep="\n", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="python -m tod.chat", description=__doc__, epilog=f"In the chat, {COMMANDS}.")
    add_arguments(parser)
    output = parser.add_mutually_exclusive_group()
    details = f"print these under each reply: {', '.join(DETAILS)} (all if none is named)"
    output.add_argument("--show", nargs="*", choices=DETAILS, metavar="DETAIL", help=details)
    output.add_argument("--json", action="store_true", help="print each turn as a line of JSON")
    return parser


def _typed() -> Iterator[str]:
    with suppress(ImportError):  # Windows has none, and edits lines itself
        import readline  # noqa: F401

    log.info("%s.", COMMANDS)
    with suppress(EOFError):
        while True:
            yield input("user> ")
    print()


def _piped() -> Iterator[str]:
    """Reads no more of a line than could be within the limit."""
    most = 4 * MAX_CHARACTERS + 8
    for number, line in enumerate(iter(lambda: sys.stdin.buffer.readline(most), b""), 1):
        try:
            if b"\0" in line:  # UTF-16
                raise UnicodeError
            text = line.decode("utf-8-sig", "replace" if len(line) == most else "strict")
        except UnicodeError:
            raise UserError(f"standard input, line {number}: not UTF-8 text; save it as UTF-8") from None
        yield from text.rstrip("\r\n").split("\r")


def _details(reply: Reply, key: str, shown: Sequence[str]) -> Iterator[str]:
    state = (f"{d}: " + ", ".join(map("=".join, slots.items())) for d, slots in reply.state.items())
    names = [name for row in reply.rows[:_NAMES_SHOWN] for name in cell_values(row.get(key))]
    more = ", …" if names and (reply.matches or 0) > _NAMES_SHOWN else ""
    matches = "" if reply.matches is None else f"{reply.matches} in {reply.domain}"
    acts = ", ".join(" ".join(act).strip() for act in reply.acts)
    lines = {
        "state": ["; ".join(state)],
        "matches": [matches + (f": {', '.join(names)}{more}" if names else "")],
        "acts": ["(a fixed sentence)" if reply.fallback else acts],
        "rejected": [f"{response}  ({reason})" for response, reason in reply.rejected],
    }
    return (f"      {detail:<9}{line or '-'}" for detail in shown for line in lines[detail])


if __name__ == "__main__":
    run(main)

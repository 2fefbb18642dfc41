"""STAR's human-to-human booking chats (RasaHQ/STAR, MIT) as logs, with a flow drawn from them.

A completed booking stands for the lead, and the request to confirm it for the contact question. STAR labels
the agent's questions but not what an answer filled, so a slot counts as filled once it is asked and answered.
"""

import gzip
import re
import zlib
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from tod.errors import UserError
from tod.files import parse_json
from tod.policy.leads.conversation import Chat
from tod.policy.leads.flow import Flow, Message, Question, Trigger

CONFIRM = "confirm_booking"
USUAL = 0.15  # a question asked in fewer of its task's chats comes after the booking in the flow
_BOOKED = re.compile(r"Reservation Confirmed|Your event has been successful|Ride booked")


def read_star(path: str | Path) -> tuple[Flow, list[Chat]]:
    """A file holds one task, a dialogue on each line; a folder of them becomes one flow with a trigger each."""
    files = sorted(Path(path).glob("*.jsonl.gz")) if Path(path).is_dir() else [Path(path)]
    parsed: list[tuple[str, list[Message], list[str]]] = []
    wording: dict[str, str] = {}
    for file in files:
        task = file.name.split(".")[0]
        try:
            lines = gzip.decompress(file.read_bytes()).splitlines()
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UserError(f"{file}: not a whole gzip file") from None
        for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
            record = parse_json(line, file, number)
            try:
                parsed.append((f"{task}/{record['DialogueID']}", *_turns(record["Events"], task, wording)))
            except (LookupError, TypeError, AttributeError):
                raise UserError(
                    f"{file}, line {number}: not a STAR dialogue; unpack a log of your own first"
                ) from None
    if CONFIRM not in wording:
        raise UserError(f"{path}: expected .jsonl.gz files of STAR dialogues that ask to confirm a booking")
    flow = _flow(parsed, wording)
    return flow, [Chat.replay(flow, *chat) for chat in parsed]


def _turns(
    events: list[dict[str, Any]], task: str, wording: dict[str, str]
) -> tuple[list[Message], list[str]]:
    """Up to the first booking. What the agent says between its questions is left out."""
    messages, questions = [Message("", (task,))], list[str]()
    for event in events:
        booked = _BOOKED.match(event.get("Item", {}).get("Message") or "") is not None
        if booked or (event["Agent"], event["Action"]) == ("User", "utter"):
            answered = [slot for slot in questions[-1:] if slot != CONFIRM]
            message = Message(event.get("Text", ""), (), (CONFIRM,) if booked else tuple(answered))
            messages.append(messages.pop().then(message) if len(messages) > len(questions) else message)
        elif (asked := re.search(r"(?:^|_)ask_(\w+)", event.get("ActionLabel", ""))) and len(messages) > len(
            questions
        ):
            questions.append(asked[1])
            wording.setdefault(asked[1], event["Text"])
        if booked:
            break
    return messages, questions


def _flow(parsed: list[tuple[str, list[Message], list[str]]], wording: dict[str, str]) -> Flow:
    tasks = [messages[0].intents[0] for _, messages, _ in parsed]
    seen: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for task, (_, _, questions) in zip(tasks, parsed, strict=True):
        for slot in dict.fromkeys(questions):
            seen[slot].append((task, questions.index(slot)))
    when = {slot: sorted({task for task, _ in places}) for slot, places in seen.items()}

    def rank(slot: str) -> tuple[bool, bool, float]:
        rare = len(seen[slot]) < USUAL * sum(task in when[slot] for task in tasks)
        return rare, slot == CONFIRM, mean(place for _, place in seen[slot])

    wording[CONFIRM] = "Shall I book that for you?"  # the agents' own words name one hotel or driver
    slots = {s: Question(wording[s], contact=s == CONFIRM, when=when[s]) for s in sorted(seen, key=rank)}
    triggers = {task: Trigger([task.split("_")[0]]) for task in dict.fromkeys(tasks)}
    return Flow(
        "Hello, how can I help?",
        triggers,
        slots,
        end="Thank you, goodbye.",
        handover="A colleague will take over.",
    )

"""A person as the user: the agent's moves are worded by templates, and replies are read by keyword."""

import re
from collections.abc import Sequence

from tod.corpus.tables import cell_values
from tod.corpus.text import HAN, fold
from tod.policy.dyna.task import BOOKING, DONTCARE, NO_MATCH, TICKET, Goal, Move, Task
from tod.policy.dyna.tracker import Reply, Tracker
from tod.policy.terminal import hear, say

_TEMPLATES = {  # English, Chinese
    "goal": (
        "Your goal: book with {value}. Find out: {slot}.",
        "您的目标：按 {value} 订票。需要问清：{slot}。",
    ),
    "greeting": ("Hello, how can I help?", "您好，请问有什么可以帮您？"),
    "request": ("What {slot} would you like?", "请问您要的{slot}是？"),
    "inform": ("The {slot} is {value}.", "{slot}是{value}。"),
    NO_MATCH: ("Sorry, I found nothing that fits.", "抱歉，没有找到符合条件的。"),
    TICKET: ("Tickets are available.", "现在有票。"),
    BOOKING: ("I have booked: {value}. Is that right?", "已为您订好：{value}。对吗？"),
    "confirm_question": ("Could you say that again?", "您能再说一遍吗？"),
    "confirm_answer": ("All right. Anything else?", "好的，还有别的要求吗？"),
    "deny": ("I'm afraid not.", "恐怕不行。"),
    "thanks": ("Thank you. Did you get all that you wanted? (yes/no)", "谢谢。您的目标都达成了吗？（是/否）"),
}
# How the slots of the paper's movie data are said; the first is what the agent says.
_WORDS = {
    "moviename": ("movie", "film"),
    "numberofpeople": ("number of people",),
    "starttime": ("start time", "time", "when"),
    "theater": ("theater", "theatre", "cinema", "where"),
    "date": ("date", "day"),
    "distanceconstraints": ("distance",),
}
_QUESTION = re.compile(r"[?哪几]|什么|多少|不知道|\b(?:which|what|when|where|don't know)\b")
_ANY = re.compile(r"随便|都[行可]|无所谓|\b(?:any|whatever|(?:don't|do not) (?:care|mind))\b")
_NO = re.compile(r"[不否错没]|\b(?:no?|not|nope|wrong)\b")
_YES = re.compile(r"[是对好谢嗯]|\b(?:y|yes|yeah|ok|okay|right|sure|thanks?|great)\b")
_PARTY = re.compile(
    r"(\d+|[一两二三四五六七八九十]|one|two|three|four|five|six) ?(?:[张位]|个?人|tickets?|people)"
)
_TICKET = re.compile(r"[票订]|\b(?:tickets?|book)\b")


class Person:
    def __init__(self, task: Task) -> None:
        self.task, self.chinese = task, bool(re.search(f"[{HAN}]", "".join(task.moves.slots)))
        rows = task.database.tables["task"]
        cells = ((slot, row.get(slot)) for slot in task.moves.columns for row in rows)
        self._values = list(dict.fromkeys((slot, fold(v)) for slot, cell in cells for v in cell_values(cell)))

    def open(self, goals: Sequence[Goal]) -> list[Reply]:
        (self.goal,) = goals
        asked = ", ".join(map(_said, self.goal.requests)) or "-"
        print(self._template("goal").format(value=_listed(self.goal.constraints), slot=asked))
        say(self._template("greeting"))
        first = self.understand(hear(), Move("greeting"))
        return [Reply("request", first.informs, first.request or TICKET)]

    def respond(self, live: Sequence[int], trackers: Sequence[Tracker]) -> list[Reply]:
        move = self.task.moves.all[trackers[0].last]
        say(self.word(move, trackers[0].values))
        reply = self.understand(hear(), move)
        while move.act == "thanks" and reply.act not in ("thanks", "deny"):
            say(self.word(move, {}))
            reply = self.understand(hear(), move)
        return [Reply("thanks", {}, success=float(reply.act == "thanks")) if move.act == "thanks" else reply]

    def word(self, move: Move, values: dict[str, str]) -> str:
        name, value = move.act, values.get(move.slot, "")
        if move.act == "inform" and (value == NO_MATCH or move.slot in (TICKET, BOOKING)):
            name = NO_MATCH if value == NO_MATCH else move.slot
            value = _listed({s: v for s, v in values.items() if s in self.task.moves.slots and v != DONTCARE})
        return self._template(name).format(slot=_said(move.slot), value=value)

    def understand(self, text: str, move: Move) -> Reply:
        asked, rest, informs = move.slot if move.act == "request" else "", fold(text), dict[str, str]()
        wanted = list(self.goal.constraints.items())
        # The longest value wins. One that fits several slots goes to the slot asked for, or else to the goal's.
        for slot, value in sorted(
            [*wanted, *self._values], key=lambda pair: (-len(pair[1]), pair[0] != asked)
        ):
            if slot not in informs and value in rest and (found := _find(value, rest)):
                informs[slot], rest = value, f"{rest[: found.start()]} {rest[found.end() :]}"
        party = [slot for slot in self.task.moves.slots if slot not in self.task.moves.columns]
        if len(party) == 1 and (
            found := _PARTY.search(rest)
        ):  # the one slot that is no column counts tickets
            informs[party[0]] = found[1]
        if _NO.search(rest) and (move.slot == BOOKING or move.act == "thanks"):
            return Reply("deny", informs)
        if _QUESTION.search(rest):
            named = (
                s for s in self.task.moves.columns if any(_find(w, rest) for w in _WORDS.get(s, [fold(s)]))
            )
            return Reply("request", informs, next((s for s in named if s not in informs), asked or TICKET))
        if asked and not informs and rest:
            informs[asked] = DONTCARE if _ANY.search(rest) or _NO.fullmatch(rest) else rest
        if informs:
            return Reply("inform", informs)
        if _TICKET.search(rest) and not _YES.search(rest):
            return Reply("request", {}, TICKET)
        nothing_else = move.act == "confirm_answer" and _NO.search(rest)
        if _NO.search(rest) and not nothing_else:
            return Reply("deny", {})
        return Reply("thanks" if nothing_else or _YES.search(rest) else "not_sure", {})

    def _template(self, name: str) -> str:
        return _TEMPLATES[name][self.chinese]


def _find(words: str, text: str) -> re.Match[str] | None:
    return re.search(
        f"(?<![a-z0-9:]){re.escape(words)}(?![a-z0-9:])" if words.isascii() else re.escape(words), text
    )


def _said(slot: str) -> str:
    return _WORDS.get(slot, [slot.replace("_", " ")])[0]


def _listed(values: dict[str, str]) -> str:
    return ", ".join(f"{_said(slot)} {value}" for slot, value in values.items())

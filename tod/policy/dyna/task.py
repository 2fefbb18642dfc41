"""The booking task: its table, its users' goals, and the agent's moves."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tod.corpus import Database, Domain, Row, Schema, Slot
from tod.corpus.tables import cell_values, name_columns, read_table
from tod.corpus.text import fold
from tod.errors import UserError, suggestion
from tod.files import read_json

ACTS = (
    *("request", "inform", "deny", "confirm_question", "confirm_answer", "greeting"),
    *("closing", "multiple_choice", "thanks", "welcome", "not_sure"),
)
TICKET, BOOKING = "ticket", "taskcomplete"
DONTCARE, NO_MATCH, AVAILABLE = "dontcare", "(no match)", "available"
MAX_TURNS = 40  # L, counting both speakers
MAX_SLOTS = 100


class Goal(NamedTuple):
    constraints: dict[str, str]
    requests: tuple[str, ...]


class Move(NamedTuple):
    act: str
    slot: str = ""


class Moves:
    """What an agent can say about some slots. Sets of slots and of moves are the bits of an integer."""

    def __init__(self, slots: Sequence[str], columns: Sequence[str]) -> None:
        self.slots, self.columns = list(slots), list(columns)
        self.bit = {slot: 1 << place for place, slot in enumerate([*slots, TICKET, BOOKING])}
        self.all = [
            *(Move("request", slot) for slot in slots),  # first, so that a slot's bit is also its request's
            *(Move("inform", slot) for slot in [*columns, TICKET, BOOKING]),
            *map(Move, ("confirm_question", "confirm_answer", "deny", "thanks")),
        ]
        self.index = {move: place for place, move in enumerate(self.all)}
        self.about = {
            s: sum(1 << i for i, m in enumerate(self.all) if m.slot == s != BOOKING) for s in self.bit
        }

    def bits(self, slots: Sequence[str] | Mapping[str, str]) -> int:
        return sum(self.bit[slot] for slot in slots)


class Task:
    """The slots are those that some goal names, or those of the `moves` that a saved policy learned."""

    def __init__(self, rows: list[Row], goals: Sequence[Goal], moves: Moves | None = None) -> None:
        self.goals = list(goals)
        columns = {column for row in rows for column in row}
        named = Counter(slot for goal in goals for slot in (*goal.constraints, *goal.requests))
        answered = {slot for goal in goals for slot in goal.requests} | set(moves.columns if moves else ())
        for slot in sorted(answered - columns):
            raise UserError(f"the table has no column {slot!r} to answer from; {suggestion(slot, columns)}")
        slots = moves.slots if moves else sorted(named, key=lambda slot: (-named[slot], slot))
        for slot in sorted(named.keys() - slots):
            raise UserError(f"the saved policy never learned the slot {slot!r}; {suggestion(slot, slots)}")
        if not columns & set(slots) or len(slots) > MAX_SLOTS:
            raise UserError(f"the goals must name 1 to {MAX_SLOTS} slots, among them a column of the table")
        self.moves = moves or Moves(slots, [slot for slot in slots if slot in columns])
        self.common = [slot for slot in slots if 2 * named[slot] >= len(goals)]
        # What every user wants, such as the film, is what every user opens with.
        self.topic = [s for s in self.moves.columns if all(s in goal.constraints for goal in goals)][:1]
        domain = Domain({slot: Slot("search" if slot in columns else "booking") for slot in slots})
        self.database = Database(Schema({"task": domain}, dontcare=DONTCARE), {"task": rows})
        self._answer = lru_cache(maxsize=1 << 16)(self._look_up)

    def answer(self, slot: str, values: Mapping[str, str]) -> str:
        """The commonest value among the matching rows; for the ticket, whether there is such a row."""
        wanted = [(s, v) for s in self.moves.columns if (v := values.get(s, DONTCARE)) != DONTCARE]
        return self._answer(slot, tuple(wanted))

    def _look_up(self, slot: str, wanted: tuple[tuple[str, str], ...]) -> str:
        constraints = dict(wanted)
        if slot in (TICKET, BOOKING, *constraints):
            return (
                constraints.get(slot, AVAILABLE) if self.database.matches("task", constraints) else NO_MATCH
            )
        rows = self.database.query("task", constraints)
        values = Counter(value for row in rows for value in cell_values(row.get(slot)))
        return fold(values.most_common(1)[0][0]) if values else NO_MATCH

    def reachable(self, goal: Goal) -> bool:
        """Whether some row fits the goal and holds all that it asks for."""
        rows = self.database.query("task", goal.constraints)
        return any(all(cell_values(row.get(slot)) for slot in goal.requests) for row in rows)


def read_task(
    kb: str | Path, goals: str | Path, moves: Moves | None = None, encoding: str = "utf-8-sig"
) -> Task:
    wanted = read_goals(goals)
    slots = {slot for goal in wanted for slot in (*goal.constraints, *goal.requests)}
    rows = name_columns(read_table(kb, encoding, slots), slots)
    try:
        task = Task(rows, wanted, moves)
    except UserError as error:
        raise UserError(f"{kb} and {goals}: {error}") from None
    if not any(map(task.reachable, wanted)):
        raise UserError(f"{goals}: no goal matches a row of {kb}; spell the values as the table does")
    return task


def read_goals(path: str | Path) -> list[Goal]:
    records, goals = read_json(path), []
    shape = '{"inform_slots": {"city": "seattle"}, "request_slots": ["theater"]}'
    if not isinstance(records, list) or not records:
        raise UserError(f"{path}: expected a list of goals such as {shape}")
    for number, record in enumerate(records, 1):
        fields = record if isinstance(record, dict) else {}
        for key in fields.keys() - (known := ("inform_slots", "request_slots", "diaact")):
            raise UserError(f"{path}, goal {number}: unknown field {key!r}; {suggestion(key, known)}")
        wanted, asked = fields.get("inform_slots"), fields.get("request_slots") or []
        if not (isinstance(wanted, dict) and isinstance(asked, list | dict)):
            raise UserError(f"{path}, goal {number}: expected an object such as {shape}")
        if any(isinstance(value, list | dict) for value in wanted.values()) or {TICKET, BOOKING} & {*wanted}:
            raise UserError(f"{path}, goal {number}: give each slot one value, and none to the ticket")
        constraints = {s: v for s, cell in wanted.items() if (v := fold("".join(cell_values(cell))))}
        if not constraints:
            raise UserError(f"{path}, goal {number}: inform_slots is empty; a goal needs a constraint")
        requests = sorted({str(slot) for slot in asked} - {TICKET, BOOKING, *constraints})
        goals.append(Goal(dict(sorted(constraints.items())), tuple(requests)))
    return goals


def generated_task(moves: Moves | None = None) -> Task:
    """400 showings and 100 goals, the same every time."""
    rng = random.Random(0)
    choices = {
        "电影": ["远山", "夜航船", "小城故事会", "纸飞机", "深海来信", "雪线", "最后一班车", "南风"],
        "城市": ["北京", "上海", "成都", "西安"],
        "影院": ["星光影城", "湖畔影院", "中心剧场", "老街影院", "银河影城"],
        "日期": ["今天", "明天", "周六", "周日"],
        "时间": ["10:00", "13:30", "16:00", "19:30", "21:45"],
        "版本": ["2d", "3d", "imax"],
    }
    rows: list[Row] = [{slot: rng.choice(values) for slot, values in choices.items()} for _ in range(400)]
    goals = []
    for row in rng.sample(rows, 100):
        asked = tuple(slot for slot in ("影院", "日期", "时间") if rng.random() < 0.4)
        free = {*asked, *(slot for slot, share in (("城市", 0.3), ("版本", 0.8)) if rng.random() < share)}
        wanted = {slot: value for slot, value in row.items() if slot not in free}
        goals.append(Goal(wanted | {"人数": str(rng.randint(1, 5))}, asked))
    return Task(rows, goals, moves)

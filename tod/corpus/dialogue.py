"""A dialogue, and its line in a split file.

On disk, states and acts are lists of triples: Arrow then gives every split the same column types.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tod.errors import UserError, suggestion

State = dict[str, dict[str, str]]
"""domain -> slot -> value. A slot without a value, and a domain without a slot, is left out."""


class Act(NamedTuple):
    domain: str
    intent: str
    slot: str = ""


@dataclass(slots=True)
class Turn:
    """A user's utterance and the system's answer to it."""

    user: str
    system: str = ""  # as it was said; later turns read this
    response: str = ""  # `system` with placeholders for facts; the model writes this
    state: State = field(default_factory=dict)  # cumulative, after `user`
    acts: list[Act] = field(default_factory=list)
    booked: list[str] = field(default_factory=list)  # domains that hold a booking, after `system`


@dataclass(slots=True)
class Goal:
    """What the user wants in one domain."""

    constraints: dict[str, str] = field(default_factory=dict)
    requests: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Dialogue:
    id: str
    turns: list[Turn]
    goal: dict[str, Goal] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "goal": [
                {"domain": domain, "constraints": list(goal.constraints.items()), "requests": goal.requests}
                for domain, goal in self.goal.items()
            ],
            "turns": [
                {
                    "user": turn.user,
                    "system": turn.system,
                    "response": turn.response,
                    "state": triples(turn.state),
                    "acts": turn.acts,
                    "booked": turn.booked,
                }
                for turn in self.turns
            ],
        }

    @classmethod
    def from_json(cls, record: Any, where: str) -> "Dialogue":
        _check_keys(record, where, required=("id", "turns"), optional=("goal",))
        turns = _field(record, "turns", list, where)
        if not turns:
            raise UserError(f"{where}: a dialogue needs at least one turn")
        goals = {}
        for index, goal in enumerate(_field(record, "goal", list, where)):
            place = f"{where}, goal[{index}]"
            _check_keys(goal, place, required=("domain",), optional=("constraints", "requests"))
            constraints = dict(_tuples(goal, "constraints", ("slot", "value"), place))
            goals[_field(goal, "domain", str, place)] = Goal(constraints, _names(goal, "requests", place))
        parsed = [_turn(turn, f"{where}, turns[{index}]") for index, turn in enumerate(turns)]
        return cls(_field(record, "id", str, where), parsed, goals)


def triples(state: State) -> list[tuple[str, str, str]]:
    return [(domain, slot, value) for domain, slots in state.items() for slot, value in slots.items()]


def _turn(record: Any, where: str) -> Turn:
    _check_keys(record, where, required=("user", "state"), optional=("system", "response", "acts", "booked"))
    state: State = {}
    for domain, slot, value in _tuples(record, "state", ("domain", "slot", "value"), where):
        if value and state.setdefault(domain, {}).setdefault(slot, value) != value:
            raise UserError(f"{where}.state: {domain} {slot} has two values; keep one")
    system = _field(record, "system", str, where)
    return Turn(
        user=_field(record, "user", str, where),
        system=system,
        response=_field(record, "response", str, where) or system,
        state=state,
        acts=[Act(*act) for act in _tuples(record, "acts", Act._fields, where)],
        booked=_names(record, "booked", where),
    )


def _check_keys(record: Any, where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    if not isinstance(record, dict):
        raise UserError(f"{where}: expected an object with {' and '.join(required)}")
    for key in record:
        if key not in required and key not in optional:
            raise UserError(f"{where}: unknown field {key!r}; {suggestion(key, required + optional)}")
    for key in required:
        if record.get(key) is None:
            raise UserError(f"{where}: the field {key!r} is missing")


def _field(record: dict[str, Any], key: str, kind: type, where: str) -> Any:
    value = record.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise UserError(f"{where}.{key}: expected {'text in quotes' if kind is str else 'a list'}")
    return value


def _names(record: dict[str, Any], key: str, where: str) -> list[str]:
    names = _field(record, key, list, where)
    if not all(isinstance(name, str) for name in names):
        raise UserError(f"{where}.{key}: expected a list of names")
    return names


def _tuples(record: dict[str, Any], key: str, parts: tuple[str, ...], where: str) -> list[Any]:
    items = _field(record, key, list, where)
    for index, item in enumerate(items):
        if not isinstance(item, list | tuple) or len(item) != len(parts) or set(map(type, item)) != {str}:
            raise UserError(f"{where}.{key}[{index}]: expected [{', '.join(parts)}], each as text in quotes")
    return items

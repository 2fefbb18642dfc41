"""The schema: domains, slots, how each is compared with the database, and which spellings are one value."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

from tod.corpus.dialogue import State
from tod.corpus.text import fold, placeholder
from tod.errors import UserError, suggestion
from tod.files import require_version
from tod.records import build_record

FORMAT_VERSION = 1


@dataclass
class Slot:
    """`role` says where a slot's value comes from.

    search: the user, and it filters the table.  booking: the user, and a booking needs it.
    fact: the table.  receipt: a booking's result.  count: the number of matching rows.
    """

    role: Literal["search", "booking", "fact", "receipt", "count"] = "search"
    match: Literal["exact", "fuzzy", "at_least", "at_most", "range"] = (
        "exact"  # the cell against the user's value
    )
    requestable: bool = False  # a goal's request for it counts towards Success
    values: list[str] = field(default_factory=list)  # every value of a closed slot; empty for an open one
    aliases: dict[str, str] = field(default_factory=dict)  # another spelling -> the value

    @property
    def tracked(self) -> bool:
        return self.role in ("search", "booking")

    @cached_property
    def folded_aliases(self) -> dict[str, str]:
        return {fold(alias): fold(value) for alias, value in self.aliases.items()}


@dataclass
class Domain:
    slots: dict[str, Slot] = field(default_factory=dict)
    key: str = ""  # the slot that names an entity: saying it makes an offer
    reference: str = ""  # the receipt slot that proves a booking

    def with_role(self, *roles: str) -> list[str]:
        return [name for name, slot in self.slots.items() if slot.role in roles]


@dataclass
class Schema:
    domains: dict[str, Domain] = field(default_factory=dict)
    name: str = ""
    language: str = "zh"
    description: str = ""  # where the data comes from, and its credit
    dontcare: str = "dontcare"  # the value of a slot that the user leaves free
    request_intent: str = "request"  # the intent of an act that asks the user for a slot
    protocol: str = ""  # "multiwoz" scores by that benchmark's standard rules
    phrases: dict[str, str] = field(default_factory=dict)  # replacements for the agent's fixed sentences

    @cached_property
    def tracked(self) -> list[tuple[str, str]]:
        """The (domain, slot) pairs that a state may hold, in the schema's order."""
        return [
            (d, s) for d, domain in self.domains.items() for s, slot in domain.slots.items() if slot.tracked
        ]

    @cached_property
    def placeholders(self) -> dict[str, tuple[str, str]]:
        return {placeholder(d, s): (d, s) for d, domain in self.domains.items() for s in domain.slots}

    def slot(self, domain: str, slot: str) -> Slot | None:
        return self.domains[domain].slots.get(slot) if domain in self.domains else None

    def normalize_value(self, domain: str, slot: str, value: str) -> str:
        folded, known = fold(value), self.slot(domain, slot)
        return known.folded_aliases.get(folded, folded) if known else folded

    def normalize(self, state: State) -> State:
        """The form in which two states are compared."""
        normal = {
            domain: {slot: self.normalize_value(domain, slot, v) for slot, v in slots.items() if fold(v)}
            for domain, slots in state.items()
        }
        return {domain: slots for domain, slots in normal.items() if slots}

    def to_json(self) -> dict[str, Any]:
        domains = {
            name: _changed(domain) | {"slots": {s: _changed(slot) for s, slot in domain.slots.items()}}
            for name, domain in self.domains.items()
        }
        settings = {key: value for key, value in _changed(self).items() if key != "domains"}
        return {"format_version": FORMAT_VERSION, "language": self.language, **settings, "domains": domains}

    @classmethod
    def from_json(cls, record: Any, where: str) -> "Schema":
        require_version(record, FORMAT_VERSION, where)
        schema = build_record(
            cls, {key: value for key, value in record.items() if key != "format_version"}, where
        )
        if not schema.tracked:
            raise UserError(f"{where}: no slot to track; give a domain at least one search or booking slot")
        for name, domain in schema.domains.items():
            for label, slot in (("key", domain.key), ("reference", domain.reference)):
                if slot and slot not in domain.slots:
                    hint = suggestion(slot, domain.slots)
                    raise UserError(f"{where}, domains, {name}, {label}: {slot!r} is not a slot; {hint}")
        return schema


def _changed(part: Any) -> dict[str, Any]:
    default = type(part)()
    values = {spec.name: getattr(part, spec.name) for spec in fields(part)}
    return {name: value for name, value in values.items() if value != getattr(default, name)}

"""Putting placeholders into the system's answers, from their labels and from the tables."""

import re
from collections.abc import Iterator, Mapping

from data_prep.delexicalize import Value, delexicalize, squeeze
from data_prep.importing.chats import Chat, Fact
from data_prep.lexicon import YES_NO, Lexicon
from tod.corpus import Database, Row, Schema, Slot, Turn
from tod.corpus.tables import cell_values
from tod.corpus.text import PLACEHOLDER, placeholder

_DISTINCTIVE = 5  # a fact this long is recognised even when its entity has not been named
_COUNTED = re.compile(r"(?<![\d.:第])(\d+|[两三四五六七八九十]) ?(?=[家个间条趟款处种座所班]|[a-z]+s\b)")
_NUMERALS = dict(zip("两三四五六七八九十", map(str, range(2, 11)), strict=True))
_REFERENCE = re.compile(
    r"(?:(?:订单|预订|预定|预约|确认|参考)(?:编|单)?[号码]码?|单号"
    r"|(?:reference|confirmation)(?: number| code)?)"
    r"(?:是|为| is)?[\s:：#]*((?=[a-z-]*\d)[a-z0-9][a-z0-9-]{3,})",
    re.IGNORECASE,
)


class Templater:
    """Sets each turn's `response`, and adds count and reference slots to the schema as they turn up.

    With `annotated`, the labels are trusted for numbers and short words, which could be anything.
    """

    def __init__(self, schema: Schema, tables: Mapping[str, list[Row]], annotated: bool) -> None:
        self.schema, self.annotated, self.database = schema, annotated, Database(schema, tables)
        self.labelled = self.replaced = 0
        self.known: Lexicon[tuple[str, str, Row]] = Lexicon()
        for name, rows in tables.items():
            domain = schema.domains[name]
            for slot in dict.fromkeys([domain.key, *domain.with_role("fact")]):
                shortest, seen = 2 if slot == domain.key else _DISTINCTIVE, set()
                for row in rows:
                    for cell in cell_values(row.get(slot)):
                        if len(cell) >= shortest and cell not in seen and not isinstance(row[slot], list):
                            seen.add(cell)
                            self.known.add(cell, (name, slot, row))

    def fill(self, chat: Chat) -> None:
        active, focus = next(iter(self.schema.domains)), dict[str, Row]()
        before = Turn("")
        for turn, facts in zip(chat.dialogue.turns, chat.facts, strict=True):
            changed = [name for name, slots in turn.state.items() if slots != before.state.get(name)]
            active = changed[-1] if changed else active
            active = next((name for name, slot, _ in facts if self.schema.slot(name, slot)), active)
            for _, _, meanings in self.known.find(turn.user):
                focus.update((name, row) for name, slot, row in meanings if self._is_key(name, slot))
            labels = [self._value(*fact) for fact in facts if self._is_stated(fact)]
            found = list(self._recognised(turn.system, active, focus))
            active = next((value.domain for value in found if self._is_key(*value[:2])), active)
            if self.annotated:  # "there is no Venetian food" is labelled as a bare no-offer
                held = (Fact(active, *pair) for pair in turn.state.get(active, {}).items())
                found += [Value(*f[:2], [f.value]) for f in held if self._is_stated(f) and len(f.value) > 2]
            else:
                found += self._implied(turn, active, focus.get(active, {}))
            turn.response, placed = delexicalize(turn.system, labels + found)
            if "[" in turn.system:
                turn.response = PLACEHOLDER.sub(self._defuse, turn.response)
            self.labelled += len(labels)
            self.replaced += sum(placed[: len(labels)])
            turn.booked = list(dict.fromkeys([*before.booked, *turn.booked, *self._proved(turn)]))
            before = turn

    def _proved(self, turn: Turn) -> Iterator[str]:
        for name, domain in self.schema.domains.items():
            if domain.reference and placeholder(name, domain.reference) in turn.response:
                yield name

    def _is_key(self, domain: str, slot: str) -> bool:
        return self.schema.domains[domain].key == slot

    def _is_stated(self, fact: Fact) -> bool:
        value = squeeze(fact.value)
        return (
            value not in YES_NO and fact.value != self.schema.dontcare and bool(self.schema.slot(*fact[:2]))
        )

    def _value(self, domain: str, slot: str, value: str) -> Value:
        return Value(domain, slot, [value], near=85 if self._is_key(domain, slot) else 0)

    def _recognised(self, text: str, active: str, focus: dict[str, Row]) -> Iterator[Value]:
        """Names and long facts of any row. The first entity named becomes the one talked about."""
        named: dict[str, Row] = {}
        for start, end, meanings in self.known.find(text):
            domain, slot, row = max(meanings, key=lambda m: (self._is_key(*m[:2]), m[0] == active))
            if self._is_key(domain, slot):
                focus[domain] = named.setdefault(domain, row)
            yield Value(domain, slot, [text[start:end]])

    def _implied(self, turn: Turn, name: str, row: Row) -> Iterator[Value]:
        """What an unlabelled answer may state: a reference, the count, the state and the entity's cells."""
        domain, wanted = self.schema.domains[name], turn.state.get(name, {})
        chinese = self.schema.language.startswith("zh")
        if code := _REFERENCE.search(turn.system):
            domain.reference = domain.reference or self._add_slot(
                name, "订单号" if chinese else "reference", "receipt"
            )
            yield Value(name, domain.reference, [code[1]])
        for number in _COUNTED.findall(turn.system) if name in self.database.tables else ():
            if _NUMERALS.get(number, number) == str(len(self.database.matches(name, wanted))):
                counts = domain.with_role("count") or [
                    self._add_slot(name, "数量" if chinese else "choice", "count")
                ]
                yield Value(name, counts[0], [number], followed_by="[家个间条趟款处种座所班a-z]")
        cells = [(slot, cell) for slot in domain.slots for cell in cell_values(row.get(slot))]
        letters = squeeze.__wrapped__(turn.system)
        for slot, value in dict.fromkeys([*wanted.items(), *cells]):
            is_there = squeeze(value) in letters and (len(value) > 1 or value.isdigit())
            if is_there and self._is_stated(Fact(name, slot, value)):
                yield Value(name, slot, [value])

    def _add_slot(self, domain: str, name: str, role: str) -> str:
        slots = self.schema.domains[domain].slots
        while name in slots:
            name += "2"
        slots[name] = Slot(role=role)  # type: ignore[arg-type]
        return name

    def _defuse(self, match: re.Match[str]) -> str:
        """A chat's own `[emoji_smile]` must not pass for a placeholder."""
        known = (
            placeholder(name, slot) for name, domain in self.schema.domains.items() for slot in domain.slots
        )
        return match[0] if match[0] in known else f"({match[0][1:-1]})"

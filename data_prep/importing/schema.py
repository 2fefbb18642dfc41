"""Drafting a schema from the states, the labelled answers and the tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from data_prep.importing.chats import Chat
from tod.corpus import Database, Domain, Row, Schema, Slot
from tod.corpus.dialogue import triples
from tod.corpus.tables import cell_values
from tod.corpus.text import column_key, fold

DONTCARE = (
    "dontcare",
    "don't care",
    "dont care",
    "do n't care",
    "不在意",
    "不限",
    "随便",
    "都行",
    "都可以",
    "无所谓",
)
_NAME = re.compile(r"name$|title$|^trainid$|名称$|名字$|名$|^车次$")
_COUNT = re.compile(r"choice|count|数量|选项数量")
_REFERENCE = re.compile(
    r"ref|reference(number)?|confirmation(number)?|(订单|预订|预定|预约|确认|参考)(编|单)?[号码]|单号"
)
_BOUNDS = {"at_least": re.compile("leave|depart|出发|发车"), "at_most": re.compile("arriv|到达")}


def draft_schema(schema: Schema, chats: list[Chat], tables: Mapping[str, list[Row]]) -> None:
    """Give every slot its role. Slots already in `schema` keep their place and their values."""
    held: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    said: dict[tuple[str, str], None] = {}
    for chat in chats:
        for item in dict.fromkeys(t for turn in chat.dialogue.turns for t in triples(turn.state)):
            held[item[:2]][item[2]] += 1
        said.update(((fact.domain, fact.slot), None) for facts in chat.facts for fact in facts)
    _unify_dontcare(schema, chats, held)
    columns = {domain: dict.fromkeys(c for row in rows for c in row) for domain, rows in tables.items()}
    for name, slot_name in [*held, *said]:
        schema.domains.setdefault(name, Domain()).slots.setdefault(slot_name, Slot())

    for name, domain in schema.domains.items():
        for slot_name, slot in list(domain.slots.items()):
            key, in_table = column_key(slot_name), slot_name in columns.get(name, ())
            values = {v: n for v, n in held.get((name, slot_name), {}).items() if fold(v) not in DONTCARE}
            if (name, slot_name) in held:
                searched = in_table or not (name in tables or slot_name.lower().startswith("book "))
                slot.role = "search" if searched else "booking"
                if in_table:
                    _choose_match(slot, name, slot_name, values, tables[name])
            elif in_table:
                slot.role = "fact"
            elif (name, slot_name) not in said:
                del domain.slots[slot_name]
            elif _COUNT.fullmatch(key):
                slot.role = "count"
            elif _REFERENCE.fullmatch(key):
                slot.role, domain.reference = "receipt", slot_name
            else:  # what no table holds can only come from the service behind the bot
                slot.role = "receipt" if tables else "fact"
            if not slot.tracked or not set(map(fold, values)) <= set(map(fold, slot.values)):
                slot.values = []
        if len(tables.get(name, ())) > 1:  # otherwise there is nothing to choose between, so no offer
            domain.key = key_column(domain.with_role("search", "fact"), tables[name])
    schema.domains = {name: domain for name, domain in schema.domains.items() if domain.slots}


def key_column(names: Collection[str], rows: list[Row]) -> str:
    """The column that names an entity: by its own name, or else the first of distinct words."""
    named = [name for name in names if _NAME.search(column_key(name))]
    distinct = {name: len({cell for row in rows for cell in cell_values(row.get(name))}) for name in names}
    if named:
        return max(named, key=lambda name: (column_key(name) in ("name", "名称"), distinct[name]))
    unique = [name for name in names if len(rows) >= distinct[name] > 0.9 * len(rows)]
    return next((n for n in rows[0] if n in unique and not is_numeric(n, rows)), "")


def is_numeric(column: str, rows: list[Row]) -> bool:
    cells = [cell for row in rows[:500] for cell in cell_values(row.get(column))]
    return 2 * sum(cell[0].isdigit() for cell in cells) > len(cells)


def _unify_dontcare(schema: Schema, chats: list[Chat], held: Mapping[tuple[str, str], Counter[str]]) -> None:
    spellings = Counter(value for values in held.values() for value in values if fold(value) in DONTCARE)
    if spellings:
        schema.dontcare = spellings.most_common(1)[0][0]
    for chat in chats if len(spellings) > 1 else ():
        for slots in (slots for turn in chat.dialogue.turns for slots in turn.state.values()):
            slots.update({name: schema.dontcare for name, value in slots.items() if value in spellings})


def _choose_match(slot: Slot, domain: str, name: str, values: Mapping[str, int], rows: list[Row]) -> None:
    """Exact, unless a looser comparison finds rows for clearly more of the values that users gave."""
    common = Counter(values).most_common(200)

    def found(match: str) -> int:
        trial = Slot(match=match)  # type: ignore[arg-type]
        database = Database(Schema({domain: Domain({name: trial})}), {domain: rows})
        return sum(count for value, count in common if database.matches(domain, {name: value}))

    looser = "fuzzy"
    if is_numeric(name, rows):
        timed = any(":" in value for value, _ in common)
        looser = next(
            (bound for bound, words in _BOUNDS.items() if timed and words.search(name.lower())), "range"
        )
    if found(looser) - found("exact") > 0.05 * sum(count for _, count in common):
        slot.match = looser  # type: ignore[assignment]

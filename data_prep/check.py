"""Validate a corpus and print its statistics: `python -m data_prep.check CORPUS`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from data_prep.importing.chats import digest
from tod.cli import Parser, run, table
from tod.corpus import SPLITS, Corpus, Database, Dialogue, Turn
from tod.corpus.dialogue import triples
from tod.corpus.text import PLACEHOLDER, fold, placeholder
from tod.errors import UserError, first_few, suggestion

_LONG_NUMBER = re.compile(r"\d[\d -]{5,}\d{2}")


class Inspection:
    """One pass over a corpus. Errors make training or scores wrong; warnings are worth a look."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.schema = corpus, corpus.schema
        self.errors: dict[str, list[str]] = defaultdict(list)  # kind -> a line for each case
        self.warnings: dict[str, list[str]] = defaultdict(list)
        self.counts: dict[str, Counter[str]] = {}
        self._placeholders: set[str] = set()
        self._first_seen: dict[bytes | str, tuple[str, str]] = {}
        try:
            self.database = corpus.database
        except UserError as error:
            self.errors["unreadable table"].append(str(error))
            self.database = Database(self.schema, {})
        self._columns = {
            name: {c for row in rows for c in row} for name, rows in self.database.tables.items()
        }
        for split in filter(corpus.has, SPLITS):
            self.counts[split] = Counter()
            for where, dialogue in corpus.located(split, self.errors["invalid line"].append):
                self._dialogue(split, where, dialogue)
        self._folder()

    def _dialogue(self, split: str, where: str, dialogue: Dialogue) -> None:
        turns, counts = dialogue.turns, self.counts[split]
        counts.update(
            {"dialogues": 1, "turns": len(turns), "dialogues with a goal": int(bool(dialogue.goal))}
        )
        self._leak(split, where, dialogue)
        before = Turn("")
        for index, turn in enumerate(turns):
            counts["turns with a response"] += bool(turn.response)
            counts["turns with acts"] += bool(turn.acts)
            counts["turns with a state"] += bool(turn.state)
            self._turn(f"{where}, turns[{index}]", turn)
            for domain, slots in turn.state.items():
                if slots != before.state.get(domain):
                    self._constraints(
                        f"{where}, turns[{index}].state", domain, slots, before.state.get(domain, {})
                    )
            before = turn
        for index, (domain, goal) in enumerate(dialogue.goal.items()):
            place = f"{where}, goal[{index}]"
            self._known(f"{place}.domain", domain)
            for field, names in (("constraints", [*goal.constraints]), ("requests", goal.requests)):
                for slot in names if domain in self.schema.domains else ():
                    self._known(f"{place}.{field}", domain, slot)
            if self.database.tables.get(domain) and not self.database.matches(domain, goal.constraints):
                self.warnings["goal that matches no row"].append(
                    f"{place}: {_shown(domain, goal.constraints)}"
                )

    def _leak(self, split: str, where: str, dialogue: Dialogue) -> None:
        users = [turn.user for turn in dialogue.turns]
        for key, findings, kind in (
            (
                digest([*users, "", *(t.system for t in dialogue.turns)]),
                self.errors,
                "dialogue leaks between splits",
            ),
            (digest(users), self.warnings, "user's words leak between splits"),
            (dialogue.id, self.warnings, "id used in two splits, a possible leak"),
        ):
            first_split, first = self._first_seen.setdefault(key, (split, where))
            if first_split != split:
                findings[kind].append(f"{where}: {dialogue.id!r} repeats {first}; keep it in one split")
                return

    def _turn(self, where: str, turn: Turn) -> None:
        if not turn.user.strip():
            self.warnings["empty utterance"].append(f"{where}.user")
        for name in PLACEHOLDER.findall(turn.response):
            self._placeholders.add(name)
            if name not in self.schema.placeholders:
                problem = f"{where}.response: {name} is no slot in schema.json"
                self._missing(problem, name, list(self.schema.placeholders))
        if number := _LONG_NUMBER.search(turn.response):
            self.warnings["long number in a response, which a bot may recite"].append(
                f"{where}.response: {number[0]}"
            )
        for domain in turn.booked:
            self._known(f"{where}.booked", domain)
        for index, (domain, intent, slot) in enumerate(turn.acts):
            if slot and intent == self.schema.request_intent and not self.schema.slot(domain, slot):
                self.warnings["request for a slot that schema.json lacks"].append(
                    f"{where}.acts[{index}]: {domain} {slot}"
                )

    def _constraints(self, where: str, domain: str, slots: dict[str, str], before: dict[str, str]) -> None:
        for name, value in slots.items() - before.items():
            closed = self.schema.domains[domain].slots[name].values
            normal = self.schema.normalize_value(domain, name, value)
            if closed and normal not in map(fold, [*closed, self.schema.dontcare]):
                self.warnings["value outside its slot's list"].append(
                    f"{where}: {_shown(domain, {name: value})}"
                )
        if self.database.tables.get(domain) and not self.database.matches(domain, slots):
            absent = {name: v for name, v in slots.items() if not self.database.matches(domain, {name: v})}
            kind = "no row has the value" if absent else "no row has the combination"
            self.warnings[f"state that matches no row: {kind}"].append(
                f"{where}: {_shown(domain, absent or slots)}"
            )

    def _known(self, where: str, domain: str, slot: str = "") -> None:
        if domain not in self.schema.domains:
            self._missing(f"{where}: schema.json has no domain {domain!r}", domain, list(self.schema.domains))
        elif slot and not self.schema.slot(domain, slot):
            self._missing(
                f"{where}: schema.json has no slot '{domain} {slot}'",
                slot,
                list(self.schema.domains[domain].slots),
            )

    def _missing(self, problem: str, name: str, known: list[str]) -> None:
        cases = self.errors["name missing from the schema"]
        cases.append(
            f"{problem}; {suggestion(name, known)}" if len(cases) < 100 else problem
        )  # hints are slow

    def _folder(self) -> None:
        folder = self.corpus.folder
        if not self.counts:
            self.errors["no dialogues"].append(f"{folder}: expected train.jsonl, val.jsonl or test.jsonl")
        for split in (split for split in SPLITS if self.counts and split not in self.counts):
            self.warnings["missing split"].append(f"{folder / split}.jsonl")
        for name, columns in self._columns.items():
            domain, where = self.schema.domains[name], f"{folder / 'schema.json'}, domains, {name}"
            used = [
                slot for slot in domain.with_role("fact") if placeholder(name, slot) in self._placeholders
            ]
            if absent := [slot for slot in domain.with_role("search") + used if slot not in columns]:
                self.warnings["search or fact slot that its table lacks"].append(
                    f"{where}: {first_few(absent, 12)}"
                )
            if not domain.key and len(self.database.tables[name]) > 1:
                self.warnings["table without a key, so offers are not tracked"].append(where)

    def statistics(self) -> str:
        measures = dict.fromkeys(measure for counts in self.counts.values() for measure in counts)
        splits = [(measure, *(counts[measure] for counts in self.counts.values())) for measure in measures]
        domains = [
            (
                name,
                len(d.slots),
                len(d.with_role("search", "booking")),
                len(self.database.tables.get(name, ())),
                d.key,
            )
            for name, d in self.schema.domains.items()
        ]
        return (
            table([("", *self.counts), *splits])
            + "\n\n"
            + table([("domain", "slots", "tracked", "rows", "key"), *domains])
        )

    def findings(self, limit: int) -> Iterator[str]:
        for level, kinds in (("error", self.errors), ("warning", self.warnings)):
            for kind, cases in kinds.items():
                shown = cases[: limit if level == "warning" else 10 * limit]
                rest = [f"and {len(cases) - len(shown)} more"] if len(cases) > len(shown) else []
                if cases:
                    yield "\n  ".join([f"{level}: {kind} ({len(cases)})", *shown, *rest])


def _shown(domain: str, slots: dict[str, str]) -> str:
    return "; ".join(f"{name}.{slot}={value}" for name, slot, value in triples({domain: slots}))


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(
        prog="python -m data_prep.check", description="Validate a corpus and print its statistics."
    )
    parser.add_argument("corpus", type=Path, help="the corpus folder")
    parser.add_argument(
        "--all", action="store_true", help="list every case, not only the first few of each kind"
    )
    args = parser.parse_args(argv)
    inspection = Inspection(Corpus(args.corpus))
    print(inspection.statistics(), *inspection.findings(10**9 if args.all else 3), sep="\n\n")
    if errors := [case for cases in inspection.errors.values() for case in cases]:
        raise UserError(
            errors[0] + (f" (and {len(errors) - 1} more errors, listed above)" if errors[1:] else "")
        )
    print("\nNo errors.")


if __name__ == "__main__":
    run(main)

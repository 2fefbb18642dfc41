"""More dialogues from few: values swapped in text and label alike, and previous states with a slip to mend."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random

from tod.corpus import Database, Dialogue, State
from tod.corpus.dialogue import triples
from tod.corpus.tables import cell_values
from tod.corpus.text import HAN, PLACEHOLDER
from tod.corpus.tracking import apply_changes, changes
from tod.model.trees import earlier_states

Pair = tuple[str, str]

_WORD = re.compile(f"[{HAN}]|[a-z]+ ")
_LATIN = re.compile("[0-9A-Za-z:]{2}")
_INVENTED_NAMES = 0.15  # so that the model copies a name that it has never seen


class Augmenter:
    def __init__(self, database: Database, dialogues: Sequence[Dialogue]) -> None:
        self.schema = database.schema
        labelled: dict[Pair, set[str]] = {pair: set() for pair in self.schema.tracked}
        for dialogue in dialogues:
            for domain, slot, value in (item for turn in dialogue.turns for item in triples(turn.state)):
                labelled[domain, slot].add(value)
        self._stems = {
            pair: Counter(s for value in labelled[pair] for s in _stems(value)) for pair in labelled
        }
        self._spellings = lru_cache(maxsize=None)(self._find_spellings)
        # How each value was worded, once per time, so that a swap words it as people did.
        self._worded: dict[Pair, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._swappable = {dialogue.id: self._survey(dialogue) for dialogue in dialogues}
        self._values = {pair: self._pool(database, *pair) for pair in self.schema.tracked}
        self._words = sorted(
            {word for d in dialogues for turn in d.turns for word in _WORD.findall(turn.user)}
        )

    def swap_values(self, dialogue: Dialogue, rate: float, chance: Random) -> Dialogue:
        """A value changes everywhere at once, so `the same day` and a taxi to `the hotel` stay true."""
        held = {item[2]: item[:2] for turn in reversed(dialogue.turns) for item in triples(turn.state)}
        taken, values = set(held), {}
        wordings = {value: value for value in held}  # an unswapped value shields the shorter ones inside it
        for old, pair in self._swappable[dialogue.id].items():
            if not self._values[pair] or chance.random() >= rate:
                continue
            new = chance.choice(self._values[pair])
            if pair[1] == self.schema.domains[pair[0]].key and chance.random() < _INVENTED_NAMES:
                new = self._invent(new, chance)
            if new not in taken:
                taken.add(new)
                values[old] = new
                wording = chance.choice(self._worded[pair].get(new) or [new])
                wordings |= dict.fromkeys(self._spellings(pair, old), wording)
        if not values:
            return dialogue
        turns = [
            replace(
                turn,
                user=_reword(turn.user, wordings),
                system=_reword(turn.system, wordings),
                response=_reword(turn.response, wordings),
                state={d: {s: values.get(v, v) for s, v in slots.items()} for d, slots in turn.state.items()},
            )
            for turn in dialogue.turns
        ]
        return replace(dialogue, turns=turns)

    def mistake_states(self, dialogue: Dialogue, rate: float, chance: Random) -> list[State]:
        """The state before each turn, some with a value lost or wrong.

        Only a value that the turn says again is spoilt: mending any other could only be guessed.
        """
        states = list(earlier_states(dialogue))
        for index, turn in enumerate(dialogue.turns):
            if not index or chance.random() >= rate:
                continue
            said = f"{dialogue.turns[index - 1].system}\n{turn.user}"
            repeated = [
                (domain, slot)
                for domain, slot, value in triples(states[index])
                if turn.state.get(domain, {}).get(slot) == value
                and self._wording((domain, slot), value, said)
            ]
            if repeated:
                pair = chance.choice(repeated)
                wrong = chance.choice(["", chance.choice(self._values[pair] or [""])])
                states[index] = apply_changes(states[index], [(*pair, wrong)])
        return states

    def _survey(self, dialogue: Dialogue) -> dict[str, Pair]:
        """The values that can be found in the text wherever they enter the state, each with its first slot."""
        found: dict[str, Pair] = {}
        hidden, system = {self.schema.dontcare, ""}, ""
        for turn, previous in zip(dialogue.turns, earlier_states(dialogue), strict=True):
            for domain, slot, value in changes(previous, turn.state):
                if wording := self._wording((domain, slot), value, f"{system}\n{turn.user}"):
                    self._worded[domain, slot][value].append(wording)
                    found.setdefault(value, (domain, slot))
                # A closed value that seems to be carried over may just be worded in a way that is not listed.
                elif value not in found or self.schema.domains[domain].slots[slot].values:
                    hidden.add(value)
            system = turn.system
        return {value: pair for value, pair in found.items() if value not in hidden}

    def _pool(self, database: Database, domain: str, slot: str) -> list[str]:
        closed = self.schema.domains[domain].slots[slot].values
        if any(one != other and one in other for one in closed for other in closed):
            return []  # 有 and 没有: the sentence around such a value carries its meaning
        rows = [] if closed else database.tables.get(domain, [])
        values = {*self._worded[domain, slot], *(cell for row in rows for cell in cell_values(row.get(slot)))}
        return sorted(value for value in values - {self.schema.dontcare} if len(value) > 1)

    def _find_spellings(self, pair: Pair, value: str) -> list[str]:
        aliases = self.schema.domains[pair[0]].slots[pair[1]].aliases
        stems = [stem for stem in _stems(value) if self._stems[pair][stem] <= 1]
        spellings = {value, *stems, *(alias for alias, meant in aliases.items() if meant == value)}
        return sorted((text for text in spellings if len(text) > 1), key=lambda text: (-len(text), text))

    def _wording(self, pair: Pair, value: str, text: str) -> str:
        spellings = self._spellings(pair, value) if len(value) > 1 else []
        return next((text[start:end] for start, end in _occurrences(text, spellings)), "")

    def _invent(self, name: str, chance: Random) -> str:
        words = list(_WORD.finditer(name))
        ending = name[words[len(words) // 2].end() :] if words else name
        return ("".join(chance.choices(self._words or [""], k=chance.randint(1, 4))) + ending).strip() or name


def _stems(value: str) -> set[str]:
    """印度 for 印度的, and 9:30 for 09:30."""
    return {value[:-1], value.removeprefix("0")} - {value}


def _occurrences(text: str, spellings: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Where each spelling stands, other than inside a Latin word, a number or a time."""
    for spelling in spellings:
        start = -1
        while (start := text.find(spelling, start + 1)) >= 0:
            end = start + len(spelling)
            if not any(edge and _LATIN.match(text, edge - 1) for edge in (start, end)):
                yield start, end


def _reword(text: str, wordings: dict[str, str]) -> str:
    """Longer spellings first, and nothing twice."""
    spans = [(*found.span(), found[0]) for found in PLACEHOLDER.finditer(text)]
    for start, end in _occurrences(text, sorted(wordings, key=len, reverse=True)):
        if all(end <= first or last <= start for first, last, _ in spans):
            spans.append((start, end, wordings[text[start:end]]))
    for start, end, wording in sorted(spans, reverse=True):
        text = text[:start] + wording + text[end:]
    return text

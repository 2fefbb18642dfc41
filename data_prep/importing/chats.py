"""Messages as a source gives them, joined into turns and dealt into splits."""

import hashlib
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from data_prep.delexicalize import squeeze
from tod.corpus import Act, Dialogue, State, Turn
from tod.corpus.text import HAN, clean, fold

log = logging.getLogger(__name__)

HELD_OUT = 0.1  # the share of val, and of test
SPLIT_NAMES = {
    name: split
    for split, names in {
        "train": ("train", "training", "训练", "训练集"),
        "val": ("val", "valid", "validation", "dev", "验证", "验证集"),
        "test": ("test", "testing", "测试", "测试集"),
    }.items()
    for name in names
}
_WIDE = re.compile(r"[０-９Ａ-Ｚａ-ｚ]|(?<=\d)[：．－](?=\d)")


class Fact(NamedTuple):
    domain: str
    slot: str
    value: str


@dataclass(slots=True)
class Chat:
    """A dialogue that is still being read."""

    dialogue: Dialogue
    split: str = ""
    facts: list[list[Fact]] = field(default_factory=list)  # per turn, the values labelled in the answer
    user_spoke_last: bool = False

    def hear(self, text: str, state: State) -> None:
        """The user's messages in a row make one utterance."""
        turns = self.dialogue.turns
        if not self.user_spoke_last:
            self.user_spoke_last = True
            turns.append(Turn(""))
            self.facts.append([])
        turns[-1].user, turns[-1].state = _join(turns[-1].user, text), state

    def answer(self, text: str, acts: Iterable[Act], facts: Iterable[Fact]) -> None:
        """What the system says before the user has spoken answers nothing, and is left out."""
        self.user_spoke_last = False
        if turns := self.dialogue.turns:
            turns[-1].system = _join(turns[-1].system, text)
            turns[-1].acts = list(dict.fromkeys([*turns[-1].acts, *acts]))
            self.facts[-1].extend(facts)


def tidy(text: str) -> str:
    """One clean line with digits and Latin letters in their ordinary width."""
    return _WIDE.sub(lambda wide: chr(ord(wide[0]) - 0xFEE0), clean(text))


def _join(before: str, text: str) -> str:
    return f"{before} {text}".strip()


def guess_language(chats: list[Chat]) -> str:
    sample = "".join(turn.user for chat in chats[:200] for turn in chat.dialogue.turns)
    return "zh" if 5 * len(re.findall(f"[{HAN}]", sample)) > len(sample) else "en"


def digest(texts: Iterable[str]) -> bytes:
    """Equal for texts that differ only in letter case, character width and spacing."""
    return hashlib.blake2b(
        squeeze.__wrapped__("\0".join(texts)).encode(errors="replace"), digest_size=12
    ).digest()


def split_named(name: str) -> str | None:
    return SPLIT_NAMES.get(fold(name))


def deal_splits(chats: list[Chat]) -> None:
    """Fill val and test from train where the source has none.

    The choice rests on a hash of the user's words: it ignores the file's order, and repeats stay together.
    """
    empty = [split for split in ("test", "val") if all(chat.split != split for chat in chats)]
    groups: dict[bytes, list[Chat]] = {}
    for chat in chats:
        chat.split = chat.split or "train"
        if empty and chat.split == "train":
            groups.setdefault(digest(turn.user for turn in chat.dialogue.turns), []).append(chat)
    if len(groups) <= len(empty):
        return
    ranked, size = sorted(groups), max(1, round(HELD_OUT * len(groups)))
    for index, split in enumerate(empty):
        log.info(
            "The source names no %s dialogues: a tenth of the training dialogues become %s.", split, split
        )
        for key in ranked[index * size : (index + 1) * size]:
            for chat in groups[key]:
                chat.split = split

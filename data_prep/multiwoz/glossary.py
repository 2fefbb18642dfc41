"""English values in Chinese, with one spelling for each value across goals, states and tables.

ConvLab-2's glossary translates every English spelling on its own, so `kohinoor` and `the kohinoor` get two
Chinese names. Here a place has the Chinese of its table's name, and the others are its aliases.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from rapidfuzz import fuzz, process

from data_prep.multiwoz.ontology import CHINESE, DONTCARE, PLACES, RESPELLINGS, YES_OR_NO, slot_name
from tod.corpus import Row
from tod.corpus.text import HAN, clean, fold

_WIDE = f"[{HAN}，。！？；：、（）“”]"
_STRAY_SPACE = re.compile(rf"(?<={_WIDE}) | (?={_WIDE}|[,.?!](?!\w))")
_FILLER = re.compile(r"\b(the|and|restaurant|hotel|guest ?house)\b|[^a-z0-9]")
_HOUSE_NUMBER = re.compile(r"(\d+(?: ?- ?\d+)?[a-z]?) (.+)")
# The glossary's keys are annotators' spans, and some took in the words around a name, or are no name.
_NOT_A_NAME = re.compile("^(和|或|以及|还有|查找)|[的？]$|^(这个)?地[方点]$|^圣玛丽教堂$")
_SAME_NAME = 90  # the similarity from which two English names are one, misspelt

# Model-translated: what the tables hold and the glossary lacks or mistranslates.
_SUPPLEMENT = {
    "king's college": "国王学院",
    "clinical investigation ward": "临床研究病房",
    "colorectal surgery": "结直肠外科",
    "delivery unit": "产房",
    "general medicine and nephrology": "普通内科和肾内科",
    "intermediate dependency area": "中级监护区",
    "lewin stroke and rehabilitation unit": "勒温中风康复科",
    "major trauma unit": "严重创伤科",
    "medical short stay unit": "内科短期住院部",
    "oncology neurosurgery": "肿瘤神经外科",
    "postnatal": "产后病房",
    "theatre admissions unit": "手术入院部",
    "transplant unit": "移植科",
}
_OTHER_SPELLINGS = {
    **{slot: {"有": "是 是的 免费", "没有": "否 不"} for slot in YES_OR_NO},
    "area": {"东方": "东部", "西部": "西方", "南方": "南部", "北方": "北部", "中心": "市中心"},
    "pricerange": {"便宜的": "便宜", "中等的": "中等", "昂贵的": "昂贵 贵"},
}


def tidy(text: str) -> str:
    """`clean`, and no space beside a Chinese character or before punctuation."""
    return _STRAY_SPACE.sub("", clean(text))


def core(name: str) -> str:
    """An English name without the words and marks that people leave out."""
    return _FILLER.sub("", re.sub(r"\bst\b", "saint", name.lower()))


class Glossary:
    def __init__(self, entries: dict[str, Any], tables: dict[str, list[Row]]) -> None:
        self._entries: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._anywhere: dict[str, dict[str, str]] = defaultdict(dict)  # by kind of slot and `_letters`
        for domain, slots in entries.items():
            for name, pairs in slots.items():
                slot = "car" if domain == "taxi" and "type" in name else slot_name(domain, name)
                slot = slot or slot_name("hotel", name) or slot_name("restaurant", name)
                for english, chinese in pairs.items():
                    if chinese := tidy(chinese):
                        self._entries[domain, slot][english] = chinese
                        self._anywhere[_kind(slot)].setdefault(_letters(english), chinese)
        self._places = {
            core(row[slot]): (domain, slot, row[slot].lower())
            for domain, rows in tables.items()
            for row in rows
            for slot in PLACES
            if slot in row
        }
        self.place = lru_cache(maxsize=None)(self._find_place)
        self.translate = lru_cache(maxsize=None)(self._translate)
        self._names = self._place_spellings()

    def literal(self, domain: str, slot: str, english: str) -> str:
        """The glossary's Chinese for this very spelling, or nothing."""
        own, english = self._entries[domain, slot], english.lower()
        return (
            own.get(english)
            or own.get(english.replace("'", ""))
            or self._anywhere[_kind(slot)].get(_letters(english), "")
        )

    def spellings(self, domain: str, slot: str, english: str) -> list[str]:
        """The value in Chinese and, for a place in the tables, its other names."""
        place = self.place(english) if slot in PLACES else None
        return self._names[place] if place else [self.translate(domain, slot, english)]

    def _translate(self, domain: str, slot: str, english: str) -> str:
        if english == DONTCARE:
            return CHINESE[DONTCARE]
        if "|" in english:
            return "或".join(self.translate(domain, slot, option) for option in english.split("|"))
        if slot in ("price", "entrancefee"):  # the glossary has pounds of weight, and free as in freedom
            return "免费" if english == "free" else re.sub(" ?pounds?", "英镑", english)
        if slot == "pricerange" and english == "free":
            return "免费"
        if slot == "address":
            return self._address(domain, english.lower().strip())
        if slot in PLACES and (place := self.place(english)):
            return self._name(place)
        english = RESPELLINGS.get(slot, {}).get(english, english)
        chinese = _SUPPLEMENT.get(english) or self.literal(domain, slot, english) or english
        return self.aliases(domain, slot).get(chinese, chinese)

    def _name(self, place: tuple[str, str, str]) -> str:
        return _SUPPLEMENT.get(place[2]) or self.literal(*place) or place[2]

    def _address(self, domain: str, english: str) -> str:
        """Where the glossary lacks the whole, its parts: the largest first, and the house number last."""
        if known := _SUPPLEMENT.get(english) or self.literal(domain, "address", english):
            return known
        if "," in english:
            parts = filter(None, map(str.strip, reversed(english.split(","))))
            return "".join(self._address(domain, part) for part in parts)
        if numbered := _HOUSE_NUMBER.fullmatch(english):
            return f"{self._address(domain, numbered[2])}{numbered[1]}号"
        return self.literal(domain, "name", english) or english

    def _find_place(self, english: str) -> tuple[str, str, str] | None:
        """The domain, slot and English cell of the one place in the tables that this name spells."""
        key = core(RESPELLINGS["name"].get(english.lower(), english))
        if key not in self._places:
            key = core(english)
        if key in self._places:
            return self._places[key]
        close = process.extract(key, self._places.keys(), scorer=fuzz.ratio, score_cutoff=_SAME_NAME)
        return self._places[close[0][0]] if len(close) == 1 else None

    def _place_spellings(self) -> dict[tuple[str, str, str], list[str]]:
        """Each place's Chinese names, its own first. One that two places share belongs to neither."""
        own = {self._name(place): place for place in self._places.values()}
        meanings = defaultdict(set)
        for (_, slot), pairs in self._entries.items():
            for english, chinese in pairs.items() if slot in PLACES else ():
                if chinese not in own and not _NOT_A_NAME.search(chinese) and (place := self.place(english)):
                    meanings[chinese].add(place)
        spellings = {place: [self._name(place)] for place in self._places.values()}
        for chinese, places in meanings.items():
            if len(places) == 1:
                spellings[places.pop()].append(chinese)
        return spellings

    def aliases(self, domain: str, slot: str) -> dict[str, str]:
        if slot not in PLACES:
            spellings = _OTHER_SPELLINGS.get(slot, {})
            return {alias: value for value, others in spellings.items() for alias in others.split()}
        return {
            alias: name
            for place, (name, *others) in self._names.items()
            if domain in (place[0], "taxi")
            for alias in others
            if fold(alias) != fold(name)
        }


def _kind(slot: str) -> str:
    return "name" if slot in PLACES else slot.removeprefix("book")


def _letters(english: str) -> str:
    """The glossary's keys are tokenised (`king 's parade`) and the tables' cells are not."""
    return re.sub(r"[\s',]", "", english)

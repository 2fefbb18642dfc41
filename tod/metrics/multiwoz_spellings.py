"""How the standard MultiWOZ evaluation spells placeholders, slots and values.

The spellings are facts of the protocol of Nekvinda and Dušek (2021), "Shades of BLEU, Flavours of Success",
whose evaluator is github.com/Tomiinek/MultiWOZ_Evaluation. Its oddities are kept, since scores hang on them.
"""

import re
from functools import lru_cache

_VENUES = "attraction hotel restaurant"
_PLACES = f"{_VENUES} hospital police"

# label -> slot word -> the prefixes it may take; "-" stands for none, as in `[phone]`.
_PLACEHOLDERS = {
    "ADDRESS": {"address": f"- value {_PLACES}"},
    "AREA": {"area": f"- value {_VENUES}"},
    "COUNT": {
        "choice": f"- value train {_VENUES}",
        "stars": "- value hotel",
        "people": "- value",
        "stay": "- value",
        "count": "value",
        "bookpeople": "-",
        "bookstay": "-",
    },
    "DAY": {"day": "- value train", "bookday": "-"},
    "DEPARTMENT": {"department": "- value hospital"},
    "FOOD": {"food": "- value restaurant"},
    "ID": {"id": "attraction hospital restaurant"},
    "INTERNET": {"internet": "- hotel"},
    "NAME": {"name": f"- value {_PLACES}"},
    "OPEN": {"openhours": "-"},
    "PARKING": {"parking": "- hotel"},
    "PHONE": {"phone": f"- value taxi {_PLACES}"},
    "PLACE": {"departure": "- value taxi train", "destination": "- value taxi train", "place": "value"},
    "POST": {"postcode": f"- value {_PLACES}"},
    "PRICE": {
        "price": "- value attraction train",
        "pricerange": f"- value {_VENUES}",
        "entrancefee": "- attraction",
        "price range": "-",
        "entrance fee": "-",
    },
    "REFERENCE": {"reference": f"- value train {_VENUES}", "ref": "-"},
    "TIME": {
        "time": "- value",
        "duration": "- value train",
        "arriveby": "- taxi train",
        "leaveat": "- taxi train",
        "arrive": "value train",
        "leave": "value train",
        "arrive by": "-",
        "leave at": "-",
        "booktime": "-",
    },
    "TRAINID": {"id": "- value train", "trainid": "- train", "train": "-"},
    "TYPE": {"type": f"- value taxi {_VENUES}", "car": "- value taxi"},
}
LABELS = {
    f"{prefix}_{word}".removeprefix("-_"): label
    for label, words in _PLACEHOLDERS.items()
    for word, prefixes in words.items()
    for prefix in prefixes.split()
}
"""placeholder name -> label."""


def _by_variant(variants: dict[str, str]) -> dict[str, str]:
    return {variant: value for value, spelled in variants.items() for variant in spelled.split("|")}


NAMES = _by_variant(
    {
        "acorn guest house": "acorn house",
        "arbury lodge guesthouse": "arbury guesthouse|arbury guesthouse and lodge",
        "bridge guest house": "bridge house",
        "broughton house gallery": "broughton gallery",
        "cafe jello gallery": "cafe jello museum",
        "caffe uno": "cafe uno|caffee uno",
        "cambridge university botanic gardens": (
            "cambridge botanic gardens|the botanical gardens at cambridge university"
        ),
        "christ's college": "christ college|christs",
        "city center north b and b": "city center b and b",
        "cityroomz": "cityrooms",
        "express by holiday inn cambridge": "holiday inn exlpress, cambridge",
        "hotel du vin and bistro": "hotel du vin bistro",
        "huntingdon marriott hotel": "huntingdon hotel",
        "junction theatre": "the junction",
        "limehouse": "lime house",
        "nandos": "nando's",
        "nandos city centre": "nandos in the city centre",
        "parkside swimming pool": "parkside pools",
        "restaurant one seven": "restaurant 1 7|restaurant 17",
        "restaurant two two": "restaurant 2 2|restaurant 2 two|restaurant two 2|restaurant called two two",
        "rosas bed and breakfast": "rosa's",
        "scudamores punting co": "scudamores punt co",
        "the river bar steakhouse and grill": "the river bar and grill",
        "trinity college": "trinity street college",
        "university arms hotel": "university hotel",
        "whale of a time": "whale of time",
        "whipple museum of the history of science": "history of science museum",
    }
)
FOODS = _by_variant(
    {
        "asian": "asian or oriental",
        "australian": "australasian",
        "british": "bristish|brutish|english",
        "european": "europeon",
        "gastropub": "gastropod",
        "italian": "intalian|italain",
        "mediterranean": "eriterean",
        "north american": "americas|modern american",
        "portuguese": "brazilian|portugese",
        "seafood": "sea food",
    }
)
TYPES = _by_variant(
    {
        "guesthouse": "guest house",
        "multiple sports": "mutliple sports",
        "nightclub": "night club",
        "swimmingpool": "swimming pool",
    }
)
TIMES = _by_variant(
    {
        "06:45": "six fourty five",
        "07:00": "seven o'clock tomorrow evening",
        "08:00": "morning",
        "08:30": "eight thirty",
        "12:00": "noon|lunch|mid-day|around lunch time",
        "13:00": "afternoon",
        "13:30": "one thirty p.m.",
        "15:45": "three forty five p.m",
    }
)
_TIME_OPENINGS = {"one o'clock p.m": "13:00", "ten o'clock a.m": "10:00"}

DONTCARE = ("dontcare", "don't care", "dont care", "do n't care", "do not care")
UNSET = ("", "none", "not mentioned")

ALIASES = {
    **dict.fromkeys(("name", "departure", "destination"), NAMES),
    **dict.fromkeys(("arrive", "leave", "time"), TIMES),
    **{slot: {"free": "yes"} for slot in ("parking", "internet")},
    "food": FOODS,
    "type": TYPES,
}
"""slot -> another spelling -> the value."""


@lru_cache(maxsize=1024)
def normalize_slot(slot: str) -> str:
    name = slot.lower().replace(" ", "")
    return {"arriveby": "arrive", "leaveat": "leave"}.get(name, name)


@lru_cache(maxsize=1 << 16)
def normalize_value(slot: str, value: str) -> str:
    """The protocol's spelling of a value, for a slot named as `normalize_slot` names it."""
    aliases = ALIASES.get(slot, {})
    if aliases is TIMES:
        return _normalize_time(value.strip().lower())
    if aliases is NAMES:
        value = value.strip().lower().replace(" & ", " and ").replace("&", " and ").replace(" '", "'")
    elif aliases is FOODS:
        value = value.strip().lower()
    return aliases.get(value, value)


def _normalize_time(time: str) -> str:
    if time in TIMES:
        return TIMES[time]
    for opening, clock in _TIME_OPENINGS.items():
        if time.startswith(opening):
            return clock
    if time.startswith("by"):
        time = time[3:]
    for affix in ("^after", "^afer", "am$", r"a\.m\.$"):
        if re.search(affix, time):
            time = re.sub(affix, "", time).strip()
    if time.endswith(("pm", "p.m.")):
        time = re.sub(r"(pm|p\.m\.)$", "", time).strip()
        if clock_time := re.fullmatch(r"(\d{1,9})\s*(:[^:]*)?", time):
            return f"{int(clock_time[1]) + 12}{clock_time[2] or ':00'}"
    if not time:
        return "00:00"
    if time[-1] in ".,?":
        time = time[:-1]
    if time.isdigit():
        return f"{time[:2]}:{time[2:]}" if len(time) == 4 else f"{time.zfill(2)}:00"
    if ":" in time:
        time = time.replace(" ", "")
    return f"0{time}" if len(time) == 4 and time[1] == ":" else time

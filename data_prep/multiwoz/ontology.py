"""MultiWOZ's domains, slots and intents: the names the source gives them, and ours in both languages."""

from functools import lru_cache, partial

from tod.corpus import Domain, Schema, Slot
from tod.metrics.multiwoz_spellings import ALIASES, TIMES

DONTCARE = "dontcare"
TABLES = {
    "attraction": "name",
    "hospital": "department",
    "hotel": "name",
    "police": "name",
    "restaurant": "name",
    "train": "trainID",
}
"""The domains that have a table, and a column that each of its rows has."""

_CONTACT = "address phone postcode"
_ROLES = {
    "attraction": {
        "search": "name type area",
        "fact": f"{_CONTACT} entrancefee pricerange openhours",
        "count": "choice",
    },
    "hospital": {"search": "department", "fact": _CONTACT, "receipt": "reference"},
    "hotel": {
        "search": "name type area pricerange stars parking internet",
        "booking": "bookday bookpeople bookstay",
        "fact": _CONTACT,
        "receipt": "reference",
        "count": "choice",
    },
    "police": {"fact": f"name {_CONTACT}"},
    "restaurant": {
        "search": "name food area pricerange",
        "booking": "bookday bookpeople booktime",
        "fact": _CONTACT,
        "receipt": "reference",
        "count": "choice",
    },
    "taxi": {"booking": "departure destination leave arrive", "receipt": "car phone"},
    "train": {
        "search": "departure destination day leave arrive",
        "booking": "bookpeople",
        "fact": "trainid price duration",
        "receipt": "reference",
        "count": "choice",
    },
}
SLOTS = {
    domain: {slot: role for role, slots in roles.items() for slot in slots.split()}
    for domain, roles in _ROLES.items()
}
"""domain -> slot -> role"""

IDENTIFIERS = ("name", "phone", "postcode", "reference", "trainid", "address")
PLACES = ("name", "departure", "destination")
YES_OR_NO = ("parking", "internet")
CLOSED = ("area", "pricerange", "type", "stars", *YES_OR_NO, "day", "bookday")
_REQUESTABLE = ("phone", "address", "postcode", "trainid", "reference")
_BOUNDS = {"leave": "at_least", "arrive": "at_most"}  # a taxi needs only one of the two
_MATCH = dict.fromkeys((*PLACES, "food"), "fuzzy") | _BOUNDS

# The standard evaluation also merges these with other cuisines, and guesses a time for "morning".
_OTHER_VALUES = ("americas", "australasian", "brazilian", "english", "eriterean", "modern american", *TIMES)
RESPELLINGS = {
    slot: {alias: value for alias, value in aliases.items() if alias not in _OTHER_VALUES}
    for slot, aliases in ALIASES.items()
}

_RENAMED = {
    "addr": "address",
    "arriveby": "arrive",
    "cartype": "car",
    "depart": "departure",
    "dest": "destination",
    "fee": "entrancefee",
    "id": "trainid",
    "leaveat": "leave",
    "open": "openhours",
    "people": "bookpeople",
    "post": "postcode",
    "ref": "reference",
    "stay": "bookstay",
    "ticket": "price",
}
_DEPENDS_ON_DOMAIN = {"day": "bookday", "price": "pricerange", "time": "booktime"}

CHINESE = {
    "attraction": "景点",
    "general": "常规",
    "hospital": "医院",
    "hotel": "旅馆",
    "police": "警察机关",
    "restaurant": "餐厅",
    "taxi": "出租车",
    "train": "列车",
    "address": "地址",
    "area": "区域",
    "arrive": "到达时间",
    "bookday": "日期",
    "bookpeople": "人数",
    "bookstay": "停留天数",
    "booktime": "时间",
    "car": "车型",
    "choice": "选项数量",
    "day": "日期",
    "department": "科室",
    "departure": "出发地",
    "destination": "目的地",
    "duration": "时长",
    "entrancefee": "费用",
    "food": "食物",
    "internet": "互联网",
    "leave": "出发时间",
    "name": "名称",
    "openhours": "开放时间",
    "parking": "停车处",
    "phone": "电话",
    "postcode": "邮编",
    "price": "票价",
    "pricerange": "价格范围",
    "reference": "参考编号",
    "stars": "星级",
    "trainid": "列车号",
    "type": "类型",
    "book": "预定",
    "bye": "再见",
    "greet": "问好",
    "inform": "通知",
    "nobook": "无预定",
    "nooffer": "无结果",
    "offerbook": "提供预定",
    "offerbooked": "完成预定",
    "recommend": "推荐",
    "reqmore": "更多请求",
    "request": "请求",
    "select": "选择",
    "thank": "谢谢",
    "welcome": "欢迎",
    DONTCARE: "不在意",
}
"""Domains, slots and intents, as the Chinese release names them wherever it has a name."""

# Model-written: other words for a domain or slot, and how the agent's fixed sentences spell a slot.
_PHRASES = {
    "zh": {
        "words:旅馆": "酒店|宾馆|住宿",
        "words:餐厅": "餐馆|饭店|吃饭",
        "words:列车": "火车",
        "words:出租车": "的士|打车",
        "words:警察机关": "警察",
        "words:互联网": "wifi|wi-fi|无线|上网|网络",
        "words:停车处": "停车|车位",
        "words:区域": "地区|哪个部分|哪一部分|哪里",
        "words:价格范围": "价格|价位|预算",
        "words:食物": "美食|菜|食品|料理",
        "words:邮编": "邮政编码",
        "words:费用": "门票|入场费",
        "words:票价": "价格|多少钱|费用",
        "words:时长": "旅行时间|多长时间",
    },
    "en": {
        "words:hotel": "guesthouse|guest house|place to stay",
        "words:internet": "wifi|wi-fi",
        "words:area": "part of town|side of town",
        "words:pricerange": "price|budget",
        "words:food": "cuisine",
        "words:postcode": "post code|postal code|zip code",
        "words:entrancefee": "entrance fee|admission",
        "words:duration": "travel time|how long",
        "words:trainid": "train id|train number",
        "name:pricerange": "price range",
        "name:bookday": "day",
        "name:bookpeople": "number of people",
        "name:bookstay": "number of nights",
        "name:booktime": "time",
        "name:leave": "departure time",
        "name:arrive": "arrival time",
        "name:entrancefee": "entrance fee",
        "name:openhours": "opening hours",
        "name:trainid": "train ID",
    },
}


@lru_cache(maxsize=1024)
def slot_name(domain: str, source_name: str) -> str:
    """Our name for a slot of a state, goal, act or table; empty if the domain has no such slot."""
    plain = source_name.lower().replace(" ", "")
    if (domain, plain) == ("train", "time"):
        return "duration"
    names = (plain, _RENAMED.get(plain), _DEPENDS_ON_DOMAIN.get(plain))
    return next((name for name in names if name in SLOTS.get(domain, ())), None) or ""


def named(name: str, language: str) -> str:
    return CHINESE.get(name, name) if language == "zh" else name


def bare_schema(language: str) -> Schema:
    """The schema before its values and aliases are known."""
    local = partial(named, language=language)
    domains = {}
    for domain, roles in SLOTS.items():
        slots = {
            local(slot): Slot(role, (_MATCH if role == "search" else _BOUNDS).get(slot, "exact"))  # type: ignore[arg-type]
            for slot, role in roles.items()
        }
        for slot in roles.keys() & _REQUESTABLE:
            slots[local(slot)].requestable = True
        key = "trainid" if domain == "train" else "name" if roles.get("name") == "search" else ""
        domains[local(domain)] = Domain(slots, local(key), local("reference" if "reference" in roles else ""))
    credit = (
        "MultiWOZ 2.1 (Budzianowski et al. 2018; Eric et al. 2020), MIT licence. Span annotation and the "
        "Chinese translation, by machine and in part corrected by translators, are ConvLab-2's "
        "(Zhu et al. 2020), Apache-2.0 licence."
    )
    return Schema(
        domains,
        name=f"multiwoz-{language}",
        language=language,
        description=credit,
        dontcare=local(DONTCARE),
        request_intent=local("request"),
        protocol="multiwoz" if language == "en" else "",
        phrases=dict(_PHRASES[language]),
    )

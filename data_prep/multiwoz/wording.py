"""How a Chinese response may word a value that the English annotation gives.

The word lists are model-written, from what the glossary's own wording misses in training responses.
"""

import re
from collections.abc import Iterator

from data_prep.delexicalize import Value
from data_prep.multiwoz.annotation import Mention
from data_prep.multiwoz.glossary import Glossary
from data_prep.multiwoz.ontology import CHINESE, PLACES, YES_OR_NO

MEASURE_WORDS = "[个家间所座处种趟列班辆次条项款位名]"

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_NUMBERS = {word: n for n, word in enumerate(_NUMBER_WORDS.split())} | {"thirty": 30, "single": 1, "both": 2}
_UNITS = {
    "bookpeople": "[个位名]?人|[位名张]|个?[座席]",
    "bookstay": "个?[晚夜天]",
    "stars": "颗?星",
    "choice": f"多?{MEASURE_WORDS}",
}
_VAGUE_COUNTS = ("一些", "许多", "很多", "不少", "大量", "若干", "众多", "好多", "挺多", "相当多", "非常多")
_MONEY_UNIT = "英镑|磅|镑|gbp|pounds?"
_KIND_OF_PLACE = "餐[厅馆]|[宾旅]馆|[酒饭]店|民宿|学院"
_DIRECTIONS = {"east": "东", "west": "西", "north": "北", "south": "南"}
_WEEKDAYS = {"mon": "一", "tue": "二", "wed": "三", "thu": "四", "fri": "五", "sat": "六", "sun": "日天"}
_ABSORBED = {"food": "的", "pricerange": "的", "area": "[部方面边]"}  # the value that fills it ends so too

# slot -> a pattern in the English value -> the words that the translation has for it
_WORDS = {
    "area": {
        "cent|downtown": "市中心 镇中心 城中心 中心 中部 中央 市区 中区 闹市区",
        **{
            english: " ".join([f"城{way}", f"镇{way}", *(way + side for side in "部方面边区侧端")])
            for english, way in _DIRECTIONS.items()
        },
    },
    "pricerange": {
        "cheap|inexpens|afford|low": "便宜 廉价 低廉 实惠 低价 不贵",
        "mod": "中等 适中 中档 适度 中端",
        r"\bexpens": "昂贵 高档 高价 高端 高级 豪华 较高 很高 高昂 贵",
        "free": "免费",
    },
    "entrancefee": {"free": "免费"},
    "type": {
        "gues": "宾馆 招待所 旅馆 旅店 民宿 酒店",
        "hotel": "酒店 旅馆 饭店 宾馆",
        "archit": "建筑",
        "boat": "划船 游船 乘船 船",
        "cinema": "电影院 影院",
        "colleg": "学院 大学 高校 院校 学校",
        "concert": "音乐厅",
        "entertain": "娱乐",
        "sport": "多项运动 多种运动 多项体育 多种体育 运动 体育",
        "museum": "博物馆",
        "club": "夜总会 夜店 俱乐部",
        "park": "公园",
        "pool|swim": "游泳池 泳池 游泳馆",
        "theat": "剧院 剧场 戏院",
    },
    "food": {
        "chinese": "中国 中式 中华 中文",
        "british|english": "英国 英式",
        "french": "法国 法式",
        "italian": "意大利 意式",
        "japanese": "日本 日式",
        "korean": "韩国 韩式",
        "thai": "泰国 泰式",
        "europ": "欧洲 欧式",
        "modern europ": "现代欧洲 现代欧式",
        r"\basian|oriental": "亚洲东方 东方亚洲 亚洲 东方",
        "gastro": "美食酒吧 美食酒馆 小酒馆",
        "american": "北美 美国 美式",
    },
    "name": {
        "belfry": "剑桥钟楼",
        r"\bbridge (gues|house)": "剑桥铁路 剑桥主轴 剑桥旅馆",
        "cote": "科特迪瓦",
        "curry king": "咖喱王",
        "galleria": "格乐丽雅",
        "norwich": "诺维奇",
        "saigon": "西贡城市",
        "sheep": "绵羊坪和丰收圃夹在泽道",
        "stortford": "毕晓普斯托德福",
        r"\bvue": "前方电影院 突击电影院 游览电影院",
    },
}


def wordings(mention: Mention, glossary: Glossary) -> list[Value]:
    """Ways to look for a value, the surest first. There is none for yes or no: a whole clause says that."""
    if mention.slot in (*YES_OR_NO, "openhours"):
        return []
    return [
        way._replace(domain=CHINESE[mention.domain], slot=CHINESE[mention.slot])
        for way in _ways(mention.domain, mention.slot, mention.value.lower(), glossary)
    ]


def _way(*spellings: str, near: int = 0, followed_by: str = "", absorbs: str = "") -> Value:
    return Value("", "", tuple(dict.fromkeys(filter(None, spellings))), near, followed_by, absorbs)


def _ways(domain: str, slot: str, english: str, glossary: Glossary) -> Iterator[Value]:
    literal = glossary.literal(domain, slot, english)
    number = re.search(r"\d+(?:\.\d+)?", english)
    if slot in PLACES:
        names = [literal, english, *glossary.spellings(domain, slot, english), *_words("name", english)]
        kind = "" if domain == "train" else _KIND_OF_PLACE
        yield _way(*names, near=67, absorbs=kind)
        stems = (re.sub(f"({_KIND_OF_PLACE})$", "", name) for name in names)  # 幸运星 for 幸运星民宿
        yield _way(*(stem for stem in stems if len(stem) > 2), absorbs=kind)
    elif slot == "address":
        parts = [glossary.translate(domain, slot, part) for part in english.split(",") if part.strip()]
        whole = glossary.translate(domain, slot, english)
        yield _way(literal, english, whole, "".join(parts), near=60, absorbs="号")
    elif slot in ("phone", "postcode", "reference", "trainid"):
        yield _way(english.strip(" ."), literal, near=80)
    elif slot == "department":
        yield _way(literal, glossary.translate(domain, slot, english), english, near=80)
    elif slot == "car":
        cars = [literal, literal.replace("雷克萨斯", "凌志")]
        yield _way(*cars, *(car.replace("色", "色的") for car in cars), english, near=70)
    elif slot in _UNITS:
        yield from _counts(slot, english)
    elif slot in ("leave", "arrive", "booktime"):
        yield _way(*_clock(english))
        yield _way(literal, english)
    elif slot in ("day", "bookday"):
        days = "".join(days for name, days in _WEEKDAYS.items() if name in english)
        yield _way(literal, *(week + day for week in ("星期", "周", "礼拜") for day in days))
    elif number and slot in ("price", "entrancefee", "pricerange"):
        amounts = [number[0], f"{float(number[0]):g}", f"{float(number[0]):.2f}"]
        yield _way(*amounts, followed_by=_MONEY_UNIT, absorbs=_MONEY_UNIT)
        yield _way(*(sign + amount for sign in ("£", "$", "") for amount in amounts), absorbs="元")
    elif number and slot == "duration":
        yield _way(literal, f"{number[0]}分钟")
    else:
        words, plain, absorbs = _words(slot, english), literal.removesuffix("的"), _ABSORBED.get(slot, "")
        yield _way(*words, plain if slot in ("food", "type") else "", absorbs=absorbs)
        if slot == "food":
            yield _way(plain[:1], followed_by="餐")  # 中餐, 法餐
        # Any other fee is a sentence such as "I don't have that information", which no cell could fill.
        if slot != "entrancefee":
            yield _way(plain, english, absorbs=absorbs)


def _words(slot: str, english: str) -> list[str]:
    lists = _WORDS.get(slot, {})
    return " ".join(words for pattern, words in lists.items() if re.search(pattern, english)).split()


def _counts(slot: str, english: str) -> Iterator[Value]:
    words = re.findall(r"\w+", re.sub(r"(?<=\d),(?=\d{3})", "", english))
    numbers = [_NUMBERS[w] if w in _NUMBERS else int(w) for w in words if w in _NUMBERS or w.isdecimal()]
    if len(numbers) == 2 and numbers[0] in (20, 30) and numbers[1] < 10:  # twenty one
        numbers = [sum(numbers)]
    if numbers:
        digits = str(numbers[0]), f"{numbers[0]:,}"
        yield _way(*digits, *_numerals(numbers[0]), followed_by=_UNITS[slot])
        yield _way(*digits, *(_numerals(numbers[0]) if slot == "stars" else ()))
    elif slot == "choice":
        yield _way("几", "好几", "多", "数", *_VAGUE_COUNTS, followed_by=MEASURE_WORDS)
        yield _way(*_VAGUE_COUNTS)
    else:
        yield _way()


def _numerals(number: int) -> list[str]:
    digits = "零一二三四五六七八九"
    if number < 10:
        return [digits[number], *["两"] * (number == 2)]
    tens, ones = divmod(number, 10)
    return [f"{digits[tens]}十{digits[ones]}".removeprefix("一").removesuffix("零")] if tens < 10 else []


def _clock(english: str) -> list[str]:
    clock = re.search(r"(\d\d?) ?:? ?(\d\d)\b", english)
    if not clock:
        return []
    hour, minute = int(clock[1]), clock[2]
    spoken = [f"{hour}点"] if minute == "00" else [f"{hour}点{minute}分", f"{hour}点{minute}"]
    return [f"{hour}:{minute}", f"{hour:02}:{minute}", *spoken]

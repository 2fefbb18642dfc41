"""The numbers and clock times that a text states, however it spells them."""

import re
import unicodedata

from data_prep.translate.sentences import HALF_DAY, literal

_NUMBER = re.compile(r"(\d{1,2}) ?: ?(\d\d)(?!\d)|\d+(?:\.\d+)?")
_CHINESE_TIME = re.compile(r"(下午|晚上|傍晚|中午)? ?(\d{1,2}) ?(?:: ?(\d\d)|[点點时時](?:(半)|(\d\d?)分?)?)")
_CHINESE_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
_CHINESE_NUMBER = re.compile(r"([二三四五六七八九]?)十([一二三四五六七八九]?)|[零一二三四五六七八九两]")
_ENGLISH = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_WORDS = {word: str(number) for number, word in enumerate(_ENGLISH.split())} | {"a": "1", "an": "1"}
_WORDS |= {"single": "1", "both": "2", "twenty": "20", "thirty": "30", "noon": "12", "midnight": "24"}


def written(text: str) -> set[str]:
    """The numbers that stand in digits. `5pm`, `17:00` and `下午5点` are all `17`; `9:05` is `9:05`."""
    text = HALF_DAY.sub(lambda time: literal(time[0]), unicodedata.normalize("NFKC", text))
    text = re.sub(r"(?<=\d)[ ,-](?=\d{3})", "", _CHINESE_TIME.sub(_clock, text))  # groups of one number
    return {_plain(number) for number in _NUMBER.finditer(text)}


def implied(text: str) -> set[str]:
    """Those, and the numbers that stand in English or Chinese words."""
    spelt = _CHINESE_NUMBER.sub(_digits, text)
    spelt = re.sub("[a-z]+", lambda word: _WORDS.get(word[0], word[0]), spelt.lower())
    return written(text) | written(spelt)


def _clock(time: re.Match[str]) -> str:
    hour = int(time[2])
    hour += 12 * (bool(time[1]) and hour < (6 if time[1] == "中午" else 12))
    return f" {hour}:{30 if time[4] else int(time[3] or time[5] or 0):02} "


def _plain(number: re.Match[str]) -> str:
    if number[1]:
        return f"{int(number[1])}:{number[2]}".removesuffix(":00")
    return number[0].rstrip("0").rstrip(".") if "." in number[0] else number[0]


def _digits(number: re.Match[str]) -> str:
    if "十" not in number[0]:
        return f" {_CHINESE_DIGITS[number[0]]} "
    return f" {10 * _CHINESE_DIGITS.get(number[1], 1) + _CHINESE_DIGITS.get(number[2], 0)} "

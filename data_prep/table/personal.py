"""Generated stand-ins for customers' details, so that no model learns the real ones.

A stand-in has its original's shape and is the same throughout a chat, so a tracker still learns to copy it.
It depends on the chat's id and not on the original, which therefore cannot be worked out from it.
"""

import random
import re
from collections.abc import Mapping

from data_prep.importing.chats import Chat
from data_prep.importing.schema import DONTCARE
from data_prep.lexicon import YES_NO
from tod.corpus import Row
from tod.corpus.dialogue import triples
from tod.corpus.tables import cell_values
from tod.corpus.text import HAN, column_key

_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余杜叶程魏苏吕丁卢姚沈"
    "钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔常汤"
)
_CONTACT = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|(?<![\d.])(?:\d{9,}[Xx]?"  # a phone, an identity card, a bank card
    r"|\+\d[\d ()-]{7,}\d|1[3-9]\d[ -]\d{4}[ -]\d{4}|0\d{2,4}[ -]\d{3,4}[ -]?\d{3,4}"
    r"|\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}|\d{4}(?:[ -]\d{4}){3})(?![\d:])",
    re.ASCII,
)
_NO_DETAIL = {*DONTCARE, *YES_NO, "先生", "女士", "小姐"}
_ADDRESSED = re.compile(f"[{_SURNAMES}](?:先生|女士|小姐)")
# A bare 名称, name or address is as likely to be a shop's.
_PERSONAL_SLOT = re.compile(
    r"姓名|称呼|(?:联系|收[件货]|预[订约]|乘车|入住)人$|住址|(?:收[件货]|家庭|配送|上门)地址|微信|护照|车牌"
    r"|(?:customer|guest|contact|passenger|user|first|last|full|sur)name$|(?:home|delivery|billing)address$"
    r"|wechat|passport|licen[cs]eplate"
)


def replace_personal_data(chats: list[Chat], tables: Mapping[str, list[Row]]) -> int:
    """Returns how many details were replaced. What the tables hold is public, and stays."""
    cells = {
        cell for rows in tables.values() for row in rows for c in row.values() for cell in cell_values(c)
    }
    public = {_bare(found) for cell in cells for found in _CONTACT.findall(cell)}
    columns = {(domain, column) for domain, rows in tables.items() for row in rows for column in row}
    titled = {found for cell in cells for found in _ADDRESSED.findall(cell)}  # a shop may be called 李先生
    replaced = 0
    for chat in chats:
        turns = chat.dialogue.turns
        labels = [
            *(item for turn in turns for item in triples(turn.state)),
            *(f for fs in chat.facts for f in fs),
        ]
        said = "\n".join(
            [*(text for turn in turns for text in (turn.user, turn.system)), *(v for *_, v in labels)]
        )
        details = [found for found in _CONTACT.findall(said) if _bare(found) not in public]
        details += [
            value
            for domain, slot, value in labels
            if (domain, slot) not in columns and _is_personal(slot, value) and value not in cells
        ]
        if details:
            replaced += _replace(chat, list(dict.fromkeys(details)))
        for turn in turns:  # a bot must not greet everyone as the 王先生 of its training data
            turn.system = _ADDRESSED.sub(lambda m: m[0] if m[0] in titled else m[0][1:], turn.system)
    return replaced


def _is_personal(slot: str, value: str) -> bool:
    return (
        len(value) > 1 and bool(_PERSONAL_SLOT.search(column_key(slot))) and value.lower() not in _NO_DETAIL
    )


def _bare(detail: str) -> str:
    return re.sub(r"\W", "", detail.lower())


def _replace(chat: Chat, details: list[str]) -> int:
    numbers = {bare: number for number, bare in enumerate(dict.fromkeys(map(_bare, details)))}
    pattern = "|".join(map(re.escape, sorted(details, key=len, reverse=True)))
    whole = re.compile(
        rf"(?!(?<=[a-z])[a-z]|(?<=\d)\d)(?:{pattern})(?!(?<=[a-z])[a-z]|(?<=\d)\d)", re.IGNORECASE
    )

    def swap(text: str) -> str:
        return whole.sub(lambda m: _stand_in(m[0], f"{chat.dialogue.id}/{numbers[_bare(m[0])]}"), text)

    for turn, facts in zip(chat.dialogue.turns, chat.facts, strict=True):
        turn.user, turn.system = swap(turn.user), swap(turn.system)
        turn.state = {d: {s: swap(value) for s, value in slots.items()} for d, slots in turn.state.items()}
        facts[:] = [fact._replace(value=swap(fact.value)) for fact in facts]
    return len(numbers)


def _stand_in(detail: str, seed: str) -> str:
    chance = random.Random(seed)
    if "@" in detail:
        return f"user{chance.randrange(10**4)}@example.com"

    def other(char: re.Match[str]) -> str:
        if char[0].isdigit():  # a phone begins as phones do
            return char[0] if char.start() == 0 and char[0] in "01" else chance.choice("0123456789")
        letter = chance.choice("abcdefghijklmnopqrstuvwxyz" if char[0].isascii() else _SURNAMES)
        return letter.upper() if char[0].isupper() else letter

    return re.sub(f"(?![省市区县镇路街号楼室])[0-9A-Za-z{HAN}]", other, detail)

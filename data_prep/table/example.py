"""Generate a chat log and a table to try the importer on. Its sports venues and its people are made up."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from tod.cli import Parser, run
from tod.files import require_vacant, staged

Message = tuple[str, str, dict[str, str]]  # speaker, text, and the slots that it sets

_SEARCH = {"项目": ["羽毛球", "网球", "篮球", "乒乓球", "游泳"], "区域": ["城东", "城西", "城南", "城北"]}
_BOOKING = {
    "日期": ["今天", "明天", "后天", "周五", "周六", "周日"],
    "时间": [f"{hour}:{minutes}" for hour in range(14, 21) for minutes in ("00", "30")],
    "人数": list("23468"),
}
_SAID = {
    "项目": ["想玩{}", "要{}的", "{}"],
    "区域": ["在{}", "{}这边", "最好在{}"],
    "日期": ["{}", "就{}吧", "约{}的"],
    "时间": ["{}", "{}开始", "{}到"],
    "人数": ["{}个人", "{}位", "我们{}人"],
}
_ASKED = {
    "项目": "您想玩什么项目？",
    "区域": "您想在哪个区域？",
    "日期": "请问订哪一天？",
    "时间": "请问几点开始？",
    "人数": "请问几位？",
}
_QUESTIONS = {
    "价格": (["多少钱？", "怎么收费？", "价格是多少？"], "每小时{}。"),
    "电话": (["电话是多少？", "有电话吗？"], "电话是{}。"),
    "地址": (["地址在哪里？", "怎么走？"], "地址是{}。"),
}


def _venues(chance: random.Random) -> list[dict[str, str]]:
    names = chance.sample([*map("".join, product("飞跃星动恒", "扬腾锐驰"))], 20)
    return [
        {
            "名称": f"{name}运动中心",
            **dict(zip(_SEARCH, kind, strict=True)),
            "价格": f"{chance.randrange(40, 160, 10)}元",
            "电话": f"0571-5550{chance.randrange(10000):04}",
            "地址": f"{chance.choice(['体育', '滨河', '学院'])}路{chance.randrange(10, 200)}号",
        }
        for name, kind in zip(names[:-2], product(*_SEARCH.values()), strict=False)  # two searches fail
    ]


def _collect(chance: random.Random, opening: str, wanted: dict[str, str]) -> Iterator[Message]:
    """The customer volunteers some values and is asked for the rest."""
    given = chance.sample(list(wanted), chance.randint(0, len(wanted)))
    said = [chance.choice(_SAID[slot]).format(wanted[slot]) for slot in given]
    yield "客户", "，".join([opening, *said]), {slot: wanted[slot] for slot in given}
    for slot in (slot for slot in wanted if slot not in given):
        yield "客服", _ASKED[slot], {}
        yield "客户", chance.choice(_SAID[slot]).format(wanted[slot]), {slot: wanted[slot]}


def _chat(chance: random.Random, venues: list[dict[str, str]]) -> Iterator[Message]:
    wanted = {slot: chance.choice(values) for slot, values in _SEARCH.items()}
    if chance.random() < 0.3:
        yield "客户", chance.choice(["你好", "在吗"]), {}
    yield from _collect(chance, chance.choice(["我想找个场馆", "有场地吗", "帮我推荐一家场馆"]), wanted)
    while not (found := [venue for venue in venues if wanted.items() <= venue.items()]):
        yield "客服", f"抱歉，{wanted['区域']}没有{wanted['项目']}场馆，换个区域好吗？", {}
        wanted["区域"] = chance.choice(_SEARCH["区域"])
        yield "客户", f"那就{wanted['区域']}吧", {"区域": wanted["区域"]}
    yield "客服", "推荐{名称}，在{区域}，有{项目}场地。".format(**found[0]), {}
    for slot in chance.sample(list(_QUESTIONS), chance.randint(0, 2)):
        yield "客户", chance.choice(_QUESTIONS[slot][0]), {}
        yield "客服", _QUESTIONS[slot][1].format(found[0][slot]), {}
    if chance.random() < 0.7:
        details = {slot: chance.choice(values) for slot, values in _BOOKING.items()}
        yield from _collect(chance, chance.choice(["帮我预订", "就订这家", "我要预约"]), details)
        yield "客服", f"已为您订好{found[0]['名称']}，订单号是D{chance.randrange(10**6):06}。", {}
    yield "客户", chance.choice(["谢谢", "好的，再见", "没别的了，谢谢"]), {}
    yield "客服", "不客气，祝您玩得开心！", {}


def write_example(folder: Path, dialogues: int) -> None:
    require_vacant(folder)
    chance = random.Random(0)
    venues = _venues(chance)
    messages = (
        {"会话ID": f"c{number}", "角色": speaker, "内容": text, **slots}
        for number in range(1, dialogues + 1)
        for speaker, text, slots in _chat(chance, venues)
    )
    with staged(folder) as draft:
        draft.mkdir()
        _write_csv(draft / "场馆.csv", venues[0], venues)
        _write_csv(draft / "chats.csv", ["会话ID", "角色", "内容", *_SAID], messages)


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
        writer = csv.DictWriter(file, list(header))
        writer.writeheader()
        writer.writerows(rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m data_prep.table.example", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to create")
    parser.add_argument("--dialogues", type=int, default=1000, help="default: %(default)s")
    args = parser.parse_args(argv)
    if args.dialogues < 1:
        parser.error("--dialogues must be at least 1")
    write_example(args.out, args.dialogues)
    print(f"Generated {args.dialogues} dialogues in {args.out / 'chats.csv'}, and {args.out / '场馆.csv'}")


if __name__ == "__main__":
    run(main)

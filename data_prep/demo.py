"""Generate a small Chinese booking corpus from templates. Its restaurants, hotels and people are made up."""

import random
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from tod.cli import Parser, run
from tod.corpus import (
    Act,
    Corpus,
    Database,
    Dialogue,
    Domain,
    Goal,
    Row,
    Schema,
    Slot,
    State,
    Turn,
    write_corpus,
)
from tod.corpus.text import PLACEHOLDER

DONTCARE = "不在意"
_AREAS = ["东城", "西城", "南城", "北城", "市中心"]
_DAYS = ["周一", "周二", "周三", "周四", "周五", "周六", "周日"]
_NUMBERS = list("123456")
_SEARCH = {
    "餐厅": {"菜系": ["川菜", "粤菜", "湘菜", "素食", "火锅"], "区域": _AREAS},
    "酒店": {"价位": ["经济", "中档", "豪华"], "区域": _AREAS},
}
_BOOKING = {
    "餐厅": {"日期": _DAYS, "时间": ["11:30", "12:00", "17:45", "18:30", "19:00"], "人数": _NUMBERS},
    "酒店": {"日期": _DAYS, "晚数": _NUMBERS},
}
_SAID = {
    "菜系": ["想吃{}", "要{}", "{}就行"],
    "价位": ["要{}的", "{}一点的", "{}型的就行"],
    "区域": ["在{}", "最好在{}", "{}附近"],
    "日期": ["{}", "就{}吧", "定在{}"],
    "时间": ["{}", "{}到", "时间是{}"],
    "人数": ["{}个人", "{}位", "一共{}人"],
    "晚数": ["住{}晚", "{}个晚上", "一共{}晚"],
}
_ASKED = {
    "菜系": "您想吃什么菜？",
    "价位": "您想要什么价位？",
    "区域": "您想在哪个区域？",
    "日期": "请问订哪一天？",
    "时间": "请问几点到？",
    "人数": "请问一共几位？",
    "晚数": "请问住几晚？",
}
_OPENINGS = ["我想找一家{}", "你好，帮我找个{}", "请推荐一家{}", "有什么{}"]
_QUESTIONS = ["它的{}是什么？", "能告诉我{}吗？", "请问{}是多少？"]
_OFFERS = {
    "餐厅": "推荐[餐厅_名称]，在[餐厅_区域]，做[餐厅_菜系]。",
    "酒店": "推荐[酒店_名称]，在[酒店_区域]，是[酒店_价位]型。",
}


def demo_schema() -> Schema:
    domains = {}
    for name, searched in _SEARCH.items():
        slots = {slot: Slot(values=values) for slot, values in searched.items()}
        slots |= {
            slot: Slot("booking", values=[] if slot == "时间" else v) for slot, v in _BOOKING[name].items()
        }
        slots |= {
            "名称": Slot("fact"),
            "电话": Slot("fact", requestable=True),
            "地址": Slot("fact", requestable=True),
        }
        domains[name] = Domain(
            slots | {"预订号": Slot("receipt", requestable=True)}, key="名称", reference="预订号"
        )
    description = "Generated from templates by data_prep.demo. Nothing in it is real."
    return Schema(domains, "generated-demo", "zh", description, DONTCARE, request_intent="询问")


def _tables(chance: random.Random) -> dict[str, list[Row]]:
    names = ["".join(pair) for pair in product("春青金云松锦翠福", "风石桂海泉湖竹山")]
    chance.shuffle(names)
    tables: dict[str, list[Row]] = {}
    for domain, searched in _SEARCH.items():
        kinds = list(product(*searched.values()))
        tables[domain] = [
            {
                "名称": names.pop() + domain,
                **dict(zip(searched, kind, strict=True)),
                "电话": f"010-5550{chance.randrange(10000):04}",
                "地址": f"{chance.choice(['梧桐', '银杏', '海棠', '丁香'])}路{chance.randrange(1, 200)}号",
            }
            for kind in chance.sample(kinds, len(kinds) * 7 // 8)  # some searches find nothing
        ]
    return tables


class _Script:
    """Plays both sides of one dialogue."""

    def __init__(self, database: Database, chance: random.Random) -> None:
        self.database, self.chance = database, chance
        self.turns: list[Turn] = []
        self.goal: dict[str, Goal] = {}
        self.state: State = {}
        self.booked: list[str] = []
        self.facts: dict[str, str] = {}

    def visit(self, domain: str) -> None:
        chance = self.chance
        wanted = {slot: chance.choice(values) for slot, values in _SEARCH[domain].items()}
        opening = "还有，" * bool(self.turns) + chance.choice(_OPENINGS).format(domain)
        user = self._collect(domain, wanted, opening, may_shrug=True)
        while not (rows := self.database.query(domain, self.state[domain])):
            self._turn(user, f"抱歉，没有这样的{domain}，换个区域好吗？", [Act(domain, "无结果")])
            wanted["区域"] = self.state[domain]["区域"] = chance.choice(_AREAS)
            user = f"那就换到{wanted['区域']}"
        self.facts = dict(rows[0])
        goal = self.goal[domain] = Goal({slot: v for slot, v in self.state[domain].items() if v != DONTCARE})
        self._turn(user, _OFFERS[domain], [Act(domain, "推荐", "名称")])
        if asked := chance.sample(["电话", "地址"], chance.choice([0, 1, 1, 2])):
            goal.requests += sorted(asked)
            answer = "，".join(f"{slot}是[{domain}_{slot}]" for slot in goal.requests) + "。"
            acts = [Act(domain, "告知", slot) for slot in goal.requests]
            self._turn(chance.choice(_QUESTIONS).format("和".join(asked)), answer, acts)
        if chance.random() < 0.6:
            details = {slot: chance.choice(values) for slot, values in _BOOKING[domain].items()}
            user = self._collect(domain, details, chance.choice(["帮我预订", "我要订这家", "好的，请预订"]))
            self.facts["预订号"] = "".join(chance.choices("ABCDEFGH23456789", k=6))
            self.booked.append(domain)
            goal.requests.append("预订号")
            self._turn(
                user, f"已订好[{domain}_名称]，预订号是[{domain}_预订号]。", [Act(domain, "预订", "预订号")]
            )

    def leave(self) -> None:
        self._turn(
            self.chance.choice(["谢谢，再见。", "就这些，谢谢！", "好的，没别的了。"]),
            "不客气，再见！",
            [Act("通用", "再见")],
        )

    def _collect(self, domain: str, wanted: dict[str, str], opening: str, may_shrug: bool = False) -> str:
        """The user volunteers some values and is asked for the rest. Returns the utterance that completes them."""
        chance, missing, said = self.chance, dict(wanted), [opening]
        given = chance.sample(list(missing), chance.randint(0, len(missing)))
        while True:
            for slot in given:
                said.append(chance.choice(_SAID[slot]).format(missing[slot]))
                self.state.setdefault(domain, {})[slot] = missing.pop(slot)
            if not missing:
                return "，".join(said) + "。"
            slot = next(iter(missing))
            self._turn("，".join(said) + "。", _ASKED[slot], [Act(domain, "询问", slot)])
            said, given = [], [slot]
            if may_shrug and chance.random() < 0.2:
                said, given = [chance.choice(["都可以", "无所谓", "随便"])], []
                self.state.setdefault(domain, {})[slot] = DONTCARE
                del missing[slot]

    def _turn(self, user: str, response: str, acts: list[Act]) -> None:
        slots = self.database.schema.placeholders
        system = PLACEHOLDER.sub(lambda found: self.facts[slots[found[0]][1]], response)
        state = {domain: dict(values) for domain, values in self.state.items()}
        self.turns.append(Turn(user, system, response, state, acts, list(self.booked)))


def generate(out: str | Path, dialogues: int = 1200, seed: int = 0) -> Corpus:
    """No two dialogues have the same text, so none leaks between the splits."""
    chance, schema = random.Random(seed), demo_schema()
    database = Database(schema, _tables(chance))
    distinct: dict[tuple[str, ...], Dialogue] = {}
    while len(distinct) < dialogues:
        script = _Script(database, chance)
        for domain in chance.sample(list(_SEARCH), chance.choice([1, 1, 1, 2])):
            script.visit(domain)
        script.leave()
        dialogue = Dialogue(f"generated-{len(distinct):05}", script.turns, script.goal)
        distinct.setdefault(tuple(turn.user for turn in script.turns), dialogue)
    made, held_out = list(distinct.values()), max(dialogues // 12, 1)
    splits = {"test": made[:held_out], "val": made[held_out : 2 * held_out], "train": made[2 * held_out :]}
    return write_corpus(out, schema, splits, database.tables)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--out", required=True, help="corpus folder to write")
    parser.add_argument(
        "--dialogues", type=int, default=1200, help="in all three splits (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    if not 3 <= arguments.dialogues <= 1_000_000:
        parser.error("--dialogues must be between 3 and 1,000,000")
    generate(arguments.out, arguments.dialogues, arguments.seed)
    print(f"Generated {arguments.dialogues} dialogues in {arguments.out}")


if __name__ == "__main__":
    run(main)

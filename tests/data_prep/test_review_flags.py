import json
import zipfile
from collections import Counter

import pytest

from data_prep.review.flags import WEIGHTS, Side, flag_turns
from tod.cli import table
from tod.corpus import Dialogue, Domain, Schema, Slot, Turn


def side(language, turns):
    domains = {}
    for domain, slots in (item for turn in turns for item in turn.state.items()):
        domains.setdefault(domain, Domain()).slots.update({slot: Slot() for slot in slots})
    dontcare = "不在意" if language == "zh" else "dontcare"
    return Side(Schema(domains, language=language, dontcare=dontcare), Dialogue("d", turns))


@pytest.mark.parametrize(
    ("source", "target", "kinds"),
    [
        ("Leave after 5pm.", "下午5点以后出发。", []),
        ("Leave after 5pm.", "17:00以后出发。", []),
        ("Leave after 5:30 p.m.", "晚上五点半以后出发。", []),
        ("Leave after 5pm.", "5点以后出发。", ["changed number"]),
        ("For two, at 09:15.", "２位，9：15。", []),
        ("For 12 people.", "十二个人。", []),
        ("Call 01223 356555.", "请拨01223356555。", []),
        ("Call 01223356555.", "请拨1223356555。", ["changed number"]),
        ("It is 17.60 pounds.", "票价17.6英镑。", []),
        ("Go to Lensfield, cb21en.", "去Lensfield，cb21en。", ["untranslated"]),
        ("Thank you, goodbye.", "谢谢，再见再见再见。", ["repetition"]),
        (
            "Yes. I would also like to know where it is and whether it has any parking.",
            "是的。",
            ["shortened"],
        ),
    ],
)
def test_text_flags(source, target, kinds):
    (flags,) = flag_turns(side("zh", [Turn(target)]), side("en", [Turn(source)]))
    assert [flag.kind for flag in flags] == kinds


def test_a_value_is_lost_only_if_the_source_said_it():
    target = side("zh", [Turn("要实惠的", state={"店": {"价位": "便宜"}})])
    said, implied = (
        side("en", [Turn(text, state={"d": {"s": "cheap"}})]) for text in ("cheap one", "low cost")
    )
    assert list(flag_turns(target, said)) == [[("lost value", "便宜")]]
    assert list(flag_turns(target, implied)) == [[]]


@pytest.mark.parametrize(
    ("value", "text", "lost"),
    [
        ("星期日", "礼拜天走", False),
        ("星期四", "星期三走", True),
        ("东方", "在城东", False),
        ("东方", "在南方", True),
        ("英国的", "中国的菜", True),
        ("剑桥小饭馆", "剑桥排屋", True),
    ],
)
def test_another_wording_is_no_loss(value, text, lost):
    (flags,) = flag_turns(side("zh", [Turn(text, state={"店": {"条件": value}})]), None)
    assert bool(flags) == lost


def test_a_copied_sentence_is_untranslated_in_a_latin_script():
    source = side("en", [Turn("Hello. What is the phone number?")])
    assert list(flag_turns(side("de", [Turn("Hallo. What is the phone number?")]), source)) == [
        [("untranslated", "user: What is the phone")]
    ]


def test_flags_before_and_after_the_translators(real_data):
    def load(folder, *parts):
        archives = {
            part: zipfile.ZipFile(real_data / "multiwoz-zh-1500" / folder / f"{part}.json.zip")
            for part in parts
        }
        return {
            name: d["log"]
            for part, a in archives.items()
            for name, d in json.loads(a.read(f"{part}.json")).items()
        }

    def turns(log):
        unset = ("", "none", "not mentioned", "未提及")
        for user, system in zip(log[::2], log[1::2], strict=True):
            state = {
                domain: {
                    s: v
                    for slots in parts.values()
                    for s, v in slots.items()
                    if isinstance(v, str) and v not in unset
                }
                for domain, parts in system["metadata"].items()
            }
            yield Turn(user["text"], system["text"], state=state)

    english, human = load("multiwoz", "train"), load("multiwoz_zh", "human_val")
    # The rules were written with the first 125 dialogues in view, and the last 125 unseen.
    counts = {(version, half): Counter() for half in ("first", "last") for version in ("machine", "human")}
    slips = []
    for version, logs in (("machine", load("multiwoz_zh", "train")), ("human", human)):
        for number, name in enumerate(human):
            for flags in flag_turns(side("zh", [*turns(logs[name])]), side("en", [*turns(english[name])])):
                kinds = {flag.kind for flag in flags} | {"turns"} | ({"any"} if flags else set())
                counts[version, "first" if number < 125 else "last"].update(kinds)
                slips += flags * (version == "human")
    rows = [(kind, *(count[kind] for count in counts.values())) for kind in (*WEIGHTS, "any", "turns")]
    print(table([("", *map(", ".join, counts)), *rows]))
    machine, corrected = (
        counts[version, "first"] + counts[version, "last"] for version in ("machine", "human")
    )
    assert len(human) == 250
    assert all(corrected[kind] < machine[kind] for kind in ("untranslated", "repetition"))
    assert ("changed number", "system: 8199 → 819") in slips  # a train's id that lost a digit

import json
import zipfile
from collections import Counter

import pytest

from data_prep.review.flags import WEIGHTS, Side, flag_turns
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


def test_a_copied_sentence_is_untranslated_in_a_latin_script():
    source = side("en", [Turn("Hello. What is the phone number?")])
    assert list(flag_turns(side("de", [Turn("Hallo. What is the phone number?")]), source)) == [
        [("untranslated", "user: What is the phone")]
    ]


def test_translators_corrections_draw_fewer_flags(real_data):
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
    counts = {"machine": Counter(), "human": Counter()}
    for version, logs in (("machine", load("multiwoz_zh", "train")), ("human", human)):
        for name in human:
            for flags in flag_turns(side("zh", [*turns(logs[name])]), side("en", [*turns(english[name])])):
                counts[version].update(
                    {flag.kind for flag in flags} | {"turns"} | ({"any"} if flags else set())
                )
    for kind in (*WEIGHTS, "any", "turns"):
        print(kind, counts["machine"][kind], counts["human"][kind])
    assert len(human) == 250
    assert counts["human"]["any"] < counts["machine"]["any"]

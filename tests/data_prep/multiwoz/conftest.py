"""A made-up release in MultiWOZ's formats: one dialogue, copied into each split."""

import json
import zipfile

import pytest

TABLES = {
    "attraction": [{"id": "1", "name": "king's mill", "type": "mutliple sports", "entrance fee": "?"}],
    "hospital": [{"id": 0, "department": "postnatal"}],
    "hotel": [{"id": "2", "name": "oak lodge", "parking": "yes", "area": "north", "location": [1, 2]}],
    "police": [{"id": 0, "name": "Mill Police"}],
    "restaurant": [
        {
            "id": "3",
            "name": "the red lamp",
            "food": "chinese",
            "area": "east",
            "phone": "01223000111",
            "address": "12 Mill Lane",
        }
    ],
    "train": [{"trainID": "TR0001", "leaveAt": "05:00", "departure": "ely", "price": "4.40 pounds"}],
}
GLOSSARY = {
    "attraction": {"name": {"king 's mill": "国王磨坊"}, "type": {"multiple sports": "多元化运动"}},
    "hotel": {
        "name": {"oak lodge": "橡树旅馆"},
        "parking": {"yes": "有", "free": "免费"},
        "area": {"north": "北方", "west": "西部"},
    },
    "restaurant": {
        "name": {"the red lamp": " 红灯笼餐厅", "red lamp": "红灯"},
        "food": {"chinese": "中国的"},
        "area": {"east": "东方"},
        "address": {"mill lane": "米尔巷"},
    },
    "booking": {"day": {"monday": "星期一"}},
    "train": {"departure": {"ely": "伊利"}},
}
CHINESE = [
    "我想吃中国菜 。",
    "红灯笼餐厅是东边的中餐厅 ， 有许多菜。",
    "请订周一\u200b两位。\n旅馆要免费停车。",
    "已订好周一两位，编号ab12cd。电话01223000111。",
]


def system(text, acts, spans, **metadata):
    empty = {"semi": {}, "book": {"booked": []}}
    metadata = {domain: empty | part for domain, part in metadata.items()}
    return {"text": text, "metadata": metadata, "dialog_act": acts, "span_info": spans}


def english(hotel_area):
    search = {"food": "Chinese", "area": "do n't care", "pricerange": "not mentioned"}
    booking = {"booked": [{"name": "the red lamp", "reference": "AB12CD"}], "day": "monday", "people": "2"}
    return {
        "goal": {
            "message": ["Eat"],
            "taxi": {},
            "restaurant": {"info": {"name": "red lamp"}, "reqt": ["phone"], "book": {"people": "2"}},
            "train": {"info": {"leaveAt": "04:30"}, "fail_info": {"day": "monday"}, "reqt": ["trainID"]},
        },
        "log": [
            {"text": "Chinese food , please .", "metadata": {}},
            system(
                "The Red Lamp serves many Chinese dishes in the east .",
                {
                    "general-reqmore": [["none", "none"]],
                    "Restaurant-Inform": [
                        ["Name", "The Red Lamp"],
                        ["Food", "Chinese"],
                        ["Area", "east"],
                        ["Choice", "many"],
                    ],
                },
                [
                    ["Restaurant-Inform", "Area", "east", 9, 9],
                    ["Restaurant-Inform", "Name", "The Red Lamp", 0, 2],
                    ["Restaurant-Inform", "Choice", "many", 4, 4],
                    ["Restaurant-Inform", "Food", "Chinese", 5, 5],
                ],
                restaurant={"semi": search},
            ),
            {"text": "Monday for two . And a hotel with free parking .", "metadata": {}},
            system(
                "Booked for Monday , reference AB12CD . Call 01223000111 .",
                {"Booking-Book": [["Day", "Monday"], ["Ref", "AB12CD"]]},
                [["Booking-Book", "Day", "Monday", 2, 2], ["Booking-Book", "Ref", "AB12CD", 5, 5]],
                restaurant={"semi": search | {"name": "red lamp"}, "book": booking},
                hotel={"semi": {"parking": "free", "stars": "none", "area": hotel_area}},
                bus={"semi": {"day": "monday"}},
            ),
        ],
    }


def write_packed(path, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(path.stem, json.dumps(content))


def write_tables(folder):
    folder.mkdir(parents=True)
    for domain, rows in TABLES.items():
        (folder / f"{domain}_db.json").write_text(json.dumps(rows))


@pytest.fixture
def pack():
    return write_packed


@pytest.fixture
def records():
    return {"train": {"SNG1": english("")}, "val": {"SNG2": english("")}, "test": {"SNG3": english("west")}}


@pytest.fixture
def convlab(tmp_path, records):
    root = tmp_path / "data"
    write_tables(root / "multiwoz/db")
    (root / "multiwoz_zh").mkdir()
    (root / "multiwoz_zh/vocab_dict.json").write_text(json.dumps({"value_set": GLOSSARY}))
    log = [{"text": text} for text in CHINESE]
    for split, dialogues in records.items():
        write_packed(root / f"multiwoz/{split}.json.zip", dialogues)
        write_packed(root / f"multiwoz_zh/{split}.json.zip", {name: {"log": log} for name in dialogues})
    corrected = [{"text": "我想吃中餐。"}, *log[1:]]
    write_packed(root / "multiwoz_zh/human_val.json.zip", {"SNG2": {"log": corrected}})
    return root


@pytest.fixture
def original(tmp_path, records):
    """Writes `records`, as the test has left them, in the original release's layout."""

    def write():
        root = tmp_path / "original/MultiWOZ_2.1"
        write_tables(root)
        everything = {f"{name}.json": record for part in records.values() for name, record in part.items()}
        (root / "data.json").write_text(json.dumps(everything))
        (root / "valListFile.txt").write_text("SNG2.json\n")
        (root / "testListFile.txt").write_bytes(b"\xef\xbb\xbfSNG3.json\r\n\r\n")
        return root

    return write

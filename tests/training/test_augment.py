from random import Random

from tod.corpus import Database, Dialogue, Domain, Schema, Slot, Turn
from tod.corpus.tracking import changes
from tod.model.trees import earlier_states
from tod.training.augment import Augmenter


def test_swapped_values_change_in_text_and_label_alike(demo):
    dialogues = demo.split("train")
    augmenter, chance, changed = Augmenter(demo.database, dialogues), Random(0), 0
    for dialogue in dialogues:
        swapped = augmenter.swap_values(dialogue, 1.0, chance)
        changed += swapped != dialogue
        for turn, previous in zip(swapped.turns, earlier_states(swapped), strict=True):
            assert all(v in turn.user or v == demo.schema.dontcare for *_, v in changes(previous, turn.state))
    assert changed > len(dialogues) * 0.8
    assert dialogues == demo.split("train")


def test_a_value_is_swapped_only_where_its_words_can_be_found():
    schema = Schema({"餐厅": Domain({"食物": Slot(), "时间": Slot("booking")})})
    state = {"餐厅": {"食物": "印度的", "时间": "15:15"}}
    dialogues = [
        Dialogue("a", [Turn("下午3:15吃印度菜", "好", "[餐厅_食物]", state)]),
        Dialogue("b", [Turn("9:30吃英国菜", state={"餐厅": {"食物": "英国的", "时间": "09:30"}})]),
    ]
    augmenter = Augmenter(Database(schema, {}), dialogues)
    turns = [augmenter.swap_values(dialogues[0], 1.0, Random(seed)).turns[0] for seed in range(20)]
    assert {(turn.user, *turn.state["餐厅"].values()) for turn in turns} == {
        ("下午3:15吃印度菜", "印度的", "15:15"),
        ("下午3:15吃英国菜", "英国的", "15:15"),
    }


def test_a_wrong_previous_state_can_be_mended_from_the_turn(demo):
    dialogues = demo.split("train")
    augmenter, spoilt = Augmenter(demo.database, dialogues), 0
    for dialogue in dialogues:
        wrong = augmenter.mistake_states(dialogue, 1.0, Random(0))
        for index, (given, true) in enumerate(zip(wrong, earlier_states(dialogue), strict=True)):
            for *_, value in changes(given, true):
                spoilt += 1
                assert value in dialogue.turns[index - 1].system + dialogue.turns[index].user
    assert spoilt > 50

import copy
from dataclasses import replace

import pytest

from tod.corpus import Goal, write_corpus
from tod.errors import UserError
from tod.metrics import Evaluator
from tod.metrics.predictions import parse_predictions
from tod.metrics.state import joint_goal_accuracy


@pytest.fixture(scope="module")
def evaluator(cafe):
    return Evaluator(cafe)


def test_gold_output_scores_full_marks_and_is_left_unchanged(evaluator, perfect):
    before = copy.deepcopy(perfect)
    result = evaluator.score(perfect)
    assert result.scores == pytest.approx(dict.fromkeys(result.scores, 100) | {"combined": 200})
    assert result.scores == evaluator.gold().scores
    assert result.ceiling == {"inform": 100, "success": 100}
    assert perfect == before


@pytest.mark.parametrize(
    ("slots", "is_correct", "f1"),
    [
        ({"人数": " ２", "价格": "实惠", "区域": "不在意", "名称": ""}, True, 100),
        ({"价格": "便宜", "人数": "2"}, False, 3000 / 31),
        ({"价格": "便宜", "区域": "不在意"}, False, 3000 / 31),
        ({"价格": "便", "区域": "不在意", "人数": "2"}, False, 3000 / 32),
        ({"价格": "便宜", "区域": "不在意", "人数": "2", "星级": "4"}, False, 3200 / 33),
    ],
    ids=["normalised", "dontcare counts", "booking counts", "no substrings", "undeclared slot"],
)
def test_jga_is_exact_match(evaluator, perfect, slots, is_correct, f1):
    perfect["D0"][2]["state"] = {"餐厅": slots}
    result = evaluator.score(perfect)
    assert result["jga"] == pytest.approx(100 if is_correct else 1100 / 12)
    assert result["slot_f1"] == pytest.approx(f1) == result.per_domain["餐厅"]["slot_f1"]
    assert result.per_domain["餐厅"]["jga"] == (100 if is_correct else 87.5)
    assert result.unknown_slots == ({"餐厅 星级": 1} if "星级" in slots else {})
    parsed, _ = parse_predictions(perfect, "")
    jga = joint_goal_accuracy(evaluator.corpus.schema, evaluator.dialogues, parsed)
    assert jga == pytest.approx(result["jga"])


def test_unparseable_output_is_wrong_even_where_the_gold_state_is_empty(evaluator, perfect):
    perfect["D0"][0] = {"unparseable": True}
    result = evaluator.score(perfect)
    assert (result["jga"], result.n_unparseable) == (pytest.approx(1100 / 12), 1)


@pytest.mark.parametrize(
    ("turn", "change", "outcome", "reason"),
    [
        (1, {"response": "电话是[餐厅_电话]"}, [0, 0], "never said [餐厅_名称]"),
        (1, {"state": {"餐厅": {"区域": "东"}}}, [0, 0], "1 of the 2 that the state at turn 2 selects"),
        (1, {"state": {"餐厅": {"区域": "西"}}}, [0, 0], "turn 2 selects no row"),
        (1, {"state": {}}, [0, 0], "said [餐厅_名称] only while this domain was not active"),
        (2, {"response": "[餐厅_名称][餐厅_编号]", "state": {"餐厅": {"价格": "贵"}}}, [0, 0], "酒楼"),
        (2, {"response": "[餐厅_名称][餐厅_编号]", "state": {"餐厅": {}}}, [1, 1], ""),
        (1, {"response": "[餐厅_名称]"}, [1, 0], "never said [餐厅_电话]"),
    ],
    ids=["no offer", "too wide", "no row", "no state", "replaced", "earlier offer stands", "request"],
)
def test_inform_and_success_give_their_reason(evaluator, perfect, turn, change, outcome, reason):
    perfect["D0"][turn] |= change
    result = evaluator.score(perfect)
    assert result.to_json()["dialogues"] == {"D0": outcome, "D1": [1, 1], "D2": [1, 1], "D3": [1, 1]}
    assert [result["inform"], result["success"]] == [75 + 25 * passed for passed in outcome]
    assert reason in str(result.dialogues[0].outcome)


def test_a_response_is_heard_only_in_the_active_domain(evaluator, perfect):
    for turns in perfect.values():
        for turn in turns:
            turn["active_domains"] = ["餐厅"]
    perfect["D0"][2]["active_domains"] = []
    result = evaluator.score(perfect)
    assert (result["inform"], result["success"], result.settings["domains"]) == (100, 75, "given")


def test_a_reference_counts_only_once_the_booking_is_made(evaluator, perfect):
    perfect["D0"][1]["response"] += "[餐厅_编号]"
    perfect["D0"][2]["response"] = "再见"
    outcome = evaluator.score(perfect).dialogues[0].outcome
    assert outcome.unanswered == {"餐厅": "said [餐厅_编号] only while nothing was booked"}


def test_a_constant_response_shows_in_precision_and_diversity(evaluator, perfect):
    for turns in perfect.values():
        for turn in turns:
            turn["response"] = "[餐厅_名称][餐厅_电话][餐厅_编号][餐厅_传真]"
    result = evaluator.score(perfect)
    assert (result["success"], result["placeholder_precision"], result["placeholder_recall"]) == (
        100,
        25,
        100,
    )
    assert result.diversity == {"distinct_responses": 100 / 12, "distinct_trigrams": 2, "mean_length": 4}
    assert result.unknown_placeholders == {"[餐厅_传真]": 12}


@pytest.mark.parametrize(
    ("spoil", "message", "is_partial"),
    [
        (lambda p: p.pop("D1"), "1 of 4 dialogues are missing: D1", True),
        (lambda p: p["D1"].pop(), r"D1 \(2 of 3\)", True),
        (lambda p: p["D1"].append({"state": {}}), r"too many turns in D1 \(4 for 3\)", False),
        (lambda p: p["D2"][1].pop("state"), 'no "state" in D2 turn 2', False),
        (lambda p: p["D2"][1].pop("response"), 'no "response" in D2 turn 2', False),
        (lambda p: p.update(other=[]), "no dialogue other", False),
        (lambda p: p.update({"d1.json": p["D1"]}), "D1 is there twice", False),
        (lambda p: [t.update(active_domains=["cafe"]) for d in p.values() for t in d], "'cafe'", False),
    ],
)
def test_gaps_are_refused(evaluator, perfect, spoil, message, is_partial):
    spoil(perfect)
    with pytest.raises(UserError, match=message):
        evaluator.score(perfect, partial=not is_partial)
    if is_partial:
        result = evaluator.score(perfect, partial=True)
        assert f"turns:partial={result.n_turns}/12" in result.signature


def test_oracle_states_replace_every_state_and_give_no_jga(evaluator, perfect):
    perfect["D0"][1]["state"] = {}
    del perfect["D1"][1]["state"]
    result = evaluator.score(perfect, oracle_states=True, oracle_acts=True)
    assert (result["jga"], result["inform"]) == (None, 100)
    assert "|oracles:states+acts|" in result.signature


def test_a_tracker_without_responses_gets_state_scores_only(evaluator, perfect):
    result = evaluator.score(
        {name: [{"state": t["state"]} for t in turns] for name, turns in perfect.items()}
    )
    assert result.scores == {"jga": 100, "slot_f1": 100}
    assert result.unavailable["inform"] == "the predictions have no responses"


@pytest.mark.parametrize(
    ("lacking", "reason"),
    [("goals", "no goals"), ("tables", "no table for 餐厅"), ("key", '"key"'), ("responses", "no responses")],
)
def test_a_score_that_cannot_be_computed_is_null_with_its_reason(cafe_parts, tmp_path, lacking, reason):
    schema, dialogues, tables = copy.deepcopy(cafe_parts)
    if lacking == "key":
        schema.domains["餐厅"].key = ""
    for dialogue in dialogues:
        dialogue.goal = {} if lacking == "goals" else dialogue.goal
        for turn in dialogue.turns if lacking == "responses" else ():
            turn.response = ""
    corpus = write_corpus(tmp_path / "c", schema, {"test": dialogues}, {} if lacking == "tables" else tables)
    result = Evaluator(corpus).gold().to_json()
    assert [result[key] for key in ("jga", "inform", "success", "combined")] == [100, None, None, None]
    assert (result["bleu"] is None) == (lacking == "responses")
    assert reason in result["unavailable"]["inform"]


def test_a_dialogue_without_a_goal_is_no_free_success(cafe_parts, tmp_path):
    schema, dialogues, tables = cafe_parts
    goals = [{}, {"餐厅": Goal({"价格": "贵"})}, {"餐厅": Goal({"名称": "酒楼"})}]
    dialogues = [replace(dialogue, goal=goal) for dialogue, goal in zip(dialogues, goals, strict=False)]
    result = Evaluator(write_corpus(tmp_path / "c", schema, {"test": dialogues}, tables)).gold()
    assert result["inform"] == 50
    assert "the 2 dialogues that have a goal" in result.notes[0]

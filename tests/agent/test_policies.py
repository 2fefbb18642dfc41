import pytest

from tod.agent.policies import choose_policies
from tod.errors import UserError


class InOrder:
    def next_slot(self, known, declined=()):
        return next((slot for slot in ("area", "price") if slot not in {*known, *declined}), None)


def test_the_policy_picks_each_question_once_and_then_an_offer(script_with):
    say = script_with(policies={"hotel": InOrder()})
    assert say("a hotel, please", "Try [hotel_name].", "What price?", "Which area?").text == "Which area?"
    assert say("no idea", "Goodbye.").text == "Could you tell me the price you would like?"
    assert say("cheap", "Which area?", "Try [hotel_name].", hotel_price="cheap").text == "Try Alder Lodge."
    assert say("its phone?", "It is [hotel_phone].").text == "It is 01111."


def test_the_policy_asks_nothing_once_an_entity_is_named_or_nothing_matches(script_with):
    assert (
        script_with(policies={"hotel": InOrder()})("Birch House?", "Call [hotel_phone].").text
        == "Call 02222."
    )
    assert "no hotel matches" in script_with(policies={"hotel": InOrder()})("west", hotel_area="west").text


def test_a_name_applies_to_every_table(database):
    assert set(choose_policies(database, "entropy", 1)) == {"hotel", "museum", "train"}


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("entrpy", "did you mean 'entropy'"),
        ({"hotl": "entropy"}, "no domain"),
        ({"taxi": "entropy"}, "needs a table"),
    ],
)
def test_a_bad_choice_is_named(database, choice, message):
    with pytest.raises(UserError, match=message):
        choose_policies(database, choice, 1)

"""Whatever the model writes, the user is told only what the tables hold."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tod.corpus import Act
from tod.corpus.text import PLACEHOLDER
from tod.errors import UserError


def test_its_phone_is_that_of_the_entity_offered(say):
    assert say("a hotel in the north", "Try [hotel_name].", hotel_area="north").text == "Try Alder Lodge."
    assert say("another one?", "Try [hotel_name].").text == "Try Birch House."
    reply = say("what is its phone?", "It is [hotel_phone].")
    assert (reply.text, reply.entity["name"], reply.matches) == ("It is 02222.", "Birch House", 2)


def test_the_entity_stays_while_it_matches_and_is_named_when_it_changes(say):
    say("a cheap hotel", "Try [hotel_name].", hotel_price="cheap")
    assert say("in the north", "Call [hotel_phone].", hotel_area="north").text == "Call 01111."
    assert (
        say("an expensive one", "Call [hotel_phone].", hotel_price="expensive").text
        == "Birch House: Call 02222."
    )


def test_its_phone_survives_a_tracking_error_and_a_placeholder_of_another_domain(say):
    say("a museum in the north", "Try [museum_name].", museum_area="north")
    say("a hotel in the north", "Try [hotel_name].", hotel_area="north")
    reply = say("what is its phone?", "It is [museum_phone].", hotel_price="expensive")
    assert reply.text == "Alder Lodge: the phone is 01111."
    assert reply.fallback and reply.rejected == [("It is [museum_phone].", "wrong domain")]


def test_several_names_are_several_entities_each_with_its_own_facts(say):
    offer = "[hotel_name] is [hotel_price], [hotel_name] is [hotel_price]."
    reply = say("a hotel in the north", offer, hotel_area="north")
    assert (reply.text, reply.entity) == ("Alder Lodge is cheap, Birch House is expensive.", None)
    assert say("the second one, please", "Call [hotel_phone].").text == "Call 02222."
    assert say("and Alder Lodge?", "Call [hotel_phone].").text == "Call 01111."


@pytest.mark.parametrize(
    ("response", "told"),
    [
        ("There are [hotel_choice] in the [hotel_area].", "There are 2 in the north."),
        ("I have [hotel_choice], [hotel_price] and [hotel_price].", "I have 2, cheap and expensive."),
        (
            "[hotel_name] and [hotel_name] are in the [hotel_area].",
            "Alder Lodge and Birch House are in the north.",
        ),
        (
            "[hotel_name] is good. Shall I book [hotel_name]?",
            "Alder Lodge is good. Shall I book Alder Lodge?",
        ),
        ("[hotel_name] has parking and is cheap.", "Alder Lodge has parking and is cheap."),
        ("[hotel_name] is on [hotel_phone], [hotel_phone].", "Alder Lodge is on 01111."),
        ("There are two. Do you need parking?", "There are two. Do you need parking?"),
    ],
)
def test_true_responses_are_shown(say, response, told):
    assert say("a hotel in the north", response, hotel_area="north").text == told


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ("There are [hotel_choice] [hotel_price] ones.", "not true of all"),
        ("[hotel_name] and [hotel_name] are [hotel_price].", "not true of all"),
        ("[hotel_name], [hotel_name] or [hotel_name]?", "too few matches"),
        ("I have [hotel_choice] cheap and [hotel_choice] others.", "several counts"),
        ("There are [hotel_choice] with parking.", "wrong amenity"),
        ("[hotel_name] has no parking.", "wrong amenity"),
        ("[hotel_name] is expensive.", "invented value"),
        ("How about Cedar Court?", "invented value"),
        ("[hotel_name] has 40 rooms.", "invented number"),
        ("There are five.", "invented number"),
        ("[hotel_name] is the cheapest.", "unverifiable"),
        ("Sorry, there are no hotels there.", "there are matches"),
        ("Call [hotel_phone] or call [hotel_phone].", "repeats itself"),
        ("For [hotel_people] people?", "no value"),
        ("Try [museum_name].", "wrong domain"),
        ("Try [hotel_colour].", "malformed"),
        ("Try <|action|> this.", "malformed"),
        ("", "malformed"),
        ("I have booked it.", "not booked"),
        ("Your reference is [hotel_reference].", "not booked"),
        ("Sorry, the booking was unsuccessful.", "not refused"),
    ],
)
def test_an_untrue_response_gives_way_to_the_next(say, response, reason):
    reply = say("a hotel in the north", response, "Any price?", hotel_area="north")
    assert (reply.text, reply.fallback, reply.rejected) == ("Any price?", False, [(response, reason)])


@pytest.mark.parametrize(
    "response",
    [
        "Try [hotel_name].",
        "We have plenty!",
        "I found [hotel_choice].",
        "There are no [hotel_price] hotels.",  # there are, in another area
        "None there, but I have one that is [hotel_price]. It is in the [hotel_area].",
    ],
)
def test_nothing_is_offered_when_nothing_matches(say, response):
    reply = say("expensive, in the south", response, hotel_area="south", hotel_price="expensive")
    assert reply.text.startswith("Sorry, no hotel matches (area: south, price: expensive).")


def test_a_true_denial_echoes_the_users_constraints(say):
    reply = say("in the west", "There are no hotels in the [hotel_area].", hotel_area="west")
    assert reply.text == "There are no hotels in the west."


def test_an_empty_cell_is_said_to_be_missing(say):
    say("in the south", "Try [hotel_name].", hotel_area="south")
    assert say("its phone?", "It is [hotel_phone].").text == "Cedar Court: I have no record of the phone."


def test_a_time_is_the_users_bound_for_all_and_the_rows_own_for_one(say):
    response = "[train_choice] leave after [train_leave]. [train_id] leaves at [train_leave]."
    assert (
        say("after 09:00", response, train_leave="09:00").text == "2 leave after 09:00. TR2 leaves at 09:30."
    )


def test_the_fallback_asks_what_the_model_meant_to_ask(say):
    acts = [Act("hotel", "request", "price")]
    reply = say("in the north", "I have 9. What price?", acts=acts, hotel_area="north")
    assert reply.text == "Could you tell me the price you would like?"


def test_a_model_without_responses_gets_through_on_fixed_sentences(say):
    assert say("a hotel in the north", hotel_area="north").text.startswith("I found Alder Lodge (")
    assert say("phone?").text == "Alder Lodge: the phone is 01111."
    assert say("book it").text == "To book it I need the day, people."
    assert "DEMO-" in say("monday, for two", hotel_day="monday", hotel_people="2").text
    assert say("thanks, bye").text == "You are welcome. Goodbye!"


def test_a_placeholder_in_the_users_words_is_neither_filled_nor_echoed(say):
    reply = say("in [hotel_phone]", "No hotels in the [hotel_area].", hotel_area="[hotel_phone]")
    assert "0" not in reply.text and not PLACEHOLDER.search(reply.text)


def test_phrases_replace_sentences_and_add_words(database, script_with):
    database.schema.phrases = {"unclear": "Wie bitte?", "words:parking": "garage", "cue:booked": "gebucht"}
    say = script_with()
    assert say("hallo").text == "Wie bitte?"
    reply = say("south", "[hotel_name] has a garage.", "Ist gebucht.", hotel_area="south")
    assert [reason for _, reason in reply.rejected] == ["wrong amenity", "not booked"]


@pytest.mark.parametrize("phrases", [{"unclaer": "?"}, {"offer": "{name.__class__}"}, {"offer": "{name"}])
def test_a_bad_phrase_is_refused_at_the_start(database, script_with, phrases):
    database.schema.phrases = phrases
    with pytest.raises(UserError, match=r"schema\.json, phrases"):
        script_with()


_WORDS = ["book", "its", "phone", "another", "yes", "no", "booked", "parking", "Birch House", ",", ".", "?"]
_CHANGES = {
    "hotel_area": ["north", "south", "west", "dontcare", ""],
    "hotel_day": ["monday"],
    "hotel_people": ["2"],
    "museum_area": ["north", "west"],
    "train_leave": ["09:00", "23:00"],
    "taxi_to": ["monday"],
    "taxi_leave": ["2"],
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.data())
def test_no_run_of_turns_shows_a_placeholder_a_strangers_phone_or_an_unmade_booking(
    database, script_with, data
):
    say, words = script_with(), st.sampled_from(_WORDS)
    responses = st.lists(words | st.sampled_from(list(database.schema.placeholders)), max_size=5).map(
        " ".join
    )
    changes = st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in _CHANGES.items()})
    for _ in range(4):
        user = "monday 2 " + " ".join(data.draw(st.lists(words, max_size=3)))
        reply = say(user, *data.draw(st.lists(responses, max_size=2)), **data.draw(changes))
        assert reply.text and not PLACEHOLDER.search(reply.text)
        for phone, name in (("01111", "Alder Lodge"), ("02222", "Birch House")):
            is_understood = (
                name in " ".join(say.context.history)
                and reply.entity == database.query("hotel", {"name": name})[0]
            )
            assert phone not in reply.text or name in reply.text or is_understood
        issued = {value for booking in say.context.bookings for value in booking.receipts.values()}
        assert set(re.findall(r"DEMO-\w{6}", reply.text)) <= issued

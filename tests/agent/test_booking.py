import pytest

from tod import BookingRefused
from tod.agent.values import was_said
from tod.errors import UserError

CONFIRMS = "Booked! Your reference is [hotel_reference]."
DETAILS = {"hotel_day": "monday", "hotel_people": "2"}


class Desk:
    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def __call__(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def offered(script_with):
    """offered("R1") -> (say, the callback's requests), once Alder Lodge has been offered."""

    def start(*answers):
        desk = Desk(*answers)
        say = script_with(book=desk)
        say("a hotel in the north", "Try [hotel_name]. Shall I book it?", hotel_area="north")
        return say, desk.requests

    return start


def test_a_booking_is_made_once_and_its_reference_can_be_asked_for_again(offered):
    say, requests = offered("R1")
    reply = say("monday, for two", CONFIRMS, **DETAILS)
    assert (reply.text, reply.booking.status) == ("Booked! Your reference is R1.", "booked")
    again = say("please book it, and tell me the reference", CONFIRMS)
    assert (again.text, again.booking) == (reply.text, None)
    [request] = requests
    assert (request.entity["name"], request.details) == ("Alder Lodge", {"day": "monday", "people": "2"})


@pytest.mark.parametrize("response", ["They are fully booked.", "Sorry, try another day.", "It is booked."])
def test_a_booking_is_always_told_with_its_reference(offered, response):
    say, _ = offered("R1")
    text = say("monday, for two", response, **DETAILS).text
    assert text == "Booked: Alder Lodge (day: monday, people: 2, reference: R1)."


@pytest.mark.parametrize(("answer", "reason"), [(None, ""), (False, ""), (BookingRefused("Full."), " Full.")])
def test_a_refusal_is_told_and_may_be_tried_again(offered, answer, reason):
    say, requests = offered(answer, "R2")
    reply = say("monday, for two", CONFIRMS, "I have booked it.", **DETAILS)
    assert reply.text == f"Sorry, Alder Lodge could not be booked.{reason}"
    assert say("hmm", "I have booked it.").text == reply.text and len(requests) == 1
    assert "R2" in say("try tuesday", CONFIRMS, hotel_day="tuesday").text


@pytest.mark.parametrize("answer", [TimeoutError("secret"), {"ok": False}, {"reference": None}, ["R1"]])
def test_after_a_failure_nothing_is_confirmed_and_nothing_is_tried_again(offered, answer):
    say, requests = offered(answer)
    for reply in (
        say("monday, for two", CONFIRMS, **DETAILS),
        say("book it again", CONFIRMS, "It is booked."),
    ):
        assert "cannot confirm" in reply.text and "secret" not in reply.text
    assert len(requests) == 1


def test_a_change_comes_with_the_earlier_booking(offered):
    say, requests = offered("R1", "R2")
    say("monday, for two", CONFIRMS, **DETAILS)
    assert "R2" in say("make that 3 people", CONFIRMS, hotel_people="3").text
    assert requests[1].earlier.receipts == {"reference": "R1"} and requests[1].key != requests[0].key


def test_a_new_search_does_not_book_with_the_old_details(offered):
    say, requests = offered("R1")
    say("monday, for two", CONFIRMS, **DETAILS)
    reply = say("ok, and what about the south?", CONFIRMS, hotel_area="south")
    assert reply.text.startswith("I found Cedar Court") and len(requests) == 1
    assert "Alder Lodge" in say("what was my reference?", "It is [hotel_reference].").text


@pytest.mark.parametrize("user", ["monday, for two, but don't book yet", "周一两个人 monday，先别订"])
def test_nothing_is_booked_against_the_users_word(offered, user):
    say, requests = offered()
    assert say(user, CONFIRMS, **DETAILS).text == "Nothing has been booked for Alder Lodge."
    say("book a taxi to the hotel", "Booked!", taxi_to="hotel")
    assert requests == []


def test_a_detail_that_nobody_said_is_read_back_first(offered):
    say, requests = offered("R1")
    reply = say("book it for monday", CONFIRMS, **DETAILS)
    assert reply.text == "Shall I book Alder Lodge (day: monday, people: 2)?" and not requests
    assert not say("Ok, but that is not right. Can you check?", CONFIRMS).booking
    assert "R1" in say("Yes, please.", "Anything else?", hotel_day="sunday").text
    assert requests[0].details == {"day": "monday", "people": "2"}


def test_one_of_many_matches_is_offered_before_it_is_booked(script_with):
    say = script_with()
    reply = say("book a hotel in the north, monday, for 2", CONFIRMS, hotel_area="north", **DETAILS)
    assert "I found Alder Lodge" in reply.text and "Shall I book" in reply.text and not reply.booking
    assert "DEMO-" in say("yes", CONFIRMS).text


def test_a_domain_without_a_table_is_booked_with_one_of_its_bounds(script_with):
    desk = Desk({"car": "red Fiat", "phone": "555"})
    say, response = script_with(book=desk), "A [taxi_car] will come, phone [taxi_phone]."
    assert say("a taxi to the pier", response, taxi_to="the pier").text == "To book it I need the leave."
    assert (
        say("to be there by 9:15", response, taxi_arrive="09:15").text == "A red Fiat will come, phone 555."
    )
    assert desk.requests[0].entity is None


def test_an_async_callback_is_refused(script_with):
    async def book(request): ...

    with pytest.raises(UserError, match="not async"):
        script_with(book=book)


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("2", "两个人", True),
        ("2", "12:00 or 2:30 or 10:2", False),
        ("12:000", "12:00", False),
        ("09:15", "９:15出发", True),
        ("星期三", "周三16:30", True),
        ("3", "周三", False),
        ("1", "someone", False),
    ],
)
def test_was_said(value, text, expected):
    assert was_said(value, [text]) is expected


def test_real_bookings_in_another_language_need_its_words(script_with, database):
    database.schema.language = "de"
    with pytest.raises(UserError, match=r"'de' need its words for cue:booking, cue:decline"):
        script_with(book=lambda _: "A1")
    words = {"booking": "buchen", "decline": "noch nicht", "just_yes": "ja", "booked": "gebucht"}
    words |= {"not_booked": "ausgebucht", "none": "kein", "not": "nicht"}
    database.schema.phrases = {f"cue:{cue}": word for cue, word in words.items()}
    say = script_with(book=lambda _: "A1")
    details = {"hotel_name": "Alder Lodge", "hotel_day": "Montag", "hotel_people": "2"}
    reply = say("Alder Lodge, Montag, 2, aber noch nicht buchen", "Ich habe es gebucht.", **details)
    assert (reply.booking, reply.rejected) == (None, [("Ich habe es gebucht.", "not booked")])

"""A small English world, and a way to hold a conversation in it with scripted states and hypotheses."""

from copy import deepcopy

import pytest

from tod.agent.responder import Responder
from tod.agent.situation import Context
from tod.corpus import Database, Domain, Schema, Slot
from tod.corpus.tracking import advance, apply_changes

_HOTELS = [
    ("Alder Lodge", "north", "cheap", "yes", "01111"),
    ("Birch House", "north", "expensive", "no", "02222"),
    ("Cedar Court", "south", "cheap", "no", None),
]


@pytest.fixture
def database():
    hotel = {
        "name": Slot(match="fuzzy"),
        "area": Slot(),
        "price": Slot(),
        "parking": Slot(values=["yes", "no"]),
        "phone": Slot("fact"),
        "day": Slot("booking"),
        "people": Slot("booking"),
        "choice": Slot("count"),
        "reference": Slot("receipt"),
    }
    train = {
        "id": Slot("fact"),
        "leave": Slot(match="at_least"),
        "fare": Slot("fact"),
        "choice": Slot("count"),
    }
    taxi = {
        "to": Slot("booking"),
        "leave": Slot("booking", "at_least"),
        "arrive": Slot("booking", "at_most"),
        "car": Slot("receipt"),
        "phone": Slot("receipt"),
    }
    domains = {
        "hotel": Domain(hotel, "name", "reference"),
        "museum": Domain({"name": Slot(), "area": Slot(), "phone": Slot("fact")}, "name"),
        "train": Domain(train, "id"),
        "taxi": Domain(taxi),
    }
    times = {"TR3": "11:00", "TR1": "08:00", "TR2": "09:30"}
    tables = {
        "hotel": [dict(zip(hotel, row, strict=False)) for row in _HOTELS],
        "museum": [{"name": "Glass Museum", "area": "north", "phone": "03333"}, {"name": "Toy Museum"}],
        "train": [{"id": name, "leave": leave, "fare": "9 pounds"} for name, leave in times.items()],
    }
    return Database(Schema(domains, language="en"), tables)


class Script:
    def __init__(self, responder):
        self.responder, self.context = responder, Context()

    def __call__(self, user, *responses, acts=(), **changes):
        """script("in the north", "Try [hotel_name].", hotel_area="north")"""
        previous = deepcopy(self.context.state)
        state = apply_changes(previous, [(*name.split("_"), value) for name, value in changes.items()])
        situation = self.responder.assess(self.context, user, advance(previous, state))
        return self.responder.answer(situation, [(list(acts), response, True) for response in responses])


@pytest.fixture
def script_with(database):
    return lambda database=database, **options: Script(Responder(database, **options))


@pytest.fixture
def say(script_with):
    return script_with()

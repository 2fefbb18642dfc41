import pytest

from tod.corpus import Dialogue, Domain, Schema, Slot, Turn, write_corpus
from tod.errors import UserError
from tod.metrics import Evaluator, compare
from tod.metrics.comparison import System

STATE = {"cafe": {"area": "east"}}


@pytest.fixture(scope="module")
def right_on(tmp_path_factory):
    """Scores a tracker that is right on the given ones of 400 dialogues, of two turns each."""
    dialogues = [Dialogue(str(n), [Turn("east", state=STATE)] * 2) for n in range(400)]
    schema = Schema({"cafe": Domain({"area": Slot()})})
    evaluator = Evaluator(write_corpus(tmp_path_factory.mktemp("c") / "c", schema, {"test": dialogues}))

    def score(right, covered=range(400)):
        return evaluator.score(
            {n: [{"state": STATE if n in right else {}}] * 2 for n in covered}, partial=True
        )

    return score


def test_the_interval_is_binomial_in_dialogues_not_turns(right_on):
    assert right_on(range(200)).intervals["jga"] == pytest.approx((50 - 4.9, 50 + 4.9), abs=0.4)


def test_pairing_finds_a_small_gain_that_overlapping_intervals_hide(right_on):
    found = compare(right_on(range(200)), right_on(range(212)))["jga"]
    assert found.difference == pytest.approx(3)
    assert 1 < found.low < 3 < found.high < 5.5
    assert found.p < 0.01


def test_p_is_the_exact_sign_tests(right_on):
    assert compare(right_on(range(200)), right_on(range(204)))["jga"].p == pytest.approx(2 / 2**4, abs=0.02)
    assert compare(right_on(range(200)), right_on(range(100, 312)))["jga"].p > 0.3
    assert compare(right_on(range(200)), right_on(range(200)))["jga"] == (0, 0, 0, 1)


def test_spread_over_seeds_can_make_the_same_gain_noise(right_on):
    def seeds(*counts):
        return [right_on(range(count)) for count in counts]

    assert System(seeds(180, 200, 220)).spread("jga") == pytest.approx((50, 5))
    steady = compare(seeds(199, 200, 201), seeds(219, 220, 221))["jga"]
    shaky = compare(seeds(180, 200, 220), seeds(200, 220, 240))["jga"]
    assert steady.difference == pytest.approx(5) == shaky.difference
    assert steady.p < 0.01 < 0.2 < shaky.p
    assert shaky.low < 0 < steady.low


def test_partial_results_are_compared_on_what_they_share_and_are_no_seeds(right_on):
    whole, easy = right_on(range(200)), right_on(range(200), covered=range(200))
    comparison = compare(whole, easy)
    assert (comparison.n_dialogues, comparison["jga"].difference) == (200, 0)
    with pytest.raises(UserError, match="more than the seed"):
        System([whole, easy])
    with pytest.raises(UserError, match="share no dialogue"):
        compare(easy, right_on((), covered=range(200, 400)))

import json
from pathlib import Path

import pytest

from tod import policy as policies
from tod.errors import UserError

SAVED = Path(__file__).parents[1] / "fixtures/v1/policy"


@pytest.mark.parametrize(
    ("kind", "known", "expected"),
    [("search", {}, "area"), ("dyna", {"film": "up"}, "city"), ("leads", {}, "contact")],
)
def test_version_1_still_opens_and_asks_the_same(kind, known, expected):
    policy = policies.load(SAVED / f"{kind}.json", kind)
    assert isinstance(policy, policies.Policy)
    assert policy.next_slot(known) == expected != policy.next_slot(known, {expected})


@pytest.mark.parametrize("kind", policies.KINDS)
def test_a_damaged_policy_is_refused_by_name(kind, tmp_path):
    record = json.loads((SAVED / f"{kind}.json").read_text("utf-8"))
    damaged = [{key: value for key, value in record.items() if key != lost} for lost in record]
    for content in (*damaged, record | {"format_version": 2}, record | {"q": [], "table": []}, []):
        (tmp_path / "p.json").write_text(json.dumps(content))
        with pytest.raises(UserError, match=r"p\.json"):
            policies.load(tmp_path / "p.json")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["search", "--table", "result.json"], "would overwrite the file of --table"),
        (["search", "--plot", "curves.txt"], "end the name in .png"),
        (["search", "--gamma", "nan"], "not between 0 and 1"),
        (["search", "--load", SAVED / "dyna.json"], "not a saved search policy"),
        (["search", "--load", SAVED / "search.json", "--knows", "area=2"], "a share from 0 to 1"),
        (["search", "--load", SAVED / "search.json", "--terminal", "aria+open"], "did you mean 'area'"),
        (["dyna", "--kb", "kb.json"], "go together"),
        (["dyna", "--seeds", 2, "--save", "p.json"], "take one policy"),
        (["dyna", "--load", SAVED / "dyna.json"], "not trained on the generated example"),
        (["leads", "--logs", "logs.csv"], "needs --flow"),
        (["leads", "--logs", "."], "expected .jsonl.gz files"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_written(command, tmp_path, argv, message):
    with pytest.raises(UserError, match=message):
        command(*argv)
    assert not list(tmp_path.iterdir())

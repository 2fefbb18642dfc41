import json
import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod import policy as policies
from tod.corpus import Database, Domain, Schema, Slot
from tod.errors import UserError
from tod.policy.search import planning
from tod.policy.search.catalogue import RULES, catalogue
from tod.policy.search.command import measure
from tod.policy.search.policy import SearchPolicy
from tod.policy.search.table import Column, Table, read

MUSIC = ["song", "singer", "album", "lyricist", "composer", "label"]
cells = st.lists(st.sampled_from("abcd"), max_size=3, unique=True)
tables = st.lists(st.fixed_dictionaries({"x": cells, "y": cells, "z": cells}), min_size=1, max_size=12)


def build(rows):
    return Table({name: Column.from_cells(row[name] for row in rows) for name in "xyz"}, len(rows))


def shops(count=120):
    return [{"phone": f"p{i}", "area": f"a{i % 15}", "open": "yes" if i % 2 else "no"} for i in range(count)]


@given(tables, st.dictionaries(st.sampled_from("xyz"), st.sampled_from("abcde")))
def test_matches_and_entropy_equal_a_plain_scan(rows, known):
    table = Table.from_json(json.loads(json.dumps(build(rows).to_json())))
    fitting = [i for i, row in enumerate(rows) if all(value in row[slot] for slot, value in known.items())]
    assert table.matches(known).tolist() == fitting
    left = [rows[i]["x"] for i in fitting]
    saved = [
        math.log2(len(left) / sum(v in other for other in left)) / len(cell) for cell in left for v in cell
    ]
    if left:
        assert table.columns["x"].entropy(np.array(fitting)) == pytest.approx(sum(saved) / len(left))


@given(tables, st.sampled_from(policies.TABLE_POLICIES), st.sets(st.sampled_from("yz")))
def test_a_known_or_declined_slot_is_never_asked(rows, name, declined):
    assert SearchPolicy(build(rows), name, limit=1).next_slot({"x": "a"}, declined) not in {"x", *declined}


def test_the_music_rules_give_the_papers_49_terminal_states():
    assert planning.terminal_by_rules(MUSIC, RULES).sum() == 49


@pytest.mark.parametrize("gamma", [0, 0.8, 1])
def test_value_iteration_solves_the_bellman_equation(gamma):
    terminal = planning.terminal_by_rules(MUSIC, RULES)

    @cache
    def worth(state):
        successors = [other for other in range(64) if other & state == state != other]
        return 100 if terminal[state] else -1 + gamma * np.mean([worth(other) for other in successors])

    np.testing.assert_allclose(
        planning.worths(terminal, gamma), [worth(state) for state in range(64)], atol=1e-5
    )


def test_a_table_says_which_states_are_terminal():
    table = Table.from_rows(shops(), ["open", "area"])
    assert planning.terminal_by_table(table, limit=10).tolist() == [False, False, True, True]


def test_each_policy_follows_its_own_rule():
    policy = SearchPolicy(Table.from_rows(shops(), ["open", "area", "phone"]), rules=["area"])
    asked = {name: policy.but(name=name).next_slot({}) for name in ("priority", "entropy", "fusion")}
    assert asked == {"priority": "open", "entropy": "phone", "fusion": "area"}
    assert {policy.but(name="random", seed=seed).next_slot({}) for seed in range(20)} == {
        "open",
        "area",
        "phone",
    }
    assert policy.next_slot({"area": "A3"}) is None
    assert policy.offer({"area": "A3", "open": "yes"}) == [3, 33, 63, 93]


def test_entropy_and_fusion_beat_chance_on_the_catalogue():
    scores = measure(SearchPolicy(catalogue(20_000), "fusion", rules=RULES), 300, {}, 0).record["policies"]
    assert max(scores[name]["mean_turns"] for name in ("entropy", "fusion")) < scores["random"]["mean_turns"]
    assert scores["fusion"]["success_rate"] == 1


def test_learning_what_users_know_saves_turns_but_is_not_saved_from_a_simulation(command, tmp_path):
    (tmp_path / "shops.json").write_text(json.dumps(shops()))
    result = command(
        "search", "--table", "shops.json", "--knows", "phone=0.05", "--targets", 200, "--save", "p.json"
    )
    for name in ("entropy", "fusion"):
        assert result["learning"]["policies"][f"{name}, learned"]["turns_saved_interval"][0] > 0.5
    assert policies.load("p.json").answer_rate("phone") == 1


def test_a_person_searches_and_the_policy_remembers_what_they_did_not_know(command, tmp_path):
    (tmp_path / "shops.json").write_text(json.dumps(shops()))
    said = command("search", "--table", "shops.json", "--save", "p.json", typed=["", "a77", "A7"])
    assert "did you mean 'a7'" in said and "Here are 8 of 8" in said and "p22 · a7" in said
    assert policies.load("p.json").next_slot({}) == "area"


def test_a_corpus_table_keeps_its_aliases_and_ranges_when_saved(tmp_path):
    slots = {
        "name": Slot(),
        "food": Slot(aliases={"川味": "川菜"}),
        "price": Slot(match="at_most"),
        "day": Slot("booking"),
    }
    rows = [{"name": f"店{i}", "food": ["川菜", "粤菜"][i % 2], "price": i // 2} for i in range(40)]
    database = Database(Schema({"餐厅": Domain(slots, key="name")}), {"餐厅": rows})
    policies.for_table(database, "餐厅", "entropy").save(tmp_path / "p.json")
    policy = policies.load(tmp_path / "p.json")
    assert policy.next_slot({"food": "川味", "day": "周一"}) == "price"
    assert policy.next_slot({"price": "15"}) == "food"
    assert policy.next_slot({"food": "川味", "price": "5"}) is None
    assert policy.next_slot({"price": "dontcare"}) == "food"


def test_a_spreadsheet_has_several_values_and_gaps(tmp_path):
    (tmp_path / "t.csv").write_text("Name;Singer Name;Year\nA;Li | Wang;2003.0\nB;;\nC;li;1999.0\n")
    assert read(tmp_path / "t.csv").matches({"Year": "2003"}).tolist() == [0]
    table = read(tmp_path / "t.csv", ["singer_name"])
    assert [table.describe(row) for row in table.matches({"singer_name": "LI"})] == ["A · li|wang", "C · li"]
    with pytest.raises(UserError, match=r"t\.csv: no column 'Nome'.*'Name'"):
        read(tmp_path / "t.csv", ["Nome"])


def test_entropy_needs_fewer_turns_than_both_baselines_on_real_trains(command, real_data):
    table = real_data / "multiwoz-en-2000/multiwoz/db/train_db.json"
    turns = {
        name: s["mean_turns"]
        for name, s in command("search", "--table", table, "--targets", 200)["policies"].items()
    }
    assert turns["entropy"] <= turns["priority"] and turns["entropy"] < turns["random"] - 0.3

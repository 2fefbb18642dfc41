import json
import random
from dataclasses import replace

import numpy as np
import pytest

from tod import policy as policies
from tod.errors import UserError
from tod.policy.dyna.command import split
from tod.policy.dyna.dialogues import play
from tod.policy.dyna.person import Person
from tod.policy.dyna.task import (
    BOOKING,
    DONTCARE,
    TICKET,
    Goal,
    Move,
    Task,
    generated_task,
    read_goals,
    read_task,
)
from tod.policy.dyna.tracker import Reply
from tod.policy.dyna.training import PRESETS, Trainer, evaluate, random_agent, rule_agent, train
from tod.policy.dyna.user import Simulator

ROWS = [
    {"moviename": "up", "city": "seattle", "theater": "amc 11"},
    {"moviename": "up", "city": "boston", "theater": "regal"},
    {"moviename": "heat", "city": "boston"},
]
GOAL = Goal({"city": "seattle", "moviename": "up", "numberofpeople": "2"}, ("theater",))
ASKS = [Move("request", "city"), Move("request", "numberofpeople")]
BOOK, THANKS = Move("inform", BOOKING), Move("thanks")
QUICK = replace(PRESETS["default"], k=4, steps=2, rounds=1, warm_dialogues=10, warm_updates=1)


def scripted(task, script):
    return lambda states, legal, trackers: [
        task.moves.index[script[min(t.turns // 2, len(script) - 1)]] for t in trackers
    ]


@pytest.fixture(scope="module")
def task():
    return generated_task()


@pytest.mark.parametrize(
    ("goal", "script", "success", "reward"),
    [
        (GOAL, [*ASKS, Move("inform", "theater"), BOOK, THANKS], 1, 80 - 5),
        (GOAL, [*ASKS, BOOK, THANKS], 0, -40 - 4),  # the user's question is left open
        (GOAL, [*ASKS, Move("inform", "theater"), THANKS], 0, -40 - 4),  # nothing is booked
        (GOAL, [Move("deny")], 0, -40 - 20),  # 40 turns run out
        (
            GOAL._replace(constraints=GOAL.constraints | {"moviename": "heat"}),
            [*ASKS, Move("inform", "theater"), BOOK, THANKS],
            0,
            -45,
        ),
    ],
)
def test_success_needs_a_booking_that_fits_and_every_question_answered(goal, script, success, reward):
    task = Task(ROWS, [goal])
    scores = play(task, [goal] * 8, scripted(task, script), Simulator(task, random.Random(0)), False).scores
    assert (scores["success_rate"], scores["mean_reward"]) == (success, pytest.approx(reward, abs=1e-3))


def test_planning_learns_from_few_real_dialogues_and_carries_to_unseen_goals(task):
    goals, unseen = split(task.goals, 0.3, 0)
    assert not set(map(repr, goals)) & set(map(repr, unseen))
    trainer = Trainer(task, goals, PRESETS["default"], 0)
    trainer.warm_start()
    for _ in range(20):
        trainer.epoch()
    rule, learned = (
        evaluate(task, unseen, agent, agent is trainer.policy, 0, 120)
        for agent in (rule_agent(task), trainer.policy)
    )
    assert rule["success_rate"] < 0.5 and learned["success_rate"] > 0.75
    known = {}
    while slot := trainer.policy.next_slot(known, {"城市"}):
        known[slot] = "x"
    assert next(iter(known)) == "电影" and set(task.common) - set(known) == {"城市"}


@pytest.mark.parametrize(
    ("variant", "real", "plans", "pretrains", "updates"),
    [
        ("dqn", 2, False, False, False),
        ("dqn-k", 8, False, False, False),
        ("ddq", 2, True, True, True),
        ("ddq-random", 2, True, False, True),
        ("ddq-frozen", 2, True, True, False),
    ],
)
def test_the_variants_differ_as_the_paper_says(task, variant, real, plans, pretrains, updates):
    trainer = Trainer(task, task.goals, replace(QUICK, variant=variant, adaptive=False), 0)
    trainer.warm_start()
    warm = trainer.world.optimizer.steps
    trainer.epoch()
    trainer.epoch()
    seen = (trainer.real_dialogues, len(trainer.imagined) > 0, warm > 0, trainer.world.optimizer.steps > warm)
    assert seen == (real, plans, pretrains, updates)


def test_planning_shrinks_as_the_world_model_errs(task):
    trainer, planned = Trainer(task, task.goals, PRESETS["default"], 0), []
    for trainer.world_error in (0, 0.25, 0.6):
        planned.append(trainer.planned)
    assert planned == [59, 30, 0]


def test_a_seed_repeats_and_a_saved_policy_acts_alike(task, tmp_path):
    first, again, other = (Trainer(task, task.goals, QUICK, seed) for seed in (1, 1, 2))
    for trainer in (first, again, other):
        trainer.warm_start()
        trainer.epoch()
    first.policy.save(tmp_path / "p.json")
    loaded = policies.load(tmp_path / "p.json")
    assert np.array_equal(loaded.q.online.weights, again.policy.q.online.weights)
    assert not np.array_equal(loaded.q.online.weights, other.policy.q.online.weights)
    assert (
        train(Trainer(task, task.goals, QUICK, 1, loaded), 0)["mean_reward"]
        == evaluate(task, task.goals, first.policy, True, 1)["mean_reward"]
    )


@pytest.mark.parametrize(
    ("text", "move", "reply"),
    [
        (
            "3 tickets for Heat in Boston, where?",
            Move("greeting"),
            Reply("request", {"moviename": "heat", "city": "boston", "numberofpeople": "3"}, "theater"),
        ),
        ("Update: Denver", ASKS[0], Reply("inform", {"city": "update: denver"})),
        ("I don't care", ASKS[0], Reply("inform", {"city": DONTCARE})),
        ("I don't know", Move("request", "theater"), Reply("request", {}, "theater")),
        ("no, seattle", BOOK, Reply("deny", {"city": "seattle"})),
        ("book it", Move("confirm_answer"), Reply("request", {}, TICKET)),
        ("对，谢谢", BOOK, Reply("thanks", {})),
    ],
)
def test_a_persons_words_become_acts(text, move, reply):
    person = Person(Task(ROWS, [GOAL]))
    person.goal = GOAL
    assert person.understand(text, move) == reply


def test_the_policy_learns_from_a_persons_verdict(command, task):
    trainer = Trainer(task, task.goals, QUICK, 0)
    trainer.policy.q.online.layers(trainer.policy.q.online.weights)[-1][1][task.moves.index[THANKS]] = 1
    trainer.policy.save("start.json")
    worth = {}
    for verdict in ("是", "否"):
        said = command(
            "dyna",
            "--load",
            "start.json",
            "--k",
            1,
            "--save",
            "after.json",
            typed=["订远山的票", "啊", verdict],
        )
        assert (
            said.count("您的目标都达成了吗") == 2 and f"reward was {79 if verdict == '是' else -41}" in said
        )
        q = policies.load("after.json").q
        worth[verdict] = q.values(np.zeros((1, q.online.blocks[0][0]), np.float32))[
            0, task.moves.index[THANKS]
        ]
    assert worth["是"] > worth["否"]


def test_the_command_reports_each_variant_over_seeds(command, monkeypatch):
    monkeypatch.setitem(PRESETS, "default", QUICK)
    result = command("dyna", "--epochs", 1, "--seeds", 2, "--held_out", 0.2, "--plot", "curves.svg")
    runs = result["variants"]["ddq"]["runs"]
    for key in ("success_rate", "mean_reward", "mean_turns"):
        assert result[key] == pytest.approx((runs[0][key] + runs[1][key]) / 2)
    assert result["held_out"]["reachable"] == 1 and result["baselines"]["random"]["success_rate"] < 0.1


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ({}, "expected a list of goals"),
        ([{"inform_slot": {}}], "goal 1: unknown field 'inform_slot'; did you mean"),
        ([{"inform_slots": {"city": ""}}], "goal 1: inform_slots is empty"),
        ([{"inform_slots": {"city": "paris"}}], "no goal matches a row"),
        ([{"inform_slots": {"city": "boston"}, "request_slots": ["theatre"]}], "did you mean 'theater'"),
    ],
)
def test_bad_goals_are_named(tmp_path, goals, message):
    for name, content in (("kb", ROWS), ("goals", goals)):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match=message):
        read_task(tmp_path / "kb.json", tmp_path / "goals.json")


def test_the_movie_task_is_no_easier_than_the_papers(real_data):
    task = read_task(real_data / "movie/kb.json", real_data / "movie/goals.json")
    assert len(read_goals(real_data / "movie/goals.json")) == 128
    assert 0.35 < evaluate(task, task.goals, rule_agent(task), False, 0, 500)["success_rate"] < 0.45
    assert evaluate(task, task.goals, random_agent(0), True, 0, 500)["success_rate"] < 0.05

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tod import policy as policies
from tod.errors import UserError
from tod.policy.leads.assistant import Assistant
from tod.policy.leads.conversation import MAX_ASKS, Chat, Conversation
from tod.policy.leads.customer import HumanAgents, score, simulate
from tod.policy.leads.diagnostics import Judge, estimate
from tod.policy.leads.encoder import Encoder
from tod.policy.leads.flow import EXAMPLE, Message, read_flow
from tod.policy.leads.logs import read_logs, write_logs
from tod.policy.leads.policy import FlowPolicy, LeadPolicy
from tod.policy.leads.rewards import rewards
from tod.policy.leads.star import read_star
from tod.policy.leads.training import Settings, Trainer
from tod.policy.qlearning import QLearner

FLOW = read_flow(EXAMPLE)
SLOTS = list(FLOW.slots)
REFUSALS = [
    "不方便留电话",
    "別打電話給我",
    "I'd rather not give my number",
    "no calls please",
    "手机号就算了",
]
tastes = st.lists(st.floats(-1, 1), min_size=7, max_size=7)
texts = st.sampled_from(["保洁", "不知道", "好的", "多少钱", "电话 000-0000-0001", *REFUSALS]) | st.text(
    max_size=6
)


def valuing(values, flow=FLOW, habits=(1,) * 7):
    """A policy whose Q values are these in every state."""
    blocks = [(3 * Encoder().width, 1), (sum(Conversation.widths(flow)), 1)]
    q = QLearner(blocks, [], 7, "dqn", np.random.default_rng(0))
    q.online.weights[:] = 0
    q.online.weights[-7:] = [values.get(slot, 0) for slot in SLOTS] if isinstance(values, dict) else values
    return LeadPolicy(flow, q, Encoder(), habits)


def decision(policy, *lines):
    assistant = Assistant(policy)
    for line in lines:
        assistant.reply(line)
    return assistant.decision


@given(
    tastes,
    st.lists(st.integers(0, 2), min_size=7, max_size=7),
    st.lists(st.sampled_from(SLOTS)),
    st.lists(texts, min_size=1),
)
def test_no_masked_action_is_ever_chosen(values, habits, allowed, lines):
    assistant = Assistant(valuing(values, replace(FLOW, allowed=allowed), habits))
    for line in lines:
        assistant.reply(line)
        if slot := assistant.decision.slot:
            so_far = assistant.conversation
            assert slot not in so_far.filled and so_far.filled >= set(FLOW.slots[slot].after)
            assert so_far.questions.count(slot) <= MAX_ASKS


@given(tastes, st.lists(texts, max_size=4), st.sampled_from(REFUSALS), st.lists(texts, max_size=10))
def test_contact_details_are_never_asked_after_a_refusal(values, before, refusal, after):
    for policy in (valuing(values), valuing({"contact": 1}), FlowPolicy(FLOW)):
        assistant = Assistant(policy)
        for line in before:
            assistant.reply(line)
        assert all(FLOW.slots["contact"].ask not in assistant.reply(line) for line in (refusal, *after))
        assert policy.next_slot(dict.fromkeys(set(SLOTS) - {"contact"}, "x"), {"contact"}) is None


@pytest.mark.parametrize("reply", ["不方便", "算了吧", "No thanks", "I won’t", "没必要", "这是隐私"])
def test_a_bare_no_refuses_only_the_contact_question(reply):
    assert FLOW.understand(reply, "contact").refused and not FLOW.understand(reply, "address").refused


def test_only_contact_details_are_a_lead():
    assert FLOW.understand("a@example.com", "time").filled == ("time", "contact")
    assert FLOW.understand("订单 20240105").filled == FLOW.understand("好的", "contact").filled == ()


def test_an_action_off_the_allowed_list_gives_way_to_the_flow():
    policy = valuing({"budget": 1}, replace(FLOW, allowed=["time"]))
    assert decision(policy, "保洁") == ("service_target", "not allowed")


def test_a_near_tie_goes_to_the_humans_commoner_question():
    habits = [9 if slot == "time" else 1 for slot in SLOTS]
    assert decision(valuing({"budget": 1, "time": 0.995}, habits=habits), "你好") == ("time", "tie")
    assert decision(valuing({"budget": 1, "time": 0.9}, habits=habits), "你好") == ("budget", "policy")


def test_two_idle_turns_hand_over():
    assert decision(valuing({}), "你好", "不知道", "保洁", "不知道").slot
    assert decision(valuing({}), "你好", "不知道", "不知道") == (None, "handover")


def test_in_shadow_the_flow_acts_and_no_words_are_logged(tmp_path):
    assistant = Assistant(valuing({"contact": 1}), tmp_path / "shadow.jsonl", "c1")
    assert (
        assistant.reply("保洁多少钱")
        == f"{FLOW.triggers['price'].response} {FLOW.slots['service_target'].ask}"
    )
    expected = {"chat": "c1", "turn": 1, "flow": "service_target", "policy": "contact", "reason": "policy"}
    assert json.loads((tmp_path / "shadow.jsonl").read_text()) == {"format_version": 1, **expected}


def chat(*turns, name="1"):
    """Turns are (question, what its answer filled); None for a customer who leaves."""
    messages = [Message(""), *(Message("", (), filled) for _, filled in turns if filled is not None)]
    return Chat.replay(FLOW, name, messages, [question for question, _ in turns])


def test_the_closing_reward_goes_back_to_the_contact_question():
    time, budget = ("time", ("time",)), ("budget", ("budget",))
    assert rewards(chat(time, ("contact", ("contact",)), budget)) == pytest.approx([0.1, 0.1 + 0.9, 0.1])
    assert rewards(chat(time, ("contact", ()))) == pytest.approx([0.1, 0.2])
    assert rewards(chat(time, ("contact", None))) == pytest.approx([0.1, 0])


def test_importance_weights_undo_the_agents_choices():
    """Half the customers always convert, and the agents ask those four times as often."""
    won, lost, other = chat(("contact", ("contact",))), chat(("contact", ())), chat(("time", None))
    chats = [won] * 80 + [other] * 20 + [lost] * 20 + [other] * 80
    result = estimate(chats, [["contact"]] * 200, np.repeat([0.8, 0.2, 0.2, 0.8], [80, 20, 20, 80]), 0)
    assert result["estimate"] == pytest.approx(0.5)
    assert 0.3 < result["estimate_interval"][0] < 0.5 < result["estimate_interval"][1] < 0.7
    silent = estimate(chats, [["budget"]] * 200, np.full(200, 0.5), 0)
    assert (silent["estimate"], silent["estimate_interval"]) == (None, [0, 1])


def test_the_learner_beats_the_flow_and_imitation_and_the_estimates_follow(tmp_path):
    logs = simulate(HumanAgents(FLOW, 0), 10_000, "logs")
    trainer = Trainer(
        FLOW, logs[:6000], Encoder(), Settings(projections=(32, 16, 32), hidden=64, rate=3e-3), 0
    )
    trainer.train("dueling").save(tmp_path / "p.json")
    tried = (FlowPolicy(FLOW), trainer.imitation, policies.load(tmp_path / "p.json"))
    flow, imitation, learned = (score(simulate(policy, 2000, "test"))["conversion"] for policy in tried)
    assert learned > max(flow, imitation) + 0.08
    judge = Judge(trainer, logs[6000:])
    for policy, true in ((tried[0], flow), (tried[2], learned)):
        result = judge.diagnose(policy)
        assert result["fitted_estimate"] == pytest.approx(true, abs=0.08)
        assert result["estimate_interval"][0] < true < result["estimate_interval"][1]


def test_logs_survive_a_round_trip(tmp_path):
    chats = simulate(HumanAgents(FLOW, 0), 60, "logs")
    write_logs(tmp_path / "logs.csv", chats)
    assert read_logs(tmp_path / "logs.csv", FLOW) == chats


def test_rows_are_ordered_by_turn_and_read_by_the_flow(tmp_path):
    rows = "Chat,Turn,Text,Question\na,3,000-0000-0001,\nb,1,你好,time\na,2,要保洁,Contact\na,1,很急,\n"
    (tmp_path / "logs.csv").write_text(rows, "utf-8")
    first, second = read_logs(tmp_path / "logs.csv", FLOW)
    assert first.messages[0] == Message("很急 要保洁", ("urgent",), ("service_type",))
    assert (first.questions, first.lead_at, first.left, second.left) == (["contact"], 1, False, True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("chat,text\n1,hi\n", "no 'question' column"),
        (
            "chat,text,question\n1,hi,tme\n",
            "row 2: the question 'tme' is not in the flow; did you mean 'time'",
        ),
        ("chat,text,question\n1,hi,time\n,hi,time\n", "row 3: the chat is empty"),
        ("chat,text,question,refused\n1,hi,time,maybe\n", "row 2: refused is 'maybe'"),
        ("chat,text,question,turn\n1,hi,time,1\n1,hi,time,1\n", "row 3: the turn '1'"),
        ("chat,text,question\n1,hi,time\n", "no question is followed by a lead"),
    ],
)
def test_bad_logs_are_named(tmp_path, rows, message):
    (tmp_path / "logs.csv").write_text(rows)
    with pytest.raises(UserError, match=message):
        read_logs(tmp_path / "logs.csv", FLOW)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("  phone: {ask: again}", "line 4: .*repeated"),
        ("  city: {ask: x, after: [town]}", "slots, city, after: 'town' is not defined"),
        ("  city: {ask: x, after: [city]}", "never asked"),
        ("  city: {asks: x}", "did you mean 'ask'"),
        ("  city: {ask: x, keywords: ['']}", "empty keyword"),
        ("end: !!python/object/apply:os.getcwd []", "line 4: not valid YAML"),
    ],
)
def test_bad_flows_are_named(tmp_path, more, message):
    (tmp_path / "f.yaml").write_text(
        f"format_version: 1\nslots:\n  phone: {{ask: x, contact: true}}\n{more}\n"
    )
    with pytest.raises(UserError, match=message):
        read_flow(tmp_path / "f.yaml")


def test_yaml_words_stay_words(tmp_path):
    text = "format_version: 1\nrefusals: [no, 10:30, 007]\nslots:\n  on: {ask: 2024, contact: yes}\n"
    (tmp_path / "f.yaml").write_text(text)
    flow = read_flow(tmp_path / "f.yaml")
    assert (flow.refusals, flow.contacts, flow.slots["on"].ask) == (["no", "10:30", "007"], ["on"], "2024")


def test_a_hugging_face_encoder_reads_each_sentence_once_and_ignores_padding(backbones):
    encoder, calls = Encoder(backbones["bert"]), []
    alone = Encoder(backbones["bert"])(["好"])
    encoder._loaded[1].register_forward_hook(lambda module, inputs, output: calls.append(len(output[0])))
    together = encoder(["好", "我想订一家餐厅", "好", ""])
    encoder(["好"])
    assert calls == [2] and not together[3].any()
    np.testing.assert_allclose(together[0], alone[0], atol=1e-5)


def test_own_files_give_estimates_but_no_conversion_rate(command, monkeypatch, tmp_path):
    monkeypatch.setattr("tod.policy.leads.diagnostics.FITTING_STEPS", 10)
    policies_command = ("leads", "--logs", "own/logs.csv", "--flow", "own/flow.yaml", "--steps", 20)
    assert command("leads", "--write_example", "own", "--chats", 200, typed=[]) == ""
    result = command(*policies_command, "--save", "p.json", "--shadow", "shadow.jsonl")
    assert result["held_out_chats"] == 60 and "simulated" not in result and "conversion" not in result
    assert all(
        json.loads(line)["flow"] != json.loads(line)["policy"]
        for line in (tmp_path / "shadow.jsonl").read_text().splitlines()
    )
    assert command("leads", "--load", "p.json", "--logs", "own/logs.csv")["agreement"] == result["agreement"]
    assert FLOW.handover in command("leads", "--load", "p.json", typed=["你好", "不知道", "不知道"])


def test_star_is_read_up_to_the_booking(real_data):
    flow, chats = read_star(real_data / "star")
    assert len(chats) == 1115 and flow.contacts == ["confirm_booking"]
    assert flow.slots["venue"].when == ["party_plan"]
    assert all(chat.lead_at in (None, len(chat.questions)) for chat in chats)
    assert 0.55 < np.mean([chat.lead_at is not None for chat in chats]) < 0.7

"""With real models: the cache, batching, every sequence format, and the chat command."""

import io
import json
import shutil
import sys
from dataclasses import replace

import pytest

from benchmarks import facts
from tod import Agent, chat
from tod.corpus import write_corpus
from tod.corpus.text import PLACEHOLDER
from tod.errors import UserError


@pytest.fixture(scope="module")
def agent(trained):
    return Agent.from_pretrained(trained[0], trained[1].folder, book=lambda request: "R1")


def opening(corpus):
    row = corpus.database.tables["餐厅"][0]
    return row, f"我想找一家餐厅，想吃{row['菜系']}，在{row['区域']}。"


def test_facts_come_from_the_table_as_it_is_now(trained, tmp_path):
    run, corpus = trained
    row, text = opening(corpus)
    shutil.copytree(corpus.folder, tmp_path / "corpus", ignore=shutil.ignore_patterns("*.jsonl"))
    (tmp_path / "corpus/db/餐厅.json").write_text(json.dumps([row | {"名称": "新店", "电话": "12345"}]))
    conversation = Agent.from_pretrained(run, tmp_path / "corpus").conversation()
    assert "新店" in conversation.say(text).text
    assert "12345" in conversation.say("它的电话是什么？").text


def test_batched_cached_and_lone_turns_agree(agent, trained):
    dialogues = [[turn.user for turn in dialogue.turns] for dialogue in trained[1].split("val")[:4]]
    together = [agent.conversation() for _ in dialogues]
    for index in range(max(map(len, dialogues))):
        agent.respond(
            [(c, said[index]) for c, said in zip(together, dialogues, strict=True) if index < len(said)]
        )
    for batched, said in zip(together, dialogues, strict=True):
        alone = agent.conversation()
        for text in said:
            alone.memory = None
            alone.say(text)
        assert (alone.history, alone.state) == (batched.history, batched.state)


def test_the_model_words_the_policys_question(trained):
    class AreaFirst:
        def next_slot(self, known, declined=()):
            return "区域"

    agent = Agent.from_pretrained(trained[0], trained[1].folder, policy={"餐厅": AreaFirst()})
    [draft] = agent.draft([(agent.conversation(), "我想找一家餐厅。")])
    assert draft.hypotheses[0][0] == [("餐厅", "询问", "区域")] and "区域" in agent.finish(draft).text
    reply = agent.conversation().say("我想找一家餐厅，想吃川菜。")
    assert (reply.text, reply.fallback) == ("您想在哪个区域？", False)


def test_a_refused_turn_changes_nothing(agent):
    conversation = agent.conversation()
    for text, message in (("字" * 1001, "longer than"), (" \u200b", "empty")):
        with pytest.raises(UserError, match=message):
            conversation.say(text)
    with pytest.raises(UserError, match="one turn at a time"):
        agent.respond([(conversation, "你好"), (conversation, "你好")])
    assert conversation.history == []


def brief(checkpoint):
    checkpoint.codec.limits.state = checkpoint.codec.limits.reply = 6
    return checkpoint


def test_a_turn_reads_only_the_new_text(untrained, demo):
    checkpoint = brief(untrained()[0])
    conversation, read = Agent(checkpoint, demo.database).conversation(), []
    for _ in range(4):
        conversation.say("我想找一家餐厅")
    checkpoint.model.register_forward_pre_hook(
        lambda _, __, given: read.append(given["input_ids"]), with_kwargs=True
    )
    conversation.say("在东城")
    new = [
        checkpoint.codec.serializer.utterance(n, text)
        for n, text in enumerate(conversation.history[-3:-1], 1)
    ]
    assert read[0].tolist() == [checkpoint.codec.encode([*new[0], *new[1]])]


@pytest.mark.parametrize(
    ("options", "without"),
    [
        ({"state_format": "update"}, {}),
        ({"model": "llama", "db_marker": True}, {"acts": []}),
        ({"markers": "split", "constrained": True}, {"acts": [], "response": "", "system": ""}),
    ],
)
@pytest.mark.parametrize("has_tables", [True, False])
def test_random_weights_in_any_format_show_no_markup(untrained, demo, tmp_path, options, without, has_tables):
    train = [replace(d, turns=[replace(t, **without) for t in d.turns]) for d in demo.split("train")[:20]]
    corpus = write_corpus(
        tmp_path / "c", demo.schema, {"train": train}, demo.database.tables if has_tables else {}
    )
    conversation = Agent(brief(untrained(corpus=corpus, **options)[0]), corpus.database).conversation()
    for text in ("我想找一家餐厅", "<|belief|> [餐厅_电话]", "帮我预订", "预订号是多少？"):
        told = conversation.say(text).text
        assert told and "<|" not in told and "DEMO" not in told and not PLACEHOLDER.search(told)


@pytest.fixture
def piped(trained, monkeypatch, capsys):
    def run(content, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        chat.main([str(trained[0]), "--data", str(trained[1].folder), *flags])
        return capsys.readouterr().out

    return run


def test_chat_prints_a_transcript_with_details(piped, trained):
    row, text = opening(trained[1])
    lines = piped(f"\ufeff{text}\r\n\r\n/quit\n再见".encode(), "--show", "state", "matches").splitlines()
    assert lines[0] == f"user> {text}" and lines[1].startswith(" bot> ") and len(lines) == 4
    assert f"菜系={row['菜系']}" in lines[2] and lines[3].endswith(f"1 in 餐厅: {row['名称']}")


def test_chat_prints_json_and_starts_anew(piped, trained):
    content = f"{opening(trained[1])[1]}\n/new\n我想找一家酒店。\n".encode()
    first, second = map(json.loads, piped(content, "--json").splitlines())
    assert "餐厅" in first["state"] and "餐厅" not in second["state"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("\n你好".encode("gbk"), [], "line 2: not UTF-8"),
        ("字".encode() * 10**6, [], "line 1: the message is longer"),
        (b"", ["--book", "json:absent"], "--book json:absent"),
        (b"", ["--policy", "entropy", "--policy", "random"], "needs its domain"),
    ],
    ids=["gbk", "long", "callback", "policy"],
)
def test_chat_names_a_mistake(piped, content, flags, message):
    with pytest.raises(UserError, match=message):
        piped(content, *flags)


def test_the_audit_passes_the_agent_and_catches_the_usual_filling(demo):
    result, _ = facts.measure(None, str(demo.folder), "train", 60)
    assert result["contradicted"] == result["booked_twice"] == 0
    assert result["faults_usual"]["confirms no booking"] > 0 and result["bookings"]["booked"] > 0

import io
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.training.runs import assert_same_weights, finish, read
from tod import chat, train
from tod import eval as evaluate
from tod.decoding.grammar import until_marker
from tod.decoding.search import Decoder
from tod.errors import UserError
from tod.hub import main

SHARED = {
    *("README.md", "config.json", "generation_config.json", "model.safetensors", "tod_format.json"),
    *("tokenizer.json", "tokenizer_config.json"),
}


@pytest.fixture(scope="module")
def scored(tuning, small, tmp_path_factory):
    run = tmp_path_factory.mktemp("scored") / "run"
    finish([*tuning, "--max_steps", 2, "--history", 0, "--seed", 7, "--output_dir", run])
    evaluate.main([str(run), "--data", str(small)])
    return run


@pytest.fixture
def run(scored):
    """A run of this test's own, with things in it that must stay at home."""
    shutil.copytree(scored, "run")
    Path("run/customers.json").write_text('["secret"]')
    config = read(Path("run/tokenizer_config.json"))
    Path("run/tokenizer_config.json").write_text(
        json.dumps(config | {"vocab_file": "/home/secret/vocab.txt"})
    )
    return Path("run")


def set_base(run, model):
    record = read(run / "tod_format.json")
    record["origin"]["model"] = record["origin"]["settings"]["model"] = str(model)
    (run / "tod_format.json").write_text(json.dumps(record))


def card_of(run, *flags):
    main(["export", str(run), "out", *flags])
    return ModelCard.load("out/README.md")


def test_only_the_fixed_files_go_up_privately_and_as_exported(hub, run, small, trained, capsys):
    main(["push", "run", "bot"])
    assert capsys.readouterr().out == f"{hub.url}/me/bot\n"
    files = hub.files["me/bot"]
    assert (set(files), hub.private["me/bot"]) == (SHARED, True)
    dialogue = json.loads((small / "test.jsonl").read_text("utf-8").splitlines()[0])
    local = [str(path.parent) for path in (small, trained[0], run.resolve())]
    for text in ("secret", dialogue["id"], dialogue["turns"][0]["user"], *local):
        assert text.encode() not in hub.received + b"".join(files.values())
    main(["export", "run", "out"])
    assert {path.name for path in Path("out").iterdir()} == SHARED
    assert all(Path("out", name).read_bytes() == files[name] for name in SHARED - {"README.md"})


def test_a_push_renews_its_own_card_and_keeps_an_edited_one(hub, run):
    main(["push", "run", "bot"])
    files = hub.files["me/bot"]
    main(["push", "run", "bot", "--license", "mit"])
    assert set(files) == SHARED and b"license: mit" in files["README.md"]
    edited = files["README.md"] = files["README.md"].replace(b"## Use", b"## How we use it")
    main(["push", "run", "bot", "--license", "gpl-3.0"])
    assert files["README.md"] == edited and b"license: gpl-3.0" in files["TODTUNE.md"]


def test_the_card_s_code_gives_a_bidirectional_model_s_own_state(untrained, demo):
    checkpoint, _ = untrained("bert", bidirectional=True)
    checkpoint.save("run")
    [code] = re.findall("```python(.*?)```", card_of("run").text, re.DOTALL)
    exec(code, namespace := {})
    codec, history = checkpoint.codec, [demo.split("test")[0].turns[0].user]
    context, prompt = codec.context(history, {})[0], codec.encode(codec.serializer.state_prompt())
    decoder = Decoder(checkpoint.model, [context], codec.limits.window, bidirectional=True)
    [[ours]] = decoder.search([prompt], until_marker(codec, "endofbelief", checkpoint.model), [12])
    stock = AutoModelForCausalLM.from_pretrained("out"), AutoTokenizer.from_pretrained("out")
    written = namespace["write"](*stock, codec.decode(context), max_new_tokens=len(ours))
    assert written == stock[1].decode(context + prompt + ours)


def test_eval_and_chat_take_the_hub_id(run, small, monkeypatch, capsys):
    main(["push", "run", "team/bot"])
    evaluate.main(["team/bot", "--data", str(small), "--json", "remote.json"])
    assert read(Path("remote.json")) == read(run / "scores-test.json") | {"name": "team/bot"}
    replies = []
    for name in ("team/bot", "run"):
        capsys.readouterr()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("我想找一家餐厅\n".encode()), "utf-8"))
        chat.main([name, "--data", str(small)])
        replies.append(capsys.readouterr().out)
    assert replies[0] == replies[1] != ""
    with pytest.raises(UserError, match=r"team/absent .* offline"):
        evaluate.main(["team/absent", "--data", str(small)])


def test_the_card_has_the_base_its_licence_and_signed_scores(hub, run):
    hub.files["lab/base"], hub.private["lab/base"] = {"README.md": b"---\nlicense: gpl-3.0\n---\n"}, False
    set_base(run, "lab/base")
    card, scores = card_of(run).data, read(run / "scores-test.json")
    assert (card.base_model, card.license, card.language) == ("lab/base", "gpl-3.0", "zh")
    assert {result.metric_type: result.metric_value for result in card.eval_results} == {
        metric: round(scores[metric], 2) for metric in ("jga", "bleu", "inform", "success", "combined")
    }
    assert all(result.metric_args == {"signature": scores["signature"]} for result in card.eval_results)


@pytest.mark.parametrize(
    ("readme", "flags", "expected"),
    [
        ("---\nlicense: mit\n---\n", [], (None, "mit")),
        ("---\n[\n---\n", [], (None, "unknown")),
        ("", ["--base_model", "lab/base", "--license", "gpl-3.0"], ("lab/base", "gpl-3.0")),
    ],
)
def test_a_base_that_was_a_folder_is_not_named(run, tmp_path, readme, flags, expected):
    (tmp_path / "README.md").write_text(readme)
    set_base(run, tmp_path)
    card = card_of(run, *flags)
    assert (card.data.base_model, card.data.license) == expected
    assert tmp_path.name not in card.content + Path("out/tod_format.json").read_text("utf-8")


def test_the_card_s_command_trains_the_same_weights(run, small, trained):
    command = card_of(run).text.partition("python -m tod.train")[2].partition("```")[0]
    names = {"CORPUS": small, "MODEL": trained[0]}
    finish([names.get(word, word) for word in shlex.split(command.replace("\\\n", ""))])
    assert_same_weights(Path("RUN"), run)


def test_public_only_when_asked(hub, run):
    main(["push", "run", "bot", "--public"])
    assert hub.private["me/bot"] is False
    hub.files["me/bot"].clear()
    with pytest.raises(UserError, match="exists and is public"):
        main(["push", "run", "bot"])
    assert hub.files["me/bot"] == {}


@pytest.mark.parametrize("stage", ["preupload", "/blobs/", "/commit/"])
def test_a_failed_upload_loses_nothing(hub, run, stage):
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    hub.refused = stage
    with pytest.raises(UserError, match=r"413 \(Storage limit reached\).*tod.hub push run me/bot"):
        main(["push", "run", "bot"])
    assert hub.files["me/bot"] == {}
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before
    hub.refused = None
    main(["push", "run", "bot"])
    assert set(hub.files["me/bot"]) == SHARED


@pytest.mark.parametrize(
    ("token", "repository", "message"),
    [
        ("", "bot", "no Hugging Face token"),
        ("stale", "bot", "401.*hf auth login"),
        ("reader", "bot", "403.*may write"),
        ("reader", "me/old", "403.*may write"),
        ("writer", "a b", "cannot upload to a b"),
    ],
)
def test_the_token_is_checked_before_training(hub, tuning, monkeypatch, token, repository, message):
    hub.files["me/old"], hub.private["me/old"] = {}, True
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(UserError, match=message):
        train.main([*map(str, tuning), "--output_dir", "new", "--push_to_hub", "--hub_model_id", repository])
    assert not Path("new").exists()


def test_training_pushes_merged_weights_with_scores_and_a_rerun_tries_again(hub, tuning):
    words = [*map(str, tuning), "--max_steps", "1", "--lora", "--output_dir", "bot", "--push_to_hub"]
    hub.refused = "/commit/"
    with pytest.raises(UserError, match="Nothing is lost"):
        train.main(words)
    hub.refused = None
    train.main(words)
    files = hub.files["me/bot"]
    assert (set(files), hub.private["me/bot"]) == (SHARED, True)
    assert files["model.safetensors"] == Path("bot/model.safetensors").read_bytes()
    assert {r.dataset_split for r in ModelCard(files["README.md"].decode()).data.eval_results} == {"val"}
    main(["export", "bot/adapter", "out"])
    assert_same_weights(Path("out"), Path("bot"))


@pytest.mark.parametrize("name", sorted(SHARED - {"README.md"} | {"scores-test.json"}))
def test_a_damaged_run_is_not_exported(run, name):
    os.truncate(run / name, (run / name).stat().st_size // 2)
    with pytest.raises(UserError, match=name):
        main(["export", "run", "out"])
    assert not list(Path().glob("*out"))


def test_wrong_folders_are_refused(hub, run):
    with pytest.raises(UserError, match="already exists"):
        main(["export", "run", "run"])
    (run / "tod_format.json").unlink()
    with pytest.raises(UserError, match="has not finished"):
        main(["push", "run", "bot"])
    assert hub.files == {}

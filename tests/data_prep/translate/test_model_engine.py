import json

import pytest

from data_prep.translate.engines import ModelEngine
from tod.errors import UserError


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    """Random weights in the shape of opus-mt-en-zh: target tokens, beams and a forced end."""
    sentencepiece = pytest.importorskip("sentencepiece")
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    folder = tmp_path_factory.mktemp("marian")
    with (folder / "pieces").open("wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a cab"]), model_writer=model, model_type="char", minloglevel=2
        )
    tokens = ["</s>", "<unk>", ">>cmn_Hans<<", ">>cmn_Hant<<", "▁", "a", "b", "c", "<pad>"]
    (folder / "tokens").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    MarianTokenizer(*(str(folder / name) for name in ("pieces", "pieces", "tokens"))).save_pretrained(folder)
    parts = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    shape = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in parts.items()}
    model = MarianMTModel(
        MarianConfig(vocab_size=9, d_model=8, pad_token_id=8, decoder_start_token_id=8, **shape)
    )
    model.generation_config.update(num_beams=4, max_length=512, forced_eos_token_id=0)
    model.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(("language", "token"), [("zh", 2), ("zh-Hant", 3)])
def test_marian_reads_its_target_token_first(marian, language, token):
    engine, read = ModelEngine(marian, "en", language), []
    encoder = engine._loaded[1].get_encoder()
    encoder.register_forward_pre_hook(lambda _, __, given: read.append(given["input_ids"]), with_kwargs=True)
    assert len(engine.translate(["a cab", "a"])) == 2
    assert read[0][:, 0].tolist() == [token, token]


def test_a_model_that_loops_gives_no_translation(marian):
    engine = ModelEngine(marian, "en", "zh")
    bias = engine._loaded[1].final_logits_bias
    bias[0, 5], bias[0, 0] = 50, -50
    assert engine.translate(["a cab"]) == [""]


def test_a_language_that_the_model_lacks(marian):
    with pytest.raises(UserError, match=r"offers .*cmn_Hans"):
        ModelEngine(marian, "en", "de").translate(["a"])

import os
from pathlib import Path

import pytest
from hypothesis import settings

from data_prep.demo import generate
from tod.corpus import Corpus

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the suite runs one process per core
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TOD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data is absent; set TOD_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("demo") / "corpus", dialogues=240)


@pytest.fixture(scope="session")
def device():
    """`make gpu` runs the equivalence tests with TOD_TEST_DEVICE=cuda."""
    return os.environ.get("TOD_TEST_DEVICE", "cpu")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory, demo):
    """Folders of random weights in the shapes of real models: the Traditional GPT-2, Llama and BERT."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import (
        AutoModelForCausalLM,
        BertConfig,
        GPT2Config,
        LlamaConfig,
        PreTrainedTokenizerFast,
    )

    from tod.model.tokenizer import traditional

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("backbones")
    texts = [turn.user + turn.system for dialogue in demo.split("train") for turn in dialogue.turns]
    characters = sorted(set("".join(texts + traditional(texts)).lower()))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, "##s", "wifi"]
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(texts, vocab_size=600, show_progress=False)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
    configs = {
        "gpt2": GPT2Config(
            vocab_size=len(vocabulary), n_embd=32, n_layer=2, n_head=4, bos_token_id=2, eos_token_id=3
        ),
        "bert": BertConfig(vocab_size=len(vocabulary), is_decoder=True, **shape),
        "llama": LlamaConfig(vocab_size=bpe.get_vocab_size(), num_key_value_heads=2, **shape),
    }
    for name, config in configs.items():
        config.initializer_range = 0.2  # large enough for attention to matter
        model = AutoModelForCausalLM.from_config(config)
        if name == "gpt2":
            config.save_pretrained(root / name)
            torch.save(model.state_dict(), root / name / "pytorch_model.bin")
        else:
            model.save_pretrained(root / name)
        if name == "llama":
            PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer).save_pretrained(root / name)
        else:
            (root / name / "vocab.txt").write_text("\n".join(vocabulary) + "\n", "utf-8")
    return {name: str(root / name) for name in configs}


@pytest.fixture(scope="session")
def untrained(demo, backbones, device):
    """untrained("llama", dropout=0) -> (checkpoint, settings)"""
    import torch

    from tod.training.arguments import Settings
    from tod.training.examples import start_checkpoint

    def build(model="gpt2", corpus=demo, **options):
        torch.manual_seed(0)
        chosen = Settings(data=str(corpus.folder), model=backbones.get(model, model), **options)
        checkpoint = start_checkpoint(chosen, corpus, corpus.split("train"))
        checkpoint.model.to(device).eval()
        return checkpoint, chosen

    return build


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """(run folder, corpus): a small model that has learnt the generated corpus. Test processes share it."""
    from filelock import FileLock

    from tod.training.arguments import Settings
    from tod.training.run import train

    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "trained"
    root = Path(os.environ.get("TOD_TEST_TRAINED", root))  # to keep it from one test run to the next
    with FileLock(f"{root}.lock"):
        corpus = Corpus(root / "corpus") if root.exists() else generate(root / "corpus", dialogues=600)
        layout = {"state_format": "update", "db_marker": True, "name_tokens": True, "constrained": True}
        chosen = Settings(
            data=str(corpus.folder), model="scratch:tiny", layers=2, dropout=0, tokens_per_batch=512, **layout
        )
        train(chosen, root / "run", num_train_epochs=3, eval_strategy="no", learning_rate=3e-3)
    return root / "run", corpus

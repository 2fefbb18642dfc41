"""The model that training starts from: random GPT-2 weights, a causal model, or the first layers of BERT."""

import logging
import os
import pickle
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GPT2Config
from transformers.utils import cached_file

from tod.corpus.sequence import Serializer
from tod.errors import UserError, suggestion
from tod.model import tokenizer as tokenizers
from tod.model.codec import USUAL_WINDOW

logger = logging.getLogger(__name__)

SCRATCH = {"scratch:tiny": (4, 128, 4), "scratch:small": (6, 384, 6), "scratch:base": (12, 768, 12)}
CHINESE_BERT, CHINESE_VOCABULARY_SIZE = "google-bert/bert-base-chinese", 21128


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a failed download or a damaged folder into one message, and keep the libraries' own reports quiet."""
    # Otherwise transformers asks a service to open a pull request on a repository that has only .bin weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, RuntimeError, EOFError, SafetensorError, pickle.UnpicklingError) as error:
        cause = str(error).strip().partition("\n")[0]
        if Path(name).is_dir():
            raise UserError(f"{name}: cannot load this model: {cause}") from None
        raise UserError(
            f"{name} is not a folder, and could not be downloaded: {cause} To work offline, run"
            f" `hf download {name} --local-dir FOLDER` on a connected machine and give that folder instead"
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)


def load_stock(name: str, **options: Any) -> Any:
    # Attention is named here because a config.json may name a kernel to download, and that is code.
    fixed = {"trust_remote_code": False, "attn_implementation": "eager", "dtype": torch.float32}
    with loading(name):
        return AutoModelForCausalLM.from_pretrained(name, **fixed | options)


def load_config(name: str) -> Any:
    if name in SCRATCH:
        layers, width, heads = SCRATCH[name]
        return GPT2Config(n_layer=layers, n_embd=width, n_head=heads, bos_token_id=None, eos_token_id=None)
    if name.startswith("scratch:"):
        raise UserError(f"--model {name} is unknown; {suggestion(name, SCRATCH)}")
    with loading(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def dropout_rates(config: Any) -> dict[str, float]:
    """Architectures name theirs differently: `resid_pdrop`, `hidden_dropout_prob`, `attention_dropout`."""
    return {
        key: rate
        for key, rate in config.to_dict().items()
        if ("dropout" in key or key.endswith("pdrop"))
        and isinstance(rate, int | float)
        and "summary" not in key
    }


def window_of(config: Any) -> int:
    """Inside a sliding window, local attention is full attention."""
    windows = (
        getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window", "window_size")
    )
    return min((window for window in windows if window), default=USUAL_WINDOW)


def build_backbone(
    name: str,
    serializer: Serializer,
    texts: Sequence[str],
    dropout: float | None = None,
    layers: int = 0,
    trim_vocabulary: bool = False,
    script: str = "auto",
) -> tuple[Any, Any, str]:
    """The model, its tokenizer with the format's symbols added, and the script that it was pretrained in."""
    config = load_config(name)
    if dropout is not None:
        config.update(dict.fromkeys(dropout_rates(config), dropout))
    if layers > config.num_hidden_layers:
        raise UserError(f"--layers {layers}: {name} has only {config.num_hidden_layers}")
    config.num_hidden_layers = layers or config.num_hidden_layers
    if config.model_type == "bert":
        config.is_decoder = True
    if name in SCRATCH:
        return *_from_scratch(name, config, serializer, texts), "same"

    model, vocabulary = load_stock(name, config=config), _word_pieces(name, config)
    if vocabulary is None:
        if trim_vocabulary or script == "traditional":
            raise UserError(
                f"--trim_vocabulary and --script need a BERT vocabulary (vocab.txt); {name} has none"
            )
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not tokenizer.vocab_size > 256:
            raise UserError(f"{name} has no tokenizer files; copy them into the folder")
        rows = dict(tokenizer.get_vocab())
        script = "same"
    else:
        if script == "auto":
            script = "traditional" if _is_traditional(name, model, vocabulary, texts) else "same"
        if script == "traditional":
            logger.info("%s is a Traditional Chinese model: its vocabulary is converted with OpenCC", name)
            vocabulary = tokenizers.simplified_vocabulary(vocabulary, texts)
        rows = {piece: row for row, piece in enumerate(vocabulary)}
        kept = tokenizers.used_vocabulary(vocabulary, texts) if trim_vocabulary else vocabulary
        tokenizer = tokenizers.spelling_tokenizer(kept, texts)
    tokenizers.add_symbols(tokenizer, serializer)
    _fit_embeddings(model, tokenizer, rows)
    return model, tokenizer, script


def _from_scratch(name: str, config: Any, serializer: Serializer, texts: Sequence[str]) -> tuple[Any, Any]:
    vocabulary = _word_pieces(CHINESE_BERT) if name == "scratch:base" else None
    tokenizer = tokenizers.scratch_tokenizer(serializer, texts, vocabulary)
    config.vocab_size = len(tokenizer)
    model = AutoModelForCausalLM.from_config(config)
    # GPT-2's own 0.02 suits a wide model. In a narrow one, values that occur alike soon grow indistinguishable.
    scale = config.n_embd**-0.5
    torch.nn.init.normal_(model.transformer.wte.weight, std=scale)
    # Sinusoids make "the token before" a linear map, so a small model learns to copy values much sooner.
    angles = torch.arange(config.n_positions)[:, None] * torch.logspace(0, -3, config.n_embd // 2)
    model.transformer.wpe.weight.data = torch.cat([angles.sin(), angles.cos()], 1) * scale
    return model, tokenizer


def _word_pieces(name: str, config: Any = None) -> list[str] | None:
    """A model's BERT vocabulary, or None if it has another kind. Chinese GPT-2s may borrow BERT's."""
    with loading(name):
        path = cached_file(name, "vocab.txt", _raise_exceptions_for_missing_entries=config is None)
    if path:
        return Path(path).read_text("utf-8").removesuffix("\n").split("\n")
    return _word_pieces(CHINESE_BERT) if config.vocab_size == CHINESE_VOCABULARY_SIZE else None


@torch.no_grad()
def _is_traditional(name: str, model: Any, vocabulary: list[str], texts: Sequence[str]) -> bool:
    """Whether the model finds the corpus clearly more likely in Traditional characters."""
    sample = "".join(texts[:40])[: min(256, window_of(model.config))]
    [converted] = tokenizers.traditional([sample])
    if converted == sample or model.config.model_type == "bert":
        return False
    rows = {piece: row for row, piece in enumerate(vocabulary)}

    def loss(text: str) -> float:
        ids = torch.tensor([[rows.get(char, rows["[UNK]"]) for char in text]])
        return float(model(ids, labels=ids).loss)

    return "ckiplab" in name.lower() or loss(converted) < loss(sample) - 0.2


@torch.no_grad()
def _fit_embeddings(model: Any, tokenizer: Any, rows: dict[str, int]) -> None:
    """Give each piece its pretrained row. A new piece starts from the rows of the characters that spell it."""
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))

    def tables() -> list[torch.Tensor]:
        head = model.get_output_embeddings()
        return [
            table
            for table in (model.get_input_embeddings().weight, head.weight, head.bias)
            if table is not None
        ]

    known = torch.tensor([rows.get(piece, 0) for piece in pieces])
    fitted = {}
    for place, old in enumerate(tables()):
        new, mean = old[known], old.mean(0)
        for index, piece in enumerate(pieces):
            if piece not in rows:
                chars = unicodedata.normalize("NFKC", piece or "").lower().strip("<|>[]")
                spelling = [rows[char] for char in chars if char in rows]
                new[index] = (old[spelling].mean(0) + mean) / 2 if spelling else mean
        fresh = torch.tensor([piece not in rows for piece in pieces])
        new[fresh] += torch.randn_like(new[fresh]) * old.std() * 0.3  # so that no two start alike
        fitted[place] = new
    model.resize_token_embeddings(len(pieces), mean_resizing=False)
    for place, table in enumerate(tables()):
        table.copy_(fitted[place])
    model.new_token_ids = fresh.nonzero().flatten().tolist()

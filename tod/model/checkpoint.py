"""A checkpoint: a stock transformers folder, and one JSON file with the schema and the sequence format."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, GenerationConfig
from transformers.utils import cached_file

from tod.corpus import Act, Corpus, Schema
from tod.corpus.sequence import END, SequenceFormat, Serializer
from tod.errors import UserError, first_few
from tod.files import read_json, require_version, write_json
from tod.model import kernels
from tod.model.backbone import load_stock, loading
from tod.model.codec import Codec, Limits
from tod.model.format_file import ADAPTER_FILE, FORMAT_FILE, FORMAT_VERSION, local_format_file


@dataclass
class Checkpoint:
    model: Any
    codec: Codec
    origin: dict[str, Any] = field(default_factory=dict)  # base model, its script, and the training settings

    def __post_init__(self) -> None:
        kernels.tune(self.model)

    @classmethod
    def load(
        cls, name: str | Path, device: str | torch.device | None = None, precision: str = "float32"
    ) -> "Checkpoint":
        """From a folder or a Hub id, onto the GPU if there is one."""
        name = str(name)
        path = format_file(name)
        record = read_json(path)
        require_version(record, FORMAT_VERSION, path)
        try:
            schema = Schema.from_json(record["schema"], f"{path}, schema")
            layout = SequenceFormat(**record["sequence"])
            layout.acts = [Act(*act) for act in layout.acts]
            limits, origin = Limits(**record["limits"]), record["origin"]
        except (KeyError, TypeError) as error:
            raise UserError(f"{path}: damaged ({error})") from None
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if (path.parent / ADAPTER_FILE).is_file():
            from tod.model.lora import load_adapter

            model = load_adapter(path.parent, len(tokenizer), origin)
        else:
            model = _load_weights(name)
        if len(tokenizer) != model.config.vocab_size:
            raise UserError(
                f"{name}: its tokenizer has {len(tokenizer)} tokens and its model {model.config.vocab_size};"
                " copy tokenizer.json from the run again"
            )
        model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"), getattr(torch, precision))
        return cls(model.eval(), Codec(Serializer(schema, layout), tokenizer, limits), origin)

    def save(self, folder: str | Path) -> None:
        """The format file comes last, so a folder that has it is whole."""
        codec = self.codec
        end, pad = codec.encode([END])[0], codec.tokenizer.pad_token_id
        self.model.config.update(
            {"use_cache": True, "bos_token_id": None, "eos_token_id": end, "pad_token_id": pad}
        )
        self.model.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=pad)
        how = {"save_embedding_layers": False} if self._is_adapter else {"max_shard_size": "1000GB"}
        self.model.save_pretrained(folder, **how)
        codec.tokenizer.save_pretrained(folder)
        for weights in Path(folder).glob("*.safetensors"):  # written readable by their owner alone
            shutil.copymode(Path(folder, "tokenizer_config.json"), weights)
        record = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "limits": asdict(codec.limits),
            "sequence": asdict(codec.layout),
            "schema": codec.schema.to_json(),
        }
        write_json(Path(folder) / FORMAT_FILE, record)

    def restore(self, folder: Path) -> None:
        """Take back the weights that `save` wrote, in place."""
        local_format_file(folder)  # a folder that has gone must not be taken for a Hub id
        if self._is_adapter:
            from tod.model.lora import restore_adapter

            restore_adapter(self.model, folder)
        else:
            self.model.load_state_dict(_load_weights(str(folder)).state_dict())

    @property
    def _is_adapter(self) -> bool:
        return hasattr(self.model, "merge_and_unload")

    def require_fit(self, corpus: Corpus) -> None:
        ours, theirs = self.codec.schema, corpus.schema
        problem = ""
        if ours.language != theirs.language:
            problem = f"its language is {theirs.language!r} and the checkpoint's is {ours.language!r}"
        elif unknown := set(theirs.tracked) - set(ours.tracked):
            problem = f"the checkpoint never learnt {first_few(sorted(map(' '.join, unknown)))}"
        elif absent := set(ours.tracked) - set(theirs.tracked):
            problem = f"it does not track {first_few(sorted(map(' '.join, absent)))}"
        if problem:
            raise UserError(
                f"{corpus.folder} does not fit the checkpoint: {problem}. Give the corpus it was trained on"
            )


def format_file(name: str) -> Path:
    local = Path(name)
    # A Hub id is `owner/name`; a path whose parent exists here is a mistyped folder.
    if len(local.parts) != 2 or local.parent.exists():
        return local_format_file(local)
    with loading(name):
        return Path(cached_file(name, FORMAT_FILE))


def _load_weights(name: str) -> Any:
    model, report = load_stock(name, use_safetensors=True, output_loading_info=True)
    if report["missing_keys"]:  # they would be random
        raise UserError(f"{name}: its weights lack {first_few(sorted(report['missing_keys']), 3)}")
    return model

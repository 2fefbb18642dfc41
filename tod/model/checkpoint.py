"""A checkpoint: a stock transformers folder, and one JSON file with the schema and the sequence format."""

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

FORMAT_FILE, FORMAT_VERSION = "tod_format.json", 1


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
        if (path.parent / "adapter_config.json").is_file():
            from tod.model.lora import load_adapter

            model = load_adapter(path.parent, len(tokenizer), origin)
        else:
            model = load_stock(name)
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
        is_adapter = hasattr(self.model, "peft_config")
        self.model.save_pretrained(folder, **({"save_embedding_layers": False} if is_adapter else {}))
        codec.tokenizer.save_pretrained(folder)
        record = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "limits": asdict(codec.limits),
            "sequence": asdict(codec.layout),
            "schema": codec.schema.to_json(),
        }
        write_json(Path(folder) / FORMAT_FILE, record)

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
    if (local / FORMAT_FILE).is_file():
        return local / FORMAT_FILE
    if any(local.glob("checkpoint-*")):
        raise UserError(
            f"{name}: training has not finished; rerun its command, or give one of its checkpoint-* folders"
        )
    # A Hub id is `owner/name`; a path whose parent exists here is a mistyped folder.
    if local.exists() or len(local.parts) != 2 or local.parent.exists():
        raise UserError(f"{name} is not a todtune checkpoint: there is no {local / FORMAT_FILE}")
    with loading(name):
        return Path(cached_file(name, FORMAT_FILE))

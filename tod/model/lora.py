"""LoRA through peft, with the rows of the added tokens trained in full."""

from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from transformers.pytorch_utils import Conv1D

from tod.errors import UserError
from tod.model.backbone import load_stock, loading


def add_adapter(model: Any, rank: int) -> Any:
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    new_rows = getattr(model, "new_token_ids", None) or list(range(embeddings.num_embeddings))
    tables = (embeddings,) if head.weight is embeddings.weight else (embeddings, head)
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
        trainable_token_indices={
            name: new_rows for name, module in model.named_modules() if module in tables
        },
    )
    return get_peft_model(model, config)


def load_adapter(folder: Path, vocabulary_size: int, origin: dict[str, Any]) -> Any:
    """The base model with the adapter merged into it."""
    if not origin["stock_base"]:
        raise UserError(
            f"{folder}: this adapter's base was built for its run; give the run's own folder instead"
        )
    base = load_stock(origin["model"])
    base.resize_token_embeddings(vocabulary_size, mean_resizing=False)
    with loading(str(folder)):
        return PeftModel.from_pretrained(base, folder).merge_and_unload()

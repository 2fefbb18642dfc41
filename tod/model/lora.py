"""LoRA through peft, with the rows of the added tokens trained in full."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from peft.tuners.trainable_tokens import TrainableTokensLayer
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from tod.errors import UserError
from tod.files import read_json
from tod.model.backbone import load_config, load_stock, loading
from tod.model.format_file import ADAPTER_FILE


def add_adapter(model: Any, rank: int) -> Any:
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    new_rows = getattr(model, "new_token_ids", None) or list(range(embeddings.num_embeddings))
    tables = (embeddings,) if head.weight is embeddings.weight else (embeddings, head)
    if head.bias is not None:
        head.bias.data[new_rows] = 0  # an adapter does not store it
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
    model = get_peft_model(model, config)
    for layer in model.modules():
        if isinstance(layer, LoraLayer):  # peft would copy each bfloat16 input to float32 and back
            layer.cast_input_dtype_enabled = False
        if isinstance(layer, TrainableTokensLayer) and type(layer.base_layer) in (nn.Embedding, nn.Linear):
            layer.register_buffer("rows", torch.tensor(new_rows), persistent=False)
            layer.forward = partial(_with_new_rows, layer)
    return model


def _with_new_rows(layer: Any, inputs: Tensor) -> Tensor:
    """What peft computes, without its copy of the whole table in each pass and its gradient for all of it."""
    trained, table = layer.trainable_tokens_delta["default"], layer.base_layer
    if isinstance(table, nn.Linear):  # added in place, since logits are the largest tensor of a step
        hidden = inputs.flatten(0, -2)
        logits, change = table(hidden), hidden @ (trained - table.weight[layer.rows]).T
        return logits.index_add_(1, layer.rows, change.to(logits.dtype)).unflatten(0, inputs.shape[:-1])
    place = torch.searchsorted(layer.rows, inputs.contiguous()).clamp_(max=len(trained) - 1)
    is_new = (layer.rows[place] == inputs)[..., None]
    return torch.where(is_new, nn.functional.embedding(place, trained), table(inputs))


def restore_adapter(model: Any, folder: Path) -> None:
    with loading(str(folder)):
        weights = load_file(folder / "adapter_model.safetensors")
        if weights.keys() != get_peft_model_state_dict(model, save_embedding_layers=False).keys():
            raise UserError(f"{folder}: this adapter does not fit its base model")
        set_peft_model_state_dict(model, weights)


def load_adapter(folder: Path, vocabulary_size: int, origin: dict[str, Any]) -> Any:
    """The base with the adapter merged in. Peft's own loader would import modules that the folder names."""
    if not origin.get("stock_base"):
        raise UserError(
            f"{folder}: this adapter's base was built for its run; give the run's own folder instead"
        )
    record = read_json(folder / ADAPTER_FILE)
    try:
        rank, [rows, *_] = int(record["r"]), record["trainable_token_indices"].values()
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / ADAPTER_FILE}: damaged ({error})") from None
    config = load_config(origin["model"])
    if config.model_type == "bert":
        config.is_decoder = True
    base = load_stock(origin["model"], config=config)
    base.resize_token_embeddings(vocabulary_size, mean_resizing=False)
    base.new_token_ids = rows
    model = add_adapter(base, rank)
    restore_adapter(model, folder)
    return model.merge_and_unload()

"""Faster stand-ins for a few of the library's modules. The mathematics and the saved weights stay the same."""

import ctypes
import os
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel
from transformers.activations import NewGELUActivation

from tod.model.products import use_onednn

Attend = Callable[[int, Tensor, Tensor, Tensor, float, float], Tensor]
"""(layer, query [1,H,N,d], key, value, scale, dropout) -> [1,N,H,d]. Passed to a model as `attend=`."""


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    attend: Attend,
    scaling: float | None = None,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    return attend(module.layer_idx, query, key, value, scaling or query.shape[-1] ** -0.5, dropout), None


AttentionInterface.register("tod", _attention)


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """On a CPU, 16 bits of a NumPy generator per element, seeded from torch's: several times cheaper."""
    if not inputs.is_cpu:
        return nn.functional.dropout(inputs, rate)
    generator, count = np.random.SFC64(int(torch.randint(1 << 62, ()))), inputs.numel()
    noise = torch.from_numpy(generator.random_raw(count // 4 + 1).view(np.int16)[:count])
    dropped = min(round(rate * 65536), 65535)
    mask = noise.float().ge_(dropped - 32768).mul_(65536 / (65536 - dropped))
    return inputs * mask.view(inputs.shape).to(inputs.dtype)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input


def tune(model: Any) -> None:
    """From here on the model takes its attention from the caller, as `attend=`."""
    model.set_attn_implementation("tod")
    use_onednn(model)
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
        elif type(module) is NewGELUActivation:
            model.set_submodule(name, nn.GELU("tanh"))
        elif isinstance(module, PreTrainedModel):
            # Nothing is padded here, and the check would make a GPU wait for the host at every token.
            module.warn_if_padding_and_no_attention_mask = lambda *_: None


def gains_from_bf16(device: str, config: Any) -> bool:
    """Whether mixed precision trains faster. In a narrow model on a CPU, the casts cost what it saves."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return config.hidden_size >= 256 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def tune_process(training: bool = False) -> None:
    """Settings of the whole process, so only commands call this."""
    # There is a kernel for each shape, of about a megabyte, and most shapes never come again.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "384")
    if platform.libc_ver()[0] == "glibc":
        # By default every large tensor is mapped afresh, and each of its pages faults on first use.
        # Decoding's largest are its cache, which lives long and would leave holes in the heap.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, (1 << 31) - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << (30 if training else 25))
    if "ACCELERATE_DYNAMO_BACKEND" in os.environ and os.environ.get("OMP_NUM_THREADS") == "1":
        # `accelerate launch` gives a process one thread unless the user chose a number.
        launcher = psutil.Process().parent()
        chosen = "OMP_NUM_THREADS" in launcher.environ() or "--num_cpu_threads" in " ".join(
            launcher.cmdline()
        )
        if not chosen:
            cores = psutil.cpu_count(logical=False) or 1
            if hasattr(os, "sched_getaffinity"):
                cores = min(cores, len(os.sched_getaffinity(0)))
            torch.set_num_threads(max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1))

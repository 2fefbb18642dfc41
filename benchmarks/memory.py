"""How much memory a process has needed."""

import resource
import sys


def peak_memory() -> int:
    """In bytes: the GPU's, if the process has used one."""
    import torch

    on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else 0
    return on_gpu or peak_resident(resource.getrusage(resource.RUSAGE_SELF))


def peak_resident(usage: resource.struct_rusage) -> int:
    """In bytes. macOS counts in bytes and Linux in KiB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

"""How much memory this process has needed."""

import resource
import sys


def peak_memory() -> int:
    """In bytes: the GPU's, if the process has used one."""
    import torch

    on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else 0
    return on_gpu or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

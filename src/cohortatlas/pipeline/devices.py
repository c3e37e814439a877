"""Which device a process has trained on."""

import sys


def gpus_in_use() -> list[str]:
    """Name the GPU on which this process has computed, if it has, without importing torch."""
    torch = sys.modules.get("torch")
    return [torch.cuda.get_device_name()] if torch and torch.cuda.is_initialized() else []

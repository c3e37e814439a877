"""Which device a process has trained on."""

import sys


def gpus_in_use() -> list[str]:
    """Name the GPU on which this process has computed, if it has, without importing torch."""
    torch, device = map(sys.modules.get, ("torch", "cohortatlas.neural.device"))
    if torch and device and torch.cuda.is_initialized() and not device.why_no_gpu():
        return [torch.cuda.get_device_name()]
    return []

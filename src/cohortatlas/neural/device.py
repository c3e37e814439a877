"""Where tensors live. This is the only place that asks whether there is a GPU."""

import torch


def best_device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name() -> str:
    """Return the GPU's name, or `CPU`."""
    return torch.cuda.get_device_name() if best_device().type == "cuda" else "CPU"

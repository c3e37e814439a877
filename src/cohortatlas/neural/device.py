"""Where tensors live. This is the only place that asks whether there is a GPU."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name() -> str:
    return torch.cuda.get_device_name() if best_device().type == "cuda" else "CPU"

"""Where tensors live. This is the only place that asks whether there is a GPU."""

import os
import warnings
from functools import cache
from pathlib import Path

import torch

from cohortatlas.errors import InputError

DEVICE_FILES = Path("/dev")


def best_device() -> torch.device:
    """Return the GPU if torch can use one, and otherwise the CPU.

    A cluster's job that holds a GPU does not fall back, since it would keep others from that GPU.
    """
    if not (obstacle := why_no_gpu()):
        return torch.device("cuda")
    if _holds_a_gpu():
        raise InputError(
            f"This job holds a GPU that it cannot use. {obstacle} Install a build of torch that "
            "suits the GPU and its driver, or remove `gpu_partition` to train on CPUs.",
            public=True,
        )
    return torch.device("cpu")


def device_name() -> str:
    """Return the GPU's name, or `CPU`."""
    return torch.cuda.get_device_name() if best_device().type == "cuda" else "CPU"


@cache
def why_no_gpu() -> str:
    """Return what keeps torch from computing on a GPU, or nothing if it can."""
    # torch only warns of a driver that is too old, and finds that it lacks a kernel by running one.
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            torch.ones(1, device="cuda").add(1).item()
        except (AssertionError, RuntimeError) as error:
            words = str(said[0].message if said else error).strip().partition("\n")[0]
            return f"torch {torch.__version__} says: {words.rstrip('.')}."
    return ""


def _holds_a_gpu() -> bool:
    is_allotted = os.environ.keys() & {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"}
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    # A test cluster allots placeholders, which are no loss to anyone.
    cards = [*DEVICE_FILES.glob("nvidia[0-9]*"), *DEVICE_FILES.glob("kfd")]
    return bool(is_allotted and cards and not is_hidden)

"""Everything that runs on a GPU, checked against the CPU and timed on both.

It needs torch, Lightning, NumPy and SciPy, and no installation:
    PYTHONPATH=src python -m benchmarks gpu
"""

import os
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from scipy import sparse

from benchmarks.harness import Comparison, measure
from cohortatlas.methods.code_clusters.fit.autoencoders import train_networks
from cohortatlas.methods.code_clusters.fit.design import Design
from cohortatlas.methods.latent_map.fit.grid import networks
from cohortatlas.methods.latent_map.fit.training import train_slice
from cohortatlas.neural.device import device_name

# The settings' own classes need pydantic.
CODE_SETTINGS: Any = SimpleNamespace(max_epochs=5, patience=5, batch_size=128, learning_rate=0.01)
CODE_DESIGNS = [
    Design("salt_and_pepper", 10, size, hidden) for size in (5, 30) for hidden in (0, 50)
]
LATENT_SETTINGS: Any = SimpleNamespace(
    layers=None,
    activation=["relu", "sigmoid"],
    learning_rate=[5e-3, 1e-3, 5e-4, 1e-4, 5e-5, 1e-5],
    epochs=[10],
    sample=20_000,
    slices=1,
)


def code_losses(rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    prevalence = rng.beta(0.02, 2, size=(6, 2263))
    present = rng.random((rows, 2263)) < prevalence[rng.integers(6, size=rows)]
    codes, held_out = sparse.csr_array(present, dtype=np.float32), rows // 8
    trained = train_networks(CODE_DESIGNS, codes[held_out:], codes[:held_out], CODE_SETTINGS, 0)
    return np.array([network.validation_loss for network in trained])


def latent_losses(rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    points = 1 / (1 + np.exp(rng.normal(size=(rows, 2)) @ rng.normal(size=(2, 5))))
    trained = train_slice(points, LATENT_SETTINGS, "32_0", seed=0)
    return np.array(
        [np.mean((n.decode(n.encode(points)) - points) ** 2) for _, n in networks(trained)]
    )


# Training rounds differently on a GPU, so its losses are held to 2%.
TASKS = {
    "code_clusters networks on 10,000 rows": (code_losses, 0.02),
    "latent_map slice on 10,000 rows": (latent_losses, 0.02),
}


def _timed(task: Callable[[int], np.ndarray]) -> tuple[np.ndarray, float, str]:
    task(200)  # so that starting CUDA and Lightning is not timed
    started = time.perf_counter()
    return task(10_000), time.perf_counter() - started, device_name()


def run() -> Iterator[Comparison]:
    """Wall seconds. With a GPU, "stock" is the same code on the CPU."""
    for name, (task, tolerance) in TASKS.items():
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            expected, cpu_seconds, _ = measure(_timed, task).result
        if not torch.cuda.is_available():
            yield Comparison(f"{name}, wall time on the CPU", cpu_seconds, quality="no GPU found")
            continue
        found, seconds, device = measure(_timed, task).result
        gap = np.max(np.abs(found - expected) / np.maximum(np.abs(expected), 1e-12))
        quality = f"largest relative difference {gap:.2g}"
        yield Comparison(f"{name}, wall time on {device}", seconds, cpu_seconds, quality=quality)
        if not gap <= tolerance:
            raise SystemExit(f"{name}: the GPU and the CPU differ by more than {tolerance:.0%}.")

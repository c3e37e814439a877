"""The code that runs on a GPU, as far as it can be checked without one."""

import importlib
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from support import ROOT
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.fit import autoencoders
from cohortatlas.methods.latent_map.fit import encoders
from cohortatlas.methods.latent_map.fit import training as stack
from cohortatlas.neural import device, replay

ELSEWHERE = torch.device("meta")
NOT_NEEDED = ["pydantic", "pyarrow", "pandas", "sklearn", "numba", "matplotlib", "snakemake"]


class Remote(torch.Tensor):
    """Real numbers that claim to be on another device."""


class TwoDevices(TorchFunctionMode):
    """Refuses what CUDA refuses: mixing devices, and giving its memory to NumPy."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        is_remote = any(isinstance(tensor, Remote) for tensor in tensors)
        if is_remote and function == torch.Tensor.device.__get__:
            return ELSEWHERE
        if is_remote and function in (torch.Tensor.numpy, torch.Tensor.__array__):
            raise RuntimeError("a tensor on the device was given to NumPy")
        has_local = any(not isinstance(t, Remote) and t.dim() for t in tensors)
        if is_remote and (has_local or any(isinstance(arg, np.ndarray) for arg in args)):
            raise RuntimeError(f"{function.__name__} was given tensors on two devices")
        if kwargs.get("device") == ELSEWHERE:
            is_remote, kwargs["device"] = True, "cpu"
        result = function(*args, **kwargs)
        kind = Remote if is_remote and function != torch.Tensor.cpu else torch.Tensor
        return tree_map_only(torch.Tensor, lambda tensor: tensor.as_subclass(kind), result)


class Graph(TorchDispatchMode):
    """As a CUDA graph: recording changes no tensor, and a replay uses the same memory and no Python."""

    def __init__(self):
        super().__init__()
        self.kernels, self.launches = [], 0

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        kernel_call = partial(kernel, *args, **(kwargs or {}))
        result = args[0] if kernel._schema.is_mutable else kernel_call()
        if not all(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(result)):
            raise RuntimeError("a value was read into Python while recording")
        self.kernels.append((kernel_call, result))
        return result

    @torch.inference_mode()
    def replay(self):
        self.launches += 1
        for kernel_call, result in self.kernels:
            for old, new in zip(tree_leaves(result), tree_leaves(kernel_call()), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def train_elsewhere(module, max_epochs):
    """As Lightning does: only parameters and buffers move, and they come back at the end."""
    module._apply(lambda tensor: torch.as_tensor(tensor, device=ELSEWHERE))
    module._device = ELSEWHERE
    for epoch in range(max_epochs):
        module.run_epoch(epoch)
    module.cpu()


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.gpu")


@pytest.mark.parametrize("task", ["code_losses", "latent_losses"])
def test_no_tensor_is_left_on_the_wrong_device(task, benchmark, monkeypatch):
    expected = getattr(benchmark, task)(100)
    for module in (autoencoders, stack):
        monkeypatch.setattr(module, "train", train_elsewhere)
    with TwoDevices():
        np.testing.assert_allclose(getattr(benchmark, task)(100), expected, rtol=1e-5)


def record_graphs(monkeypatch):
    """Replay as on a GPU from now on, and return the list to which each graph is added."""
    graphs = []

    def run_and_record(work):
        work()
        with Graph() as graph:
            work()
        graphs.append(graph)
        return graph.replay

    monkeypatch.setattr(replay, "can_record", lambda _: True)
    monkeypatch.setattr(replay, "run_and_record", run_and_record)
    return graphs


def test_replaying_the_encoders_steps_changes_no_weight(monkeypatch):
    def trained():
        points = np.random.default_rng(0).random((300, 4))
        module = encoders.Encoders(points, 1.0 * (points[:, 0] > 0.7), [0, 1], steps=7, seed=0)
        encoders.train(module, 1)
        return module.state.numpy()

    monkeypatch.setattr(encoders, "STEPS_AT_ONCE", 2)
    expected, graphs = trained(), record_graphs(monkeypatch)
    np.testing.assert_array_equal(trained(), expected)
    assert [graph.launches for graph in graphs] == [2, 0]


def test_replaying_blocks_of_steps_changes_no_weight(benchmark, monkeypatch):
    expected, graphs = benchmark.latent_losses(150), record_graphs(monkeypatch)
    monkeypatch.setattr(stack, "STEPS_AT_ONCE", 2)
    np.testing.assert_array_equal(benchmark.latent_losses(150), expected)
    # Each of the ten epochs has two whole blocks and a short one, and a shape's first call is real.
    assert [graph.launches for graph in graphs] == [19, 9]


@pytest.mark.parametrize("mistake", [lambda t: t + torch.ones(2), lambda t: (2 * t).numpy()])
def test_the_stand_in_device_catches_mistakes(mistake):
    with TwoDevices(), pytest.raises(RuntimeError, match="device"):
        mistake(torch.ones(2, device=ELSEWHERE))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that cannot be used")
def test_a_job_that_holds_a_gpu_which_it_cannot_use_says_why_and_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "DEVICE_FILES", tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    (tmp_path / "nvidia0").touch()
    assert device.best_device().type == "cpu"
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(InputError, match=r"cannot use\. torch .* says: .*(CUDA|NVIDIA)"):
        device.best_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert device.best_device().type == "cpu"


def test_the_benchmark_needs_only_torch_lightning_numpy_and_scipy():
    # Lightning goes first, because it imports whatever it finds installed.
    script = (
        f"import sys, pytorch_lightning; sys.modules.update(dict.fromkeys({NOT_NEEDED}));"
        "import benchmarks.__main__, benchmarks.gpu as gpu;"
        "print([len(task(100)) for task, _ in gpu.TASKS.values()])"
    )
    sizes = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert sizes.strip() == "[4, 108]"

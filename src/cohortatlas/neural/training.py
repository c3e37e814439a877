"""The Lightning core through which both autoencoder methods train.

The networks are so small that the cost of a step is overhead, not arithmetic. So a whole grid of
them is trained as one stack, and one Lightning step covers an epoch.
"""

import logging
import sysconfig
import warnings
from abc import abstractmethod
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from cohortatlas.neural.device import best_device

BETAS = (0.9, 0.999)
EPSILON = 1e-8


class Stack(pl.LightningModule):
    """Networks trained side by side, none affecting another.

    Weights, data and optimiser state are buffers, so that Lightning moves them to the device.
    """

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False

    @abstractmethod
    def run_epoch(self, epoch: int) -> None:
        """Train every member for one pass over the rows; epochs count from 0."""

    def is_finished(self) -> bool:
        """Return whether every member has stopped early."""
        return False

    def training_step(self, epoch: int) -> None:
        """Run one epoch, which Lightning takes for a batch."""
        with torch.no_grad():
            self.run_epoch(epoch)
        self.trainer.should_stop = self.is_finished()

    def configure_optimizers(self) -> None:
        """Give Lightning no optimiser, since a stack updates its own weights."""
        return


def train(stack: Stack, max_epochs: int) -> None:
    """Train on the best device, writing no files; the stack ends on the CPU."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = pl.Trainer(
            accelerator=best_device().type,
            devices=1,
            max_epochs=1,
            barebones=True,
            # Lightning would otherwise take over signals and ranks inside a SLURM job.
            plugins=[LightningEnvironment()],
        )
        # A dead unit's moments decay into denormal numbers, which slow many processors severely.
        torch.set_flush_denormal(True)
        try:
            trainer.fit(stack, train_dataloaders=range(max_epochs))
        finally:
            torch.set_flush_denormal(False)


def can_compile() -> bool:
    """Return whether torch.compile has what it needs: a C++ compiler, and Python's headers."""
    # Imported here, since it is slow to load and short runs never compile.
    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch._inductor.exc import InvalidCxxCompiler

    try:
        get_cpp_compiler()
    except InvalidCxxCompiler:
        return False
    # The folders that torch gives the compiler; the last is that of a macOS framework build.
    folders = [
        Path(sysconfig.get_path("include")),
        Path(sysconfig.get_path("include", scheme="posix_prefix")),
        Path(sysconfig.get_path("stdlib")).parent.parent / "Headers",
    ]
    return any((folder / "Python.h").is_file() for folder in folders)


def adam_corrections(step: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Return the factors that remove the two moments' bias at a step, which counts from 1."""
    return tuple(1 / (1 - beta**step) for beta in BETAS)


def adam_update(
    weights: torch.Tensor,
    gradient: torch.Tensor,
    moments: tuple[torch.Tensor, torch.Tensor],
    rate: torch.Tensor | float,
    corrections: tuple[torch.Tensor, ...],
) -> None:
    """Update weights in place as torch.optim.Adam does, but with a `rate` for each member.

    It takes ready `adam_corrections`, which compiled code would redo for every weight.
    """
    mean, square = moments
    mean.lerp_(gradient, 1 - BETAS[0])
    square.mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
    scale = (square * corrections[1]).sqrt_().add_(EPSILON)
    weights.addcdiv_(mean * (rate * corrections[0]), scale, value=-1)

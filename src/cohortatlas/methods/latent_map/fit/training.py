"""Training a slice of the grid as one stacked model.

Members lie along the last axis of every tensor, so each is a lane of the processor's vectors and
no operation mixes two of them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from cohortatlas.methods.latent_map.fit.grid import Run, TrainedRun, runs_of
from cohortatlas.methods.latent_map.fit.padding import frame_for, pad
from cohortatlas.neural.replay import Replayed
from cohortatlas.neural.training import Stack, adam_corrections, adam_update, can_compile, train
from cohortatlas.stats.seeds import at_most, rng_for

# So that the GPU benchmark runs without pydantic.
if TYPE_CHECKING:
    from cohortatlas.methods.latent_map.settings import GridSettings

LANES = 16
STEPS_AT_ONCE = 128
"""On a GPU, so many steps share one launch."""
# Roughly where compiling pays for itself, in steps of the paper's frame.
STEPS_WORTH_COMPILING = 15_000
PAPER_FRAME_WEIGHTS = 181
# torch already checks the shapes, and precompiling headers is wasted on a single kernel.
COMPILER_OPTIONS: dict[str, Any] = {"size_asserts": False, "cpp_cache_precompile_headers": False}


def train_slice(
    points: np.ndarray, settings: "GridSettings", name: str, seed: int
) -> list[TrainedRun]:
    """Train the named slice on (n, n_features) scaled features."""
    batch_size, part = map(int, name.split("_"))
    points = points[at_most(settings.sample, np.arange(len(points)), rng_for(seed, "sample"))]
    n_features, epochs = points.shape[1], sorted(set(settings.epochs))
    every_run = runs_of(settings, n_features, batch_size)
    if not (runs := every_run[part :: settings.slices]):
        return []
    # The frame and the decision to compile follow the whole grid, so slicing changes no rounding.
    frame = frame_for(every_run, n_features)
    size = max(1, sum(rows * units for rows, units in frame) / PAPER_FRAME_WEIGHTS)
    is_long = size * epochs[-1] * len(points) / batch_size > STEPS_WORTH_COMPILING
    stack = Autoencoders(points, runs, frame, epochs, seed, compiled=is_long and can_compile())
    train(stack, epochs[-1])
    return stack.trained_runs()


def epoch_order(n_rows: int, epoch: int, seed: int) -> np.ndarray:
    """Return the order of the rows in an epoch, which is the same for every run."""
    return rng_for(seed, "order", epoch).permutation(n_rows)


class Autoencoders(Stack):
    """Runs of one batch size, minimising the summed squared error with Adam."""

    points: torch.Tensor
    weights: torch.Tensor
    """(n_weights, n_members), as are Adam's two moments."""
    mean: torch.Tensor
    square: torch.Tensor
    rates: torch.Tensor
    """(n_weights, n_members); zero for padding."""
    is_sigmoid: torch.Tensor
    floors: torch.Tensor
    """(n_layers, n_members); 0 makes a layer ReLU, and minus infinity leaves it linear."""

    def __init__(
        self,
        points: np.ndarray,
        runs: list[Run],
        frame: list[tuple[int, int]],
        epochs: list[int],
        seed: int,
        *,
        compiled: bool,
    ) -> None:
        super().__init__()
        self.runs, self.frame, self.epochs, self.seed = runs, frame, epochs, seed
        self.checkpoints: list[np.ndarray] = []
        # Repeat the last run to fill whole vectors, since a partial one is slower. Eager loops take
        # two vectors at a time and round any remainder differently, so slicing would alter weights.
        lanes = runs + runs[-1:] * (-len(runs) % (LANES if compiled else 2 * LANES))
        self.members = [pad(run, run.first_weights(points.shape[1], seed), frame) for run in lanes]
        weights = np.column_stack([member.weights for member in self.members])
        rates = np.zeros_like(weights)
        for lane, (run, member) in enumerate(zip(lanes, self.members, strict=True)):
            rates[member.own, lane] = run.learning_rate
        functions = np.array([member.functions for member in self.members]).T
        buffers = {
            "points": points,
            "weights": weights,
            "mean": np.zeros_like(weights),
            "square": np.zeros_like(weights),
            "rates": rates,
            "is_sigmoid": functions == "sigmoid",
            "floors": np.where(functions == "relu", 0, -np.inf),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(np.array(values, np.float32, order="C")))
        self.step: Callable[..., None] = torch.compile(
            _step, dynamic=False, options=COMPILER_OPTIONS, disable=not compiled
        )
        self.steps = Replayed(self._steps)

    def run_epoch(self, epoch: int) -> None:
        """Train every member for one pass over the rows, and keep a checkpoint if one is due."""
        n_rows, size = len(self.points), self.runs[0].batch_size
        order = torch.as_tensor(epoch_order(n_rows, epoch, self.seed), device=self.device)
        # A last column marks real rows, so that blank ones can fill the last batch.
        rows = torch.nn.functional.pad(self.points[order], (0, 1), value=1)
        batches = torch.nn.functional.pad(rows, (0, 0, 0, -n_rows % size)).unflatten(0, (-1, size))
        steps = torch.arange(1, len(batches) + 1, device=self.device) + epoch * len(batches)
        corrections = torch.column_stack(adam_corrections(steps.double())).float()
        for first in range(0, len(batches), STEPS_AT_ONCE):
            block = slice(first, first + STEPS_AT_ONCE)
            self.steps(batches[block], corrections[block])
        if epoch + 1 in self.epochs:
            self.checkpoints.append(self.weights.cpu().numpy().copy())

    def _steps(self, block: torch.Tensor, corrections: torch.Tensor) -> None:
        batches = block.unbind()
        # One compilation then serves every batch size, and is cached for the other slices.
        torch._dynamo.maybe_mark_dynamic(batches[0], 0)
        tensors = self.weights, self.mean, self.square, self.rates, self.is_sigmoid, self.floors
        with torch.inference_mode():  # which takes a fifth off the cost of so small an operation
            for batch, correction in zip(batches, corrections.unbind(), strict=True):
                self.step(batch, correction, self.frame, *tensors)

    def trained_runs(self) -> list[TrainedRun]:
        """Return each run's checkpoints, without the padding."""
        weights, n_features = np.stack(self.checkpoints), self.points.shape[1]
        return [
            TrainedRun(run, n_features, self.epochs, weights[:, self.members[lane].own, lane])
            for lane, run in enumerate(self.runs)
        ]


def _step(
    batch: torch.Tensor,
    corrections: torch.Tensor,
    frame: list[tuple[int, int]],
    weights: torch.Tensor,
    mean: torch.Tensor,
    square: torch.Tensor,
    rates: torch.Tensor,
    is_sigmoid: torch.Tensor,
    floors: torch.Tensor,
) -> None:
    """Update every member once. Activations are (n_units, n_rows, n_members)."""
    parts = weights.split([size for rows, units in frame for size in ((rows - 1) * units, units)])
    layers = [
        part.view(n - 1, units, 1, -1) for part, (n, units) in zip(parts[::2], frame, strict=True)
    ]
    target, is_real = batch.T[:-1, :, None], batch[:, -1:]
    sigmoid, floor, last = is_sigmoid.unbind(), floors.unbind(), len(layers) - 1
    units, inputs = [target], []
    for depth, (layer, bias) in enumerate(zip(layers, parts[1::2], strict=True)):
        inputs.append(units[-1].unsqueeze(1))
        sums = (inputs[-1] * layer).sum(0) + bias.unsqueeze(1)
        output = sums.sigmoid()
        if depth < last:  # every member's last layer is sigmoid
            output = _where(sigmoid[depth], output, sums.maximum(floor[depth]))
        units.append(output)

    error = 2 * (units[-1] - target) * is_real
    gradients: list[torch.Tensor] = []
    for depth in reversed(range(len(layers))):
        output = units[depth + 1]
        slope = output.addcmul(output, output, value=-1)
        if depth < last:
            slope = _where(sigmoid[depth], slope, (output > floor[depth]).float())
        error = error * slope
        gradients[:0] = (inputs[depth] * error).sum(2).flatten(0, 1), error.sum(1)
        if depth:
            error = (error * layers[depth]).sum(1)
    adam_update(weights, torch.cat(gradients), (mean, square), rates, corrections.unbind())


def _where(flags: torch.Tensor, if_one: torch.Tensor, if_zero: torch.Tensor) -> torch.Tensor:
    """Choose as `torch.where` does. That is vectorised only when compiled, and `lerp` always."""
    if torch.compiler.is_compiling():
        return torch.where(flags > 0, if_one, if_zero)
    return if_zero.lerp(if_one, flags)

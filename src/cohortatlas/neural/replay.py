"""Launching a run of small kernels as one, by a CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch


class Replayed:
    """Calls a function of tensors, or on a GPU replays the kernels that it once launched.

    The function must work in place, on tensors that stay where they are, and read no value into
    Python. Only its arguments' shapes may decide what it launches.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._recordings: dict[object, tuple[list[torch.Tensor], Callable[[], None]]] = {}

    def __call__(self, *arguments: torch.Tensor) -> None:
        shapes = tuple(argument.shape for argument in arguments)
        if not can_record(arguments[0]):
            self._function(*arguments)
        elif shapes in self._recordings:
            slots, replay = self._recordings[shapes]
            for slot, argument in zip(slots, arguments, strict=True):
                slot.copy_(argument)
            replay()
        else:
            slots = [argument.clone() for argument in arguments]
            # Recording runs nothing, and may not compile or tune a kernel, so a real call is first.
            self._function(*slots)
            self._recordings[shapes] = slots, record(partial(self._function, *slots))


def can_record(tensor: torch.Tensor) -> bool:
    """Return whether the tensor's device has graphs."""
    return tensor.is_cuda


def record(work: Callable[[], None]) -> Callable[[], None]:
    """Record the kernels of some work without running them, and return what launches them all."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay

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
            self._recordings[shapes] = slots, run_and_record(partial(self._function, *slots))


def can_record(tensor: torch.Tensor) -> bool:
    """Return whether the tensor's device has graphs."""
    return tensor.is_cuda


def run_and_record(work: Callable[[], None]) -> Callable[[], None]:
    """Do some work once, and return what launches all its kernels again.

    Recording runs nothing, and may not compile a kernel or set up a library. So the real call comes
    first, on the side stream that is then recorded.
    """
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph.replay

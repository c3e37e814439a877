"""Importing a library without compiling the numba kernels that are never called.

numba compiles a kernel that declares its signature as soon as it is defined. umap-learn and
pynndescent have dozens, which take 37 s after installing, and a layout calls one of them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import numba


class _Deferred:
    """Stands in for a kernel, and compiles its declared signatures when it is first used."""

    def __init__(self, kernel: Any, signatures: Any) -> None:
        self._kernel = kernel
        self._pending = signatures if isinstance(signatures, list) else [signatures]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        # This is how another kernel, as it is compiled, learns the type of this one.
        return getattr(self._compiled() if name == "_numba_type_" else self._kernel, name)

    def __reduce__(self) -> Any:
        return self._compiled().__reduce__()

    def _compiled(self) -> Any:
        # Emptied first, since a recursive kernel asks for itself.
        pending, self._pending = self._pending, []
        for signature in pending:
            self._kernel.compile(signature)
        if pending:
            self._kernel.disable_compile()
        return self._kernel


@contextmanager
def deferred_kernels() -> Iterator[None]:
    """Make the kernels that are defined meanwhile compile on first use, to the same code."""
    njit = numba.njit

    def deferring(signatures: Any = None, **options: Any) -> Any:
        if signatures is None or isinstance(signatures, FunctionType):
            return njit(signatures, **options)
        return lambda function: _Deferred(njit(**options)(function), signatures)

    numba.njit = deferring  # type: ignore[assignment]
    try:
        yield
    finally:
        numba.njit = njit

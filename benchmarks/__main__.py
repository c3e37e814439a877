"""python -m benchmarks [NAME...]: run every module that has a `run()`, or only those named."""

import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.harness import Comparison


def describe(line: Comparison) -> str:
    text = f"  {line.task}: {_cost(line.ours, line.ours_gb)}"
    if line.stock is not None:
        kind = "stock, extrapolated" if line.extrapolated else "stock"
        text += f"; {kind} {_cost(line.stock, line.stock_gb)}; ratio {line.stock / line.ours:,.1f}"
    return f"{text}; {line.quality}" if line.quality else text


def _cost(seconds: float, peak_gb: float | None) -> str:
    time = f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
    return time if peak_gb is None else f"{time}, {peak_gb:.1f} GB"


if __name__ == "__main__":
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    for name in sys.argv[1:] or [name for name in modules if name != "__main__"]:
        if run := getattr(importlib.import_module(f"benchmarks.{name}"), "run", None):
            print(name, flush=True)
            for comparison in run():
                print(describe(comparison), flush=True)

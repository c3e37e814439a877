"""False alarms and misses of the check of a typed value.

Held-out and very ill values should be answered, if need be after one confirmation. Held-out values in
another unit, ten times too large or small, or with the wrong sign should get no answer unasked, unless
a real or very ill patient could have them. The very ill values are model-labelled. The plain rival
asks nothing, and refuses beyond half the training range above it, or half the least value below. Real
columns need COHORTATLAS_DATA.
"""

import os
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison
from cohortatlas.cohort.spread import Spread

SIZES, SEEDS, HELD_OUT = (500, 3_000, 20_000), range(10), 1_000


class Column(NamedTuple):
    ill: tuple[float, ...]
    other_unit: Callable[[np.ndarray], np.ndarray] | None = None


NHANES = {
    "sbp": Column((55, 70, 220, 260), lambda v: v * 0.133),
    "dbp": Column((25, 35, 130, 150), lambda v: v * 0.133),
    "glucose": Column((20, 35, 600, 1000), lambda v: v / 18),
    "hba1c": Column((3.5, 4, 14, 18), lambda v: (v - 2.15) * 10.93),
    "creatinine": Column((0.2, 0.3, 8, 15), lambda v: v * 88.4),
    "ldl": Column((10, 25, 350, 600), lambda v: v / 38.7),
    "hdl": Column((5, 15, 120, 160), lambda v: v / 38.7),
}
CHILDREN = {
    "Temp": Column((33, 35, 41.5, 42.5), lambda v: v * 1.8 + 32),
    "Weight": Column((5, 7, 90, 120), lambda v: v * 1000),
    "WBC": Column((0.3, 1, 50, 100), lambda v: v * 1000),
    "HCT": Column((12, 20, 55, 65), lambda v: v / 100),
    "PLT": Column((3, 10, 800, 1200), lambda v: v * 1000),
    "ALB": Column((12, 20, 55, 60), lambda v: v / 10),
    "AST": Column((5, 10, 1000, 5000), lambda v: v / 60),
    "CK": Column((10, 20, 5000, 20000), lambda v: v / 60),
}
DAYS = {"PLT": CHILDREN["PLT"], "vir": Column((0, 1, 1e11, 1e12))}
SIMULATED = {
    "sodium": Column((108, 118, 158, 175)),
    "potassium": Column((1.8, 2.4, 7.2, 9)),
    "creatinine": Column((20, 30, 700, 1400), lambda v: v / 88.4),
    "crp": Column((0, 0.1, 180, 400)),
    "bnp": Column((5, 10, 20000, 35000)),
    "base excess": Column((-28, -18, 12, 20)),
    "ph": Column((6.8, 7, 7.6, 7.7), lambda v: 10 ** (9 - v)),
    "saturation": Column((60, 75, 99, 100), lambda v: v / 100),
}


def clinic(n: int = 21_000) -> pd.DataFrame:
    """Return the labs of well, metabolic and cardiorenal outpatients."""
    rng = np.random.default_rng(0)
    kind = rng.choice(3, n, p=[0.45, 0.33, 0.22])

    def normal(means: list[float], sd: float) -> np.ndarray:
        return rng.normal(np.array(means)[kind], sd)

    def skewed(medians: list[float], sd: float) -> np.ndarray:
        return rng.lognormal(np.log(medians)[kind], sd)

    labs = [
        normal([140, 139, 136], 2.5).round(),
        normal([4.1, 4.3, 4.8], 0.35).round(1),
        skewed([72, 85, 150], 0.25).round(),
        skewed([1.5, 3, 6], 0.8).round(1),
        skewed([80, 150, 1400], 0.7).round(),
        normal([0, -0.5, -3], 1.8).round(1),
        normal([7.41, 7.4, 7.37], 0.03).round(2),
        (101 - skewed([2.5, 3, 5], 0.45)).round().clip(max=100),
    ]
    return pd.DataFrame(dict(zip(SIMULATED, labs, strict=True)))


def panel() -> Iterator[tuple[str, pd.DataFrame, dict[str, Column]]]:
    """Yield each source's name, rows and columns."""
    yield "simulated", clinic(), SIMULATED
    if folder := os.environ.get("COHORTATLAS_DATA"):
        data = Path(folder)
        yield "NHANES", pd.read_csv(data / "nhanes_mortality/patients.csv.gz"), NHANES
        yield "dengue", pd.read_excel(data / "dengue_tuan2015/children.xls"), CHILDREN
        yield "dengue", pd.read_csv(next(data.glob("dengue_vuong2024/*.csv"))), DAYS


def trials() -> Iterator[tuple[dict[str, object], Spread, np.ndarray]]:
    """Yield what is tried, the training rows' spread, and the values. A small file gives all it has."""
    for source, rows, columns in panel():
        for (name, column), size, seed in product(columns.items(), SIZES, SEEDS):
            real = np.random.default_rng(seed).permutation(rows[name].dropna().to_numpy(float))
            held, spread = real[:HELD_OUT], Spread.of(real[HELD_OUT:][:size])
            possible = np.r_[real, column.ill]
            wrong = {"decimal point": np.r_[held * 10, held / 10], "sign": -held}
            wrong |= {"unit": column.other_unit(held)} if column.other_unit else {}
            kinds = {"held out": held, "very ill": np.array(column.ill)}
            kinds |= {k: v[(v < possible.min()) | (v > possible.max())] for k, v in wrong.items()}
            for kind, values in kinds.items():
                yield {"source": source, "column": name, "size": size, "kind": kind}, spread, values


def judged() -> pd.DataFrame:
    """Return for each trial its number of values, `n`, and how many of them meet each fate."""
    rows = []
    for about, spread, values in trials():
        floor, ceiling = spread.possible()
        is_refused = (values < floor) | (values > ceiling) | spread.is_absurd(values)
        is_outside = spread.is_outside(values)
        fates = {"answered": ~is_outside, "asked": is_outside & ~is_refused, "refused": is_refused}
        fates["rival refused"] = spread.is_far_outside(values)
        rows.append(about | {"n": len(values)} | {fate: own.sum() for fate, own in fates.items()})
    return pd.DataFrame(rows)


def run() -> Iterator[Comparison]:
    start = time.process_time()
    sums = judged().groupby(["size", "kind"], sort=False).sum(numeric_only=True)
    for (size, kind), own in sums.iterrows():
        quality = ", ".join(f"{fate} {n / own['n']:.2%}" for fate, n in own.drop("n").items())
        yield Comparison(f"{size:,} rows, {kind}", time.process_time() - start, quality=quality)

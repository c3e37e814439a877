"""Seeded cohorts with and without classes, in the groups that cluster_panel.py runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product, starmap
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.labelled_tables import known_classes, repository_tables, selections
from cohortatlas.stats.seeds import rng_for

Rng = np.random.Generator
FREE_SHAPES = (
    "stretched", "correlated", "skewed", "skewed_sources", "uniform", "turned_uniform",
    "parabola", "horseshoe", "heavy_tailed", "mixed_types", "counts", "missing_panel", "scores",
    "fanning",
)  # fmt: skip
ARTEFACTS = (
    "floor", "ceiling", "heaping", "detection limit", "zero-inflated", "flag and dose",
    "twin flags", "number and band",
)  # fmt: skip
WARDS = {
    "300, 6 apart": (300, [0.6, 0.4], 6),
    "600, 4.5 apart": (600, [0.5, 0.3, 0.2], 4.5),
    "600, 6 apart": (600, [0.5, 0.3, 0.2], 6),
    "2,000, 4.5 apart": (2_000, [0.5, 0.3, 0.2], 4.5),
    "a class of 5%": (3_000, [0.55, 0.25, 0.15, 0.05], 6),
    "missing as zeros": (800, [0.6, 0.4], 7),
    "no classes": (600, [1], 0),
    "no classes, zeros": (800, [1], 0),
}
FREE_SIZES, FREE_WIDTHS = (300, 600, 1_500, 3_000), (3, 6, 12, 20)


@dataclass(frozen=True)
class Case:
    kind: str
    table: pd.DataFrame
    truth: np.ndarray | None = None


def one_population(shape: str, n: int, width: int, rng: Rng) -> pd.DataFrame:
    """Return a cohort without classes."""
    normal, mixing = rng.normal(size=(n, width)), rng.normal(size=(width, width))
    turn, along = np.linalg.qr(mixing)[0], rng.uniform(-1, 1, n)
    box = rng.uniform(size=(n, width)) * np.r_[4, np.ones(width - 1)]
    related = _correlated(n, width, rng)
    match shape:
        case "stretched":
            values = (normal * np.r_[5, 2, np.ones(width - 2)]) @ turn
        case "correlated":
            values = normal @ mixing + 2 * rng.normal(size=(n, 1))
        case "skewed":
            values = np.exp(related * rng.uniform(0.3, 1, width))
        case "skewed_sources":
            values = rng.gamma(2, size=(n, width)) @ mixing
        case "uniform":
            values = box
        case "turned_uniform":
            values = box @ turn
        case "parabola":
            values = np.c_[normal[:, 0], normal[:, 0] ** 2 / 2 + 0.4 * normal[:, 1], normal[:, 2:]]
        case "horseshoe":
            arc = np.c_[np.cos(2 * along), np.sin(2 * along), np.zeros((n, width - 2))]
            values = (arc + rng.uniform(0.1, 0.25) * normal) @ turn
        case "heavy_tailed":
            values = related / np.sqrt(rng.chisquare(4, (n, 1)) / 4)
        case "mixed_types":
            return _as_mixed_types(_correlated(n, width + 4, rng), rng)
        case "fanning":
            severity, noise = rng.gamma(4, 0.5, (n, 1)), _correlated(n, width + 4, rng)
            latent = severity * rng.normal(size=width + 4) + noise * (0.2 + 0.4 * severity)
            return _as_mixed_types((latent - latent.mean(axis=0)) / latent.std(axis=0), rng)
        case "counts":
            values = rng.poisson(rng.gamma(2, 0.5, (n, 1)) * rng.uniform(0.2, 3, width))
        case "missing_panel":
            is_missing = (rng.random((n, 1)) < 0.35) & (np.arange(width) >= width // 3)
            values = np.where(is_missing, np.nan, related)
        case "scores":
            values = np.digitize(related + rng.normal(0, 0.5, width), [-0.5, 0.3, 1, 1.6])
    return pd.DataFrame(values).add_prefix("x")


def planted_labs(n: int, k: int, distance: float, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
    """Return classes in 14 correlated labs, 5 of them log-normal, among noise and unrelated flags.

    The nearest two centres are `distance` apart by Mahalanobis, and a tenth of values is missing.
    """
    truth = rng.choice(k, n, p=rng.dirichlet(np.full(k, 10)))
    root = np.linalg.cholesky(np.corrcoef(_correlated(5_000, 14, rng).T))
    labs = (_centres(k, 14, distance, rng)[truth] + rng.normal(size=(n, 14))) @ root.T
    labs[:, :5] = np.exp(0.6 * labs[:, :5])
    values = np.c_[labs, rng.normal(size=(n, 8))] * 10 ** rng.uniform(-1, 2, 22)
    table = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values)).add_prefix("x")
    flags = {f"flag{i}": 1 * (rng.random(n) < rng.uniform(0.1, 0.5)) for i in range(4)}
    return table.assign(sex=rng.choice(["F", "M"], n), **flags), truth


def planted(kind: str, n: int, rng: Rng) -> Case:
    """Return a cohort with classes."""
    if kind.startswith("labs"):
        distance = float(kind.split()[1])
        return Case(kind, *planted_labs(n, 4 if distance == 5 else 3, distance, rng))
    shares = {"rare class": [0.6, 0.35, 0.05], "many": [1 / 7] * 7}.get(kind, [0.5, 0.3, 0.2])
    k = len(shares)
    truth, normal = rng.choice(k, n, p=shares), rng.normal(size=(n, 12))
    centres = _centres(k, 12, 6, rng)[truth]
    match kind:
        case "rare class" | "many":
            values = centres + normal
        case "unequal spreads":
            values = centres + normal * rng.uniform(0.5, 1.6, (k, 12))[truth]
        case "flags":
            chances = np.where(np.arange(24) % 4 == np.arange(k)[:, None], 0.75, 0.1)
            values = 1 * (rng.random((n, 24)) < chances[truth])
        case "mixed types":
            latent = centres + _correlated(n, 12, rng)
            return Case(kind, _as_mixed_types(latent / latent.std(axis=0), rng), truth)
    return Case(kind, pd.DataFrame(values).add_prefix("x"), truth)


def irregular(n: int, k: int, distance: float, rng: Rng) -> Case:
    """Return classes of unequal sizes, each with skewed, bent factors of its own, in 18 columns.

    The nearest two centres are `distance` apart, in units of the noise that all classes share.
    """
    truth = rng.choice(k, n, p=rng.dirichlet(np.full(k, 5)))
    factors = (rng.gamma(4, size=(n, 2)) - 4) / 2
    factors = np.c_[factors, (np.square(factors[:, 0]) - 1) / 4]
    own = np.einsum("nf,nfd->nd", factors, rng.normal(0, 0.8, (k, 3, 18))[truth])
    latent = _centres(k, 18, distance, rng)[truth] + own + rng.normal(size=(n, 18))
    latent /= latent.std(axis=0)
    labs = pd.DataFrame(np.c_[latent[:, 6:12], np.exp(0.6 * latent[:, 12:])]).add_prefix("lab")
    return Case(
        f"{k} classes, {distance} apart", labs.join(_as_mixed_types(latent[:, :6], rng)), truth
    )


def ward(n: int, shares: list[float], distance: float, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a ward's rounded labs, scores and flags, with a missing panel and columns of noise.

    Each class lies `distance` from the first in five of twelve traits, before a severity that they
    share and before scores and flags coarsen them. So what is recorded puts classes closer.
    """
    truth, centres = rng.choice(len(shares), n, p=shares), np.zeros((len(shares), 12))
    for centre in centres[1:]:
        centre[rng.choice(12, 5, replace=False)] = rng.choice([-1, 1], 5) * distance / np.sqrt(5)
    severity = rng.normal(0, 0.5, (n, 1)) * rng.choice([-1, 1], 12)
    z = (centres[truth] + rng.normal(size=(n, 12)) + severity).T
    columns = {
        "crp": np.exp(2 + 0.7 * z[0]).round(1).clip(1),
        "creatinine": (40 + np.exp(3.7 + 0.4 * z[1])).round(),
        "alt": np.exp(3 + 0.5 * z[2]).round(),
        "lactate": np.exp(0.4 + 0.3 * z[3]).round(1),
        "sbp": (125 + 10 * z[4]).round(),
        "pulse": (85 + 8 * z[5]).round(),
        "haemoglobin": (12 + z[6]).round(1),
        "albumin": (36 + 3 * z[7]).round(),
        "nyha": 1 + np.digitize(z[8], [-0.7, 0.5, 1.6]),
        "pain": (4 + 1.5 * z[9]).round().clip(0, 10),
        "diabetes": 1 * (z[10] > 0.7),
        "fibrillation": np.where(z[11] > 1, "yes", "no"),
    }
    table = pd.DataFrame(columns).mask(rng.random((n, 12)) < 0.07)
    table.loc[rng.random(n) < 0.25, ["alt", "albumin"]] = np.nan
    noise = {f"noise{j}": rng.gamma(1 + j, size=n).round(2) for j in range(5)}
    return table.assign(**noise, sex=rng.choice(["F", "M"], n), site=rng.choice([*"ABC"], n)), truth


def with_artefact(kind: str, n: int, k: int, rng: Rng) -> Case:
    """Return k classes 8 standard deviations apart, or one population, and an awkward column or two.

    These follow the classes and a severity that varies within them, but add no class.
    """
    truth, severity = rng.integers(k, size=n), rng.normal(size=(n, 1))
    centres = _centres(k, 6, 8, rng)[truth] if k > 1 else 0
    table = pd.DataFrame(centres + rng.normal(size=(n, 6)) + 0.5 * severity).add_prefix("x")
    z, other = (0.5 * severity + 0.87 * rng.normal(size=(n, 2)) + 1.5 * (truth[:, None] % 2)).T
    dose = np.exp(rng.normal(3, 0.4, n)).round()
    age = (20 + 70 * z.argsort().argsort() / n).round()
    columns = {
        "floor": [(z + 1.5 * (truth % 2)).round().clip(0, 5)],
        "ceiling": [(15 - 3 * z).round().clip(3, 15), (99 - 2 * other).round().clip(max=100)],
        "heaping": [np.where(rng.random(n) < 0.7, (120 + 9 * z).round(-1), (120 + 9 * z).round())],
        "detection limit": [np.exp(z).clip(min=1).round(2)],
        "zero-inflated": [dose * (z > 0.5)],
        "flag and dose": [1 * (z > 0.5), dose * (z > 0.5)],
        "twin flags": [1 * (z > 0.5), 1 * (z + 0.2 * other > 0.5)],
        "number and band": [age, np.digitize(age, [40, 65])],
    }[kind]
    table = table.assign(**{f"awkward{j}": column for j, column in enumerate(columns)})
    return Case(kind, table, truth if k > 1 else None)


def with_mistakes(kind: str, n: int, k: int, rng: Rng) -> Case:
    """Return k classes 6 standard deviations apart, or one population, as they were badly recorded.

    Either 1% of measurements have a slipped decimal point, or four records were copied many times.
    """
    truth = rng.choice(k, n, p=rng.dirichlet(np.full(k, 10)))
    latent = _correlated(n, 12, rng) + (_centres(k, 12, 6, rng)[truth] if k > 1 else 0)
    latent /= latent.std(axis=0)
    values = np.c_[100 + 12 * latent[:, :6], np.exp(2 + 0.5 * latent[:, 6:])].round(1)
    rows = np.arange(n)
    if kind == "slips":
        values *= 10.0 ** rng.choice([-1, 0, 1], values.shape, p=[0.005, 0.99, 0.005])
    else:
        rows = np.r_[rows, np.arange(4).repeat(n // 20)]
    table = pd.DataFrame(values[rows]).add_prefix("x")
    return Case(kind, table, truth[rows] if k > 1 else None)


def cases(group: str, *, kept: bool) -> Iterator[Case]:
    """Yield a group's cohorts: the kept ones, or those for tuning."""
    seed = int(kept)
    match group:
        case "free":
            for n, width, shape in product(FREE_SIZES, FREE_WIDTHS, FREE_SHAPES):
                rng = rng_for(seed, shape, n, width)
                yield Case(shape, one_population(shape, n, width, rng))
        case "planted":
            labs = ["labs 8", "labs 5", "labs 3.5"]
            for repeat, kind in product((0, 2, 4, 6), labs):
                yield planted(kind, 3_000, rng_for(seed + repeat, kind))
            others = ["rare class", "many", "unequal spreads", "flags", "mixed types"]
            for n, kind in product((300, 1_500), labs + others):
                yield planted(kind, n, rng_for(seed, kind, n))
        case "wards":
            for (kind, (n, shares, distance)), repeat in product(WARDS.items(), (0, 2, 4)):
                rng = rng_for(seed + repeat, kind)
                table, truth = ward(n, shares, distance, rng)
                if "zeros" in kind:
                    table = table.fillna({"alt": 0, "albumin": 0})
                yield Case(kind, table, truth if len(shares) > 1 else None)
        case "artefacts":
            for kind, (n, k) in product(ARTEFACTS, [(900, 1), (900, 2), (1_500, 3)]):
                yield with_artefact(kind, n, k, rng_for(seed, kind, k))
        case "irregular":
            for n, k, distance in product((900, 3_000), (3, 5, 8, 12), (5, 8)):
                yield irregular(n, k, distance, rng_for(seed, "irregular", n, k, distance))
        case "mistakes":
            for n, k, kind in product((600, 2_000), (1, 3, 5, 8), ("slips", "copies")):
                yield with_mistakes(kind, n, k, rng_for(seed, kind, n, k))
        case "large":
            yield planted("labs 5", 100_000, rng_for(seed, "large"))
            for shape in ("mixed_types", "horseshoe"):
                yield Case(shape, one_population(shape, 100_000, 12, rng_for(seed, shape)))
        case "real":
            yield from starmap(Case, known_classes())
        case "repositories":
            yield from starmap(Case, repository_tables(kept=kept))
        case "selections":
            yield from starmap(Case, selections(kept=kept))


def _correlated(n: int, width: int, rng: Rng) -> np.ndarray:
    """Standard normal columns that share up to three factors."""
    loadings = rng.normal(size=(min(3, width // 3), width))
    values = rng.normal(size=(n, len(loadings))) @ loadings + rng.normal(size=(n, width))
    return values / np.sqrt(1 + np.square(loadings).sum(axis=0))


def _centres(k: int, width: int, distance: float, rng: Rng) -> np.ndarray:
    centres = rng.normal(size=(k, width))
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return (centres - centres.mean(axis=0)) * distance / apart[apart > 0].min()


def _as_mixed_types(latent: np.ndarray, rng: Rng) -> pd.DataFrame:
    """Record columns in turn as a vital sign, a lab, a flag, a score, a count and a category."""
    kinds: list[Callable[[np.ndarray], Any]] = [
        lambda z: (120 + 15 * z).round(),
        lambda z: np.exp(0.7 * z).round(2),
        lambda z: 1 * (z > rng.uniform(0, 1.2)),
        lambda z: np.digitize(z, [-0.5, 0.4, 1.2]),
        lambda z: rng.poisson(np.exp(0.7 * z)),
        lambda z: np.array(["low", "usual", "high"])[np.digitize(z, [-0.6, 0.8])],
    ]
    table = pd.DataFrame({f"x{j}": kinds[j % 6](z) for j, z in enumerate(latent.T)})
    return table.mask(rng.random(table.shape) < 0.05)

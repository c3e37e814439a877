"""Clouds of points whose clusters, or lack of them, are known."""

import numpy as np

SHAPES = ["stretched", "correlated", "skewed", "uniform"]
HARDER_SHAPES = ["heavy_tailed", "skewed_and_correlated", "flags", "counts", "gappy"]


def cluster_free(shape, n, width, rng):
    normal = rng.normal(size=(n, width))
    mixing = rng.normal(size=(width, width))
    match shape:
        case "stretched":
            return normal * np.r_[5, 2, np.ones(width - 2)]
        case "correlated":
            return normal @ mixing + 2 * rng.normal(size=(n, 1))
        case "skewed":
            return np.exp(normal)
        case "uniform":
            return rng.uniform(size=(n, width)) * np.r_[4, np.ones(width - 1)]
        case "turned_uniform":
            return cluster_free("uniform", n, width, rng) @ np.linalg.qr(mixing)[0]
        case "bent":
            angle = rng.uniform(-2, 2, n)
            return np.c_[np.cos(angle), np.sin(angle)] @ mixing[:2] + 0.3 * normal
        case "heavy_tailed":
            return rng.standard_t(2.5, size=(n, width))
        case "skewed_and_correlated":
            return np.exp(0.6 * normal + 0.6 * rng.normal(size=(n, 1)))
        case "flags":
            return 1.0 * (rng.uniform(size=(n, width)) < rng.uniform(0.05, 0.5, width))
        case "counts":
            return rng.poisson(rng.gamma(2, 0.5, (n, 1)) * rng.uniform(0.2, 3, width))
        case "gappy":
            return np.where(rng.uniform(size=(n, 1)) < 0.25, np.nan, np.exp(normal))


def planted(shares, n, width, rng, distance=8):
    """Unit Gaussians whose nearest two centres are `distance` apart."""
    centres = rng.normal(size=(len(shares), width))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= distance / gaps[gaps > 0].min()
    truth = rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))
    return centres[truth] + rng.normal(size=(n, width)), truth


def heaped_columns(kind, normal, rng):
    """A normal score as a column or two whose values pile up, the first at its least below 0."""
    is_high, dose = normal > 0, rng.gamma(8, 2, len(normal)).round()
    match kind:
        case "floor":
            return np.ceil(normal).clip(0, 5)[:, None]
        case "zero-inflated":
            return (is_high * dose)[:, None]
        case "flag and dose":
            return np.c_[is_high, is_high * dose]
        case "twin flags":
            return np.c_[is_high, normal + rng.normal(0, 0.2, len(normal)) > 0]
        case "band and number":
            return np.c_[is_high, normal.argsort().argsort() * 70 // len(normal)]

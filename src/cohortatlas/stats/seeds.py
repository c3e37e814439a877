"""Random streams named by purpose, so that no result depends on the order of jobs."""

import hashlib

import numpy as np


def seed_for(seed: int, *purpose: object) -> int:
    """Return a purpose's seed. It has 31 bits, which every library accepts."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def rng_for(seed: int, *purpose: object) -> np.random.Generator:
    """Return a purpose's random stream."""
    return np.random.default_rng(seed_for(seed, *purpose))


def at_most(limit: int, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the rows, or a sorted random sample of them if there are more than the limit."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))

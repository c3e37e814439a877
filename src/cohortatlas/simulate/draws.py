"""Random draws that the simulators share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def simulated_ids(rows: int) -> pd.Series:
    """Return ids that mark every row as simulated, wherever it ends up."""
    return "SIM-" + pd.Series(np.arange(1, rows + 1)).astype("str")


def coin(rng: np.random.Generator, chance: np.ndarray | float, rows: int) -> np.ndarray:
    """Draw yes or no with the given chances."""
    return rng.random(rows) < chance


def logistic(log_odds: np.ndarray) -> np.ndarray:
    """Convert log-odds to probabilities."""
    return 1 / (1 + np.exp(-log_odds))


def logit(chance: np.ndarray | float) -> np.ndarray:
    """Convert probabilities to log-odds."""
    return np.log(chance / (1 - chance))


def pick(rng: np.random.Generator, weights: Mapping[str, float], rows: int) -> np.ndarray:
    """Draw a category for each row, by the given weights."""
    shares = np.array(list(weights.values())) / sum(weights.values())
    return rng.choice(np.array(list(weights), object), rows, p=shares)


def pick_within(
    rng: np.random.Generator, groups: np.ndarray, weights: Mapping[str, Mapping[str, float]]
) -> np.ndarray:
    """Draw a category for each row, by the weights of the row's group."""
    picked = np.empty(len(groups), object)
    for group, within in weights.items():
        picked[groups == group] = pick(rng, within, int(np.sum(groups == group)))
    return picked


def by_group(groups: np.ndarray, values: Mapping[str, object]) -> np.ndarray:
    """Return each row's group's value, or row of values."""
    return np.array(list(values.values()))[pd.Index(values).get_indexer(groups)]


def with_missing(
    rng: np.random.Generator, values: np.ndarray, chance: np.ndarray | float
) -> np.ndarray:
    """Return the values with some made missing at random."""
    return np.where(coin(rng, chance, len(values)), np.nan, values)

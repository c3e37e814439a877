"""Random draws that the simulators share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def simulated_ids(rows: int) -> pd.Series:
    """Ids that mark every row as simulated, wherever it ends up."""
    return "SIM-" + pd.Series(np.arange(1, rows + 1)).astype("str")


def coin(rng: np.random.Generator, chance: np.ndarray | float, rows: int) -> np.ndarray:
    return rng.random(rows) < chance


def logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def logit(chance: np.ndarray | float) -> np.ndarray:
    return np.log(chance / (1 - chance))


def pick(rng: np.random.Generator, weights: Mapping[str, float], rows: int) -> np.ndarray:
    shares = np.array(list(weights.values())) / sum(weights.values())
    return rng.choice(np.array(list(weights), object), rows, p=shares)


def pick_within(
    rng: np.random.Generator, groups: np.ndarray, weights: Mapping[str, Mapping[str, float]]
) -> np.ndarray:
    """A category for each row, by the weights of the row's group."""
    picked = np.empty(len(groups), object)
    for group, within in weights.items():
        picked[groups == group] = pick(rng, within, int(np.sum(groups == group)))
    return picked


def by_group(groups: np.ndarray, values: Mapping[str, object]) -> np.ndarray:
    """Each row's group's value, or row of values."""
    return np.array(list(values.values()))[pd.Index(values).get_indexer(groups)]


def with_gaps(
    rng: np.random.Generator, values: np.ndarray, chance: np.ndarray | float
) -> np.ndarray:
    return np.where(coin(rng, chance, len(values)), np.nan, values)

"""Balancing classes by drawing as many from each as the smallest has."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.stats.seeds import rng_for


def undersample(classes: np.ndarray | pd.Categorical, rng: np.random.Generator) -> np.ndarray:
    """Return sorted positions of a balanced sample."""
    codes, distinct = pd.factorize(classes, sort=True)
    members = [np.flatnonzero(codes == code) for code in range(len(distinct))]
    smallest = min(map(len, members))
    return np.sort(np.concatenate([rng.choice(m, smallest, replace=False) for m in members]))


def balanced_training_rows(study: Study, group: str | None, draw: int = 0) -> np.ndarray:
    """Return training rows balanced over the group; all of them if there is no group."""
    rows = study.rows("train")
    if group is None:
        return rows
    rng = rng_for(study.seed, "undersample", draw)
    return rows[undersample(study.cohort.labels(group)[rows], rng)]

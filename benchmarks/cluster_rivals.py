"""The plain ways to find classes, which cluster_panel.py runs beside stable_clusters."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

from benchmarks.cluster_cohorts import Case


def standardised(table: pd.DataFrame) -> np.ndarray:
    """Return the columns one-hot coded, standardised and mean-imputed, as rivals are given them."""
    coded = pd.get_dummies(table, drop_first=True).astype(float)
    return ((coded - coded.mean()) / coded.std()).fillna(0).to_numpy()


def k_means(case: Case) -> dict[str, Any]:
    """Choose k from 2 to 8 by silhouette."""
    points = standardised(case.table)
    fits = [KMeans(k, n_init=5, random_state=0).fit_predict(points) for k in range(2, 9)]
    scores = [silhouette_score(points, own, sample_size=2_000, random_state=0) for own in fits]
    return {"labels": fits[int(np.argmax(scores))]}


def mixture(case: Case) -> dict[str, Any]:
    """Choose k from 1 to 8, and the kind of covariance, by BIC."""
    points = standardised(case.table)
    fits = [
        GaussianMixture(k, covariance_type=kind, random_state=0).fit(points)
        for k, kind in product(range(1, 9), ("diag", "tied", "full"))
    ]
    return {"labels": min(fits, key=lambda own: own.bic(points)).predict(points)}


def stepmix(case: Case) -> dict[str, Any]:
    """Choose k up to 6 by BIC, on winsorised numbers and on flags; from 2 if there are classes."""
    from stepmix.stepmix import StepMix
    from stepmix.utils import get_mixed_descriptor

    coded = pd.get_dummies(case.table, drop_first=True).astype(float)
    flags = [name for name in coded if coded[name].dropna().isin([0, 1]).all()]
    numbers = coded.drop(columns=flags)
    coded[numbers.columns] = numbers.clip(numbers.quantile(0.01), numbers.quantile(0.99), axis=1)
    varying = [name for name in numbers if coded[name].nunique() > 1]
    kinds = {"continuous_nan": varying, "binary_nan": flags}
    data, measurement = get_mixed_descriptor(coded, **{k: v for k, v in kinds.items() if v})
    fits = [
        StepMix(k, measurement=measurement, random_state=0, progress_bar=0).fit(data)
        for k in range(1 if case.truth is None else 2, 7)
    ]
    # A fit in which a variance collapses has no BIC.
    bics = np.nan_to_num([own.bic(data) for own in fits], nan=np.inf)
    return {"labels": fits[bics.argmin()].predict(data)}

"""PCA and factor analysis, with which the networks are compared."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.decomposition import FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

from cohortatlas.methods.code_clusters.encoder import Encoder

FACTOR_STEPS = 15


def linear_encoders(codes: sparse.csr_array, size: int, seed: int) -> dict[str, Encoder]:
    """Both are fitted to the covariance, so the patients' matrix is never made dense."""
    codes = codes.astype(float)
    mean = codes.mean(axis=0)
    covariance = (codes.T @ codes).toarray() / codes.shape[0] - np.outer(mean, mean)
    # The ridge keeps a code that duplicates another from becoming a factor without noise.
    variances, axes = np.linalg.eigh(covariance + 1e-3 * np.eye(len(mean)))
    size = min(size, len(mean))
    half = (axes * np.sqrt(variances * len(mean))).T
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        factors = FactorAnalysis(size, max_iter=FACTOR_STEPS, random_state=seed)
        factors.fit(np.vstack([half, -half]))
    projections = {
        "PCA": axes[:, ::-1][:, :size],
        "Factor analysis": factors.transform(np.eye(len(mean))),
    }
    return {
        name: Encoder([np.vstack([weights, -mean @ weights])], rectified=False)
        for name, weights in projections.items()
    }

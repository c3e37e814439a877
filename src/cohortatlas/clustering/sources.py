"""One population whose numbers are sums of independent sources, each with a single peak.

It can be flat or skewed in several directions at once, which need not be those of the columns.
"""

import warnings

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from cohortatlas.clustering.curve import single_peaked

EDGES = np.linspace(-8, 8, 129)
"""Of the histogram of a source, in standard deviations."""
MAX_SOURCES = 20
MIN_EVIDENCE = 6
"""Nats in all, on training patients, before a source is taken not to be Gaussian."""


def gain_over_gaussian(training: np.ndarray, held_out: np.ndarray, seed: int) -> np.ndarray:
    """Return how much likelier each held-out row (..., d) is from such sources than a Gaussian."""
    gains = np.zeros(held_out.shape[:-1])
    if not training.shape[1]:
        return gains
    centre = training.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(training.T)))
    sphering = (axes / np.sqrt(variances.clip(min=1e-12)))[:, variances > 1e-6][:, -MAX_SOURCES:]
    own, new = (training - centre) @ sphering, (held_out - centre) @ sphering
    if own.shape[1] > 1:
        # Gaussian sources have no direction to converge on, and need none.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            turn = FastICA(whiten=False, max_iter=30, random_state=seed).fit(own).components_.T
        own, new = own @ turn, new @ turn
    for seen, unseen in zip(own.T, np.moveaxis(new, -1, 0), strict=True):
        ratios, middles = _log_ratios(seen), (EDGES[1:] + EDGES[:-1]) / 2
        if np.interp(seen, middles, ratios).sum() > MIN_EVIDENCE:
            gains += np.interp(unseen, middles, ratios)
    return gains


def _log_ratios(source: np.ndarray) -> np.ndarray:
    """In each bin, the log of a smooth single-peaked density over the standard normal one."""
    counts = np.histogram(source, EDGES)[0] + 1e-3
    peaked = single_peaked(counts, np.ones(len(counts)))
    smooth = gaussian_filter1d(peaked, 0.6 * len(source) ** -0.2 / np.diff(EDGES)[0])
    normal = np.abs(np.diff(norm.sf(np.abs(EDGES))))
    return np.log(0.99 * smooth / smooth.sum() / normal + 0.01)

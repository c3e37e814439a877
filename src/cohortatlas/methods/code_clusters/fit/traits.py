"""The rival to classes: one population whose patients differ by degrees.

Each patient has a level of health-care use, whose distribution is free, and a few normal traits
that raise or lower the log-rates of the codes that mark the classes. This is an item response model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.stats import chi2, norm, qmc

from cohortatlas.methods.code_clusters.fit.refinement import CodeSets
from cohortatlas.methods.code_clusters.mixture import LOG_USE, USE_WEIGHTS, Mixture, normalised

MAX_TRAITS = 4
# Only codes that differ between the classes at this level get loadings; others would add noise.
MARKER_P = 0.03
# Patients are integrated over this many quasi-random combinations of use and traits.
NODES = 512
STEPS = 20
# Precisions of the normal priors on coefficients that are fitted, and on those that are held.
FREE, HELD = 0.5, 1e6


@dataclass(frozen=True)
class Traits:
    """One population with graded traits."""

    nodes: np.ndarray
    """Shape (NODES, 2 + n_traits): a one, the log of use, and the traits."""
    shares: np.ndarray
    """The share of patients at each node."""
    coefficients: np.ndarray
    """Shape (n_codes, 2 + n_traits), of the log-rates."""

    @classmethod
    def fit(cls, code_sets: CodeSets, classes: Mixture) -> Self:
        """Fit by EM to patients who all have a code, starting from how the classes differ."""
        n_traits, is_marker = min(classes.k - 1, MAX_TRAITS), _markers(classes)
        points = qmc.Sobol(1 + n_traits, seed=0).random(NODES)
        level = np.searchsorted(USE_WEIGHTS.cumsum()[:-1], points[:, 0])
        nodes = np.column_stack([np.ones(NODES), LOG_USE[level], norm.ppf(points[:, 1:])])
        products = np.einsum("na,nb->nab", nodes, nodes).reshape(NODES, -1)

        start = _start(classes, is_marker, n_traits)
        prior = start * (np.arange(2 + n_traits) < 2)
        precision = np.where(is_marker[:, None] | (np.arange(2 + n_traits) == 0), FREE, HELD)
        traits = cls(nodes, np.full(NODES, 1 / NODES), start)
        for _ in range(STEPS):
            rates, (_, mass, total) = traits._rates(), traits._joint(code_sets.codes)
            mass *= (code_sets.weights / total)[:, None]
            # EM restores the patients who would have had no code at all.
            blank = traits.shares * np.exp(-rates.sum(axis=0))
            sizes = mass.sum(axis=0) + blank * code_sets.weights.sum() / max(1 - blank.sum(), 0.01)
            chance = -np.expm1(-rates)
            gradient = (rates * (code_sets.codes.T @ mass / chance - sizes)) @ nodes
            gradient -= precision * (traits.coefficients - prior)
            information = (sizes * rates**2 * np.exp(-rates) / chance) @ products
            information = information.reshape(*gradient.shape, -1)
            information += precision[..., None] * np.eye(2 + n_traits)
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            # Each loading's prior narrows to its own size, or chance markers would add noise.
            variances = np.linalg.inv(information).diagonal(axis1=1, axis2=2)
            moments = (np.square(traits.coefficients + step) + variances)[is_marker, 2:]
            precision[is_marker, 2:] = (1 / moments).clip(FREE, HELD)
            step /= np.abs(step).max(axis=1, keepdims=True).clip(min=1)
            shares = np.bincount(level, sizes + 1e-3)[level] / np.bincount(level)[level]
            traits = cls(nodes, shares / shares.sum(), traits.coefficients + step)
        return traits

    def log_likelihoods(self, codes: sparse.csr_array) -> np.ndarray:
        """Return the log-likelihood of each patient's codes."""
        return self._joint(codes)[0]

    def _rates(self) -> np.ndarray:
        return np.exp((self.coefficients @ self.nodes.T).clip(-20, 2), dtype=np.float32)

    def _joint(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rates = self._rates()
        offsets = np.log(self.shares, dtype=np.float32) - rates.sum(axis=0)
        return normalised(codes, np.log(np.expm1(rates)), offsets)


def _markers(classes: Mixture) -> np.ndarray:
    """Return which codes differ between the classes by more than their numbers of codes do."""
    counts = classes.counts
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    deviation = (np.square(counts - expected) / (expected + 0.5)).sum(axis=0)
    return deviation > chi2.isf(MARKER_P, classes.k - 1)


def _start(classes: Mixture, is_marker: np.ndarray, n_traits: int) -> np.ndarray:
    """Return coefficients whose traits lie along the classes' principal components."""
    shares, roots = classes.sizes / classes.sizes.sum(), np.sqrt(classes.rates)
    weights = np.sqrt(shares)[:, None]
    scores = weights * np.linalg.svd(weights * (roots - shares @ roots))[0][:, :n_traits]
    loadings = (np.log(classes.rates).T @ scores).clip(-1.5, 1.5) * is_marker[:, None]
    return np.column_stack([np.log(shares @ classes.rates), classes.sensitivity, loadings])

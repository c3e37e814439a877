"""A model of the codes themselves: each cluster has its own rates, and each patient a level of
health-care use.

Heavy users collect more of many codes at once, which a plain Bernoulli mixture would take for
further clusters. Here a code is recorded with chance 1 - exp(-rate * use ** s), where the rate
is the cluster's, use varies between patients, and s is the code's sensitivity to use.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

MAX_CODES = 500
# The prior log-odds against a cluster's rate of a code differing from the background.
PRIOR_LOG_ODDS_AGAINST = 4.0
BACKGROUND_ROUNDS = 2
# Added to the Fisher information, so that a few patients cannot move a sensitivity far.
DAMPING = 5.0
MAX_SENSITIVITY = 1.3

# Levels of use, weighted by a gamma-like left tail and a log-normal right one. Were the weights
# fitted, use could split in two and stand in for a pair of clusters.
LOG_USE = np.linspace(-3, 3.6, 12)
USE_WEIGHTS = np.exp(-np.where(LOG_USE < 0, np.hypot(1, 1.5 * LOG_USE) - 1, LOG_USE**2 / 2))
USE_WEIGHTS /= USE_WEIGHTS.sum()


@dataclass(frozen=True)
class Mixture:
    """A mixture over clusters and levels of use, held as its expected counts."""

    by_use: np.ndarray
    """Shape (k, n_levels): training patients in each cluster, at each level of use."""
    counts: np.ndarray
    """Shape (k, n_codes): each cluster's patients with each code."""
    sensitivity: np.ndarray
    """Shape (n_codes,)."""
    background_rounds: int = 0
    """With none, as in saved models that do not say, the background is everybody's rate."""

    @classmethod
    def of(cls, by_use: np.ndarray, counts: np.ndarray, sensitivity: np.ndarray) -> Self:
        """Build a mixture from expected counts, with the background estimated in rounds."""
        return cls(by_use, counts, sensitivity, BACKGROUND_ROUNDS)

    @classmethod
    def from_labels(
        cls, codes: sparse.csr_array, labels: np.ndarray, sensitivity: np.ndarray, k: int = 0
    ) -> Self:
        """Build the mixture of patients with given clusters, of which there are at least k."""
        members = np.eye(max(k, labels.max() + 1))[labels]
        return cls.of(
            np.outer(members.sum(axis=0), USE_WEIGHTS), (codes.T @ members).T, sensitivity
        )

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.by_use)

    @property
    def sizes(self) -> np.ndarray:
        """The expected training patients in each cluster."""
        return self.by_use.sum(axis=1)

    @cached_property
    def _exposure(self) -> np.ndarray:
        return np.exp(LOG_USE[:, None] * self.sensitivity).astype(np.float32)

    @cached_property
    def rates(self) -> np.ndarray:
        """Each cluster's rate of each code, of shape (k, n_codes).

        Rates are shrunk to the background unless clearly different, or rare codes would add noise.
        """
        sizes, everybody = self.sizes[:, None], self.by_use.sum(axis=0, keepdims=True)
        pooled = self._rates_giving((self.counts.sum(axis=0) + 0.5) / (sizes.sum() + 1), everybody)
        expected = _prevalence(self._at_each_level(pooled), _shares(self.by_use))
        for _ in range(self.background_rounds):
            expected = self._background(expected)
        own, differs = self._own_against(expected)
        return self._rates_giving(expected + differs * (own - expected), self.by_use)

    def _own_against(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's own prevalences, and the chance that they differ from those expected."""
        sizes = self.sizes[:, None]
        own = (self.counts + expected) / (sizes + 1)
        # SciPy's rel_entr is not vectorised, and took a quarter of a fit's time.
        lacking = np.maximum(1 - own, 1e-300)
        divergence = own * np.log(own / expected) + lacking * np.log(lacking / (1 - expected))
        return own, expit(sizes * divergence - PRIOR_LOG_ODDS_AGAINST)

    def _background(self, expected: np.ndarray) -> np.ndarray:
        """Rescaled by code and by cluster, leaving out each cluster's own marks.

        Otherwise a small cluster would be expected to have some of every other's typical codes,
        and many patients without codes would halve what is expected of the rest.
        """
        own, differs = self._own_against(expected)
        ordinary = 1 - differs * (own > expected)
        for axis in (0, 1):
            seen = (ordinary * self.counts).sum(axis, keepdims=True)
            predicted = (ordinary * self.sizes[:, None] * expected).sum(axis, keepdims=True)
            expected = expected * (seen + 0.5) / (predicted + 0.5)
        return expected.clip(1e-9, 0.9999)

    def _rates_giving(self, prevalence: np.ndarray, by_use: np.ndarray) -> np.ndarray:
        """Solve for the rates by Newton's method, on the nearly linear complementary log-log scale."""
        rates = wanted = -np.log1p(-np.atleast_2d(prevalence).clip(1e-6, 0.9999))
        shares = _shares(by_use)
        for _ in range(4):
            levels = self._at_each_level(rates)
            found = _prevalence(levels, shares)
            hazard = -np.log1p(-found)
            slope = _averaged(levels * np.exp(-levels), shares) / ((1 - found) * hazard)
            rates = rates * (wanted / hazard) ** (1 / slope.clip(0.25, 1))
        return rates

    def _at_each_level(self, rates: np.ndarray) -> np.ndarray:
        return (rates[:, None].astype(np.float32) * self._exposure).clip(1e-9, 12)

    @cached_property
    def _rates_by_level(self) -> np.ndarray:
        return self._at_each_level(self.rates)

    @cached_property
    def _log_odds_and_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        rates = self._rates_by_level.reshape(-1, len(self.sensitivity))
        priors = np.outer((self.sizes + 1e-9) / self.sizes.sum(), USE_WEIGHTS).ravel()
        offsets = np.log(priors) - rates.sum(axis=1)
        return np.log(np.expm1(rates)).T.copy(), offsets.astype(np.float32)

    def posterior(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return each patient's log-likelihood, and posterior of shape (n_patients, k, n_levels)."""
        likelihoods, joint, total = self._unnormalised(codes)
        joint /= total[:, None]
        return likelihoods, joint.reshape(-1, self.k, len(LOG_USE))

    def _unnormalised(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return normalised(codes, *self._log_odds_and_offsets)

    def probabilities(self, codes: sparse.csr_array) -> np.ndarray:
        """Return membership probabilities, of shape (n_patients, k)."""
        return self.posterior(codes)[1].sum(axis=2, dtype=float)

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        """Return each patient's likeliest cluster."""
        return self.probabilities(codes).argmax(axis=1)

    def log_likelihoods(self, codes: sparse.csr_array) -> np.ndarray:
        """Return the log-likelihood of each patient's codes."""
        return self._unnormalised(codes)[0]

    def expected_pairs(self) -> np.ndarray:
        """Return the training patients expected to have both of two codes, as (n_codes, n_codes)."""
        chances = -np.expm1(-self._rates_by_level).reshape(self.by_use.size, -1)
        return (chances.T * self.by_use.ravel().astype(np.float32)) @ chances

    def em_step(
        self, codes: sparse.csr_array, weights: np.ndarray, to_beat: float = -np.inf
    ) -> tuple[Self | None, float]:
        """Return the mixture after one EM step, and the mean log-likelihood before it.

        If that is below `to_beat`, the fit has converged, and no further mixture is worked out.
        """
        likelihoods, mass, total = self._unnormalised(codes)
        if (likelihood := np.average(likelihoods, weights=weights)) < to_beat:
            return None, likelihood
        mass *= (weights / total)[:, None]
        by_use = (np.ones_like(total) @ mass).astype(float).reshape(self.k, -1)
        counts = (codes.T @ mass).T.reshape(self.k, len(LOG_USE), -1)
        sensitivity = self._updated_sensitivity(by_use[..., None].astype(np.float32), counts)
        totals = counts.sum(axis=1, dtype=float).clip(max=by_use.sum(axis=1, keepdims=True))
        return self.of(by_use, totals, sensitivity), likelihood

    def _updated_sensitivity(self, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """A step of Fisher scoring, allowing for the rates' response."""
        rates, levels = self._rates_by_level, LOG_USE[:, None].astype(np.float32)
        chance = -np.expm1(-rates)
        weight = sizes * rates**2 * np.exp(-rates) / chance + 1e-20
        centred = levels - (weight * levels).sum(1, keepdims=True) / weight.sum(1, keepdims=True)
        gradient = (rates * centred * (counts / chance - sizes)).sum(axis=(0, 1))
        information = (weight * centred**2).sum(axis=(0, 1))
        step = (gradient / (information + DAMPING)).clip(-0.3, 0.3)
        return (self.sensitivity + step).clip(0, MAX_SENSITIVITY)

    def merged(self, kept: int, dropped: int) -> Self:
        """Return the mixture with cluster `dropped` joined to cluster `kept`."""
        joining = np.eye(self.k)
        joining[kept, dropped] = 1
        joining = np.delete(joining, dropped, axis=0)
        return replace(self, by_use=joining @ self.by_use, counts=joining @ self.counts)

    def reordered(self, order: np.ndarray) -> Self:
        """Return the mixture with its clusters in this order."""
        return replace(self, by_use=self.by_use[order], counts=self.counts[order])


def normalised(
    codes: sparse.csr_array, log_odds: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return log-likelihoods, each patient's relative chances of the components, and their sum.

    A component has a column of `log_odds`, and an offset: the log-chance of it with no codes.
    """
    joint = codes @ log_odds
    joint += offsets
    # Along short rows, argmax and einsum are several times faster than max and sum.
    peak = joint[np.arange(len(joint)), joint.argmax(axis=1)]
    joint -= peak[:, None]
    np.exp(joint.clip(-50, 0, out=joint), out=joint)
    total = np.einsum("ij->i", joint)
    return (peak + np.log(total)).astype(float), joint, total


def _shares(by_use: np.ndarray) -> np.ndarray:
    return ((by_use + 1e-9) / (by_use + 1e-9).sum(axis=1, keepdims=True)).astype(np.float32)


def _prevalence(levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return _averaged(-np.expm1(-levels), shares).clip(1e-9, 0.99999)


def _averaged(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From (k, n_levels, n_codes) to the mean over each cluster's patients."""
    return (shares[:, None] @ values)[:, 0].astype(float)

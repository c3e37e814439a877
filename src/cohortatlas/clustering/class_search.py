"""Fitting latent class models by EM, from many starts at once."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from cohortatlas.clustering.latent_classes import (
    SHARED,
    VARYING,
    Covariance,
    LatentClasses,
    Observations,
    Sums,
    normalise,
)
from cohortatlas.stats.seeds import at_most

STARTS = 12
SEARCH_ROWS = 1_500
SEARCH_STEPS = (8, 16)
"""After each of these runs of EM, only the likeliest quarter of the starts goes on."""
MAX_STEPS, TOLERANCE = 100, 1e-4


@dataclass(frozen=True)
class ClassSearch:
    """Prepared once for some patients and a kind of covariance, then fitted at any k."""

    data: Observations
    covariance: Covariance
    rng: np.random.Generator

    def fit(
        self, k: int, starts: int = STARTS, fewer: LatentClasses | None = None
    ) -> LatentClasses:
        """Return the likeliest model. Some starts add a class to `fewer`, which has k - 1."""
        sample = self._sample
        terms = sample.terms.astype(np.float32)
        labels = self._starting_labels(k, starts, fewer)
        posteriors = (labels[:, None, :] == np.arange(k)[:, None]).astype(np.float32)
        for steps in SEARCH_STEPS:
            for _ in range(steps):
                totals = (posteriors.reshape(-1, len(sample)) @ terms.T).astype(float)
                sums = Sums(totals.reshape(-1, k, len(terms)), sample.products)
                models = LatentClasses.from_sums(sums, sample, self.covariance)
                coefficients = models.coefficients().astype(np.float32).reshape(-1, len(terms))
                posteriors = (coefficients @ terms).reshape(-1, k, len(sample))
                likelihoods = normalise(posteriors).sum(axis=1, dtype=float)
            if self.covariance == SHARED:
                common = np.trace(np.linalg.solve(models.spread, sample.products), 0, 1, 2)
                likelihoods -= (common + len(sample) * np.linalg.slogdet(models.spread)[1]) / 2
            posteriors = posteriors[np.argsort(-likelihoods)[: -(-len(posteriors) // 4)]]
        best = sample.sums(posteriors[0].astype(float))
        return refined(LatentClasses.from_sums(best, sample, self.covariance), self.data)

    @cached_property
    def _sample(self) -> Observations:
        """Starts that share a covariance are compared on patients whose numbers are filled in."""
        sample = self.data.take(at_most(SEARCH_ROWS, np.arange(len(self.data)), self.rng))
        return completed(sample) if self.covariance == SHARED else sample

    @cached_property
    def _views(self) -> list[np.ndarray]:
        """Where starts are drawn. Sphering shows classes that correlated numbers would hide."""
        sample = self._sample
        views = [sample.values]
        if self.covariance == SHARED:
            variances, axes = np.linalg.eigh(sample.products / len(sample))
            views.append(sample.values @ axes / np.sqrt(variances + 0.01))
        return [np.c_[view, sample.indicators].astype(np.float32) for view in views]

    def _starting_labels(self, k: int, starts: int, fewer: LatentClasses | None) -> np.ndarray:
        """Shape (starts, n): each patient's nearest of k patients, or one class cut in two."""
        labels = []
        known = None if fewer is None else fewer.probabilities(self._sample).argmax(axis=1)
        for start in range(starts):
            points = self._views[start // 2 % len(self._views)]
            if known is None or start % 2:
                labels.append(self._nearest_of(points, k))
                continue
            members = np.flatnonzero(known == self.rng.choice(known))
            labels.append(known.copy())
            labels[-1][members[self._nearest_of(points[members], 2) == 1]] = k - 1
        return np.array(labels)

    def _nearest_of(self, points: np.ndarray, k: int) -> np.ndarray:
        centres = points[self.rng.choice(len(points), k, replace=len(points) < k)]
        return (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def refined(
    model: LatentClasses, data: Observations, steps: int = MAX_STEPS, tolerance: float = TOLERANCE
) -> LatentClasses:
    """Run EM until the mean log-likelihood gains less than the tolerance in a step.

    While each step gains under half of the last, the maximum is a few steps away, so EM goes on.
    """
    likelihood, gain = -np.inf, np.inf
    for _ in range(steps):
        _, likelihoods, sums = model.expect(data)
        model = LatentClasses.from_sums(sums, data, model.covariance)
        last, gain, likelihood = gain, likelihoods.mean() - likelihood, likelihoods.mean()
        if gain < (tolerance if gain > last / 2 else tolerance / 1_000):
            break
    return model


def from_posteriors(
    posteriors: np.ndarray, data: Observations, covariance: Covariance
) -> LatentClasses:
    """Return a model to start EM from, given posteriors (n, k)."""
    sums = data.sums(posteriors.T)
    if covariance == VARYING:
        sums = replace(sums, products=(data.values.T * posteriors.T[:, None]) @ data.values)
    return LatentClasses.from_sums(sums, data, covariance)


@lru_cache(maxsize=1)  # every model of a search asks for the same patients
def completed(data: Observations) -> Observations:
    """Return the patients with each missing number at its expectation under one Gaussian."""
    if not data.is_missing.any():
        return data
    single = refined(from_posteriors(np.ones((len(data), 1)), data, SHARED), data, 10)
    return replace(data, numbers=single.expected_numbers(data))


def drawn_numbers(
    classes: LatentClasses, data: Observations, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the numbers (draws, n, d), missing ones drawn at random under a shared covariance.

    Expectations would form a peak.
    """
    expected = classes.expected_numbers(data)[None]
    if not data.is_missing.any():
        return expected
    # Simulated patients who lack the same values show how far those stray from their expectation.
    origin = replace(classes.reordered(np.array([0])), means=np.zeros_like(classes.means[:1]))
    simulated = rng.multivariate_normal(origin.means[0], origin.spread, (draws, len(data)))
    masked = (replace(data, numbers=np.where(data.is_missing, np.nan, z)) for z in simulated)
    return expected + simulated - np.array([origin.expected_numbers(own) for own in masked])

"""Latent class and profile models: Gaussian numbers and independent categories in each class.

Missing values are integrated out. A class's log density is linear in a few terms of each patient,
so either step of EM is one matrix product, for all starts at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from cohortatlas.clustering.incomplete import integrate_out

Covariance = Literal[
    "equal variances", "varying variances", "shared covariance", "varying covariances"
]
COVARIANCES: tuple[Covariance, ...] = get_args(Covariance)
SHARED: Covariance = "shared covariance"
VARYING: Covariance = "varying covariances"
PRIOR_PATIENTS = 1.0
"""Average patients added to each class, so that nothing is impossible in it."""
PRIOR_VARIANCE = 0.5
PRIOR_ROWS = 2
"""For each dimension, how many patients' worth of the pooled covariance steadies a class's own."""
ROWS_PER_NUMBER = 4
MAX_VARYING_NUMBERS = 40
MAX_INVERSION_COST = 5_000


@dataclass(frozen=True, eq=False)
class Observations:
    """Patients as a latent class model reads them."""

    numbers: np.ndarray
    """Shape (n, d), standardised, with NaN for a missing value."""
    indicators: np.ndarray
    """Shape (n, m): whether each patient has each level. A missing category has none."""
    variables: np.ndarray
    """Shape (m,): the category that each level belongs to, from 0."""
    least_variances: np.ndarray
    """Shape (d,)."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> Self:
        """Return these rows."""
        return replace(self, numbers=self.numbers[rows], indicators=self.indicators[rows])

    @cached_property
    def is_missing(self) -> np.ndarray:
        return np.ascontiguousarray(np.isnan(self.numbers))

    @cached_property
    def values(self) -> np.ndarray:
        """Return the numbers, with 0 for a missing one."""
        return np.ascontiguousarray(np.nan_to_num(self.numbers))

    @cached_property
    def terms(self) -> np.ndarray:
        """Return, as rows: 1, whether each number is known, it, its square, and the indicators."""
        return np.vstack([self._number_terms, self.indicators.T])

    def weighted(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients @ terms`, shape (k, n)."""
        of_numbers, of_levels = np.split(coefficients, [len(self._number_terms)], axis=1)
        is_usual, exceptions = self._levels
        usual = of_levels @ is_usual[:, None]
        return of_numbers @ self._number_terms + usual + (exceptions @ of_levels.T).T

    def sums(self, posteriors: np.ndarray) -> "Sums":
        """Return each class's sums, given posteriors (k, n)."""
        is_usual, exceptions = self._levels
        of_numbers = posteriors @ self._number_terms.T
        of_levels = of_numbers[:, :1] * is_usual + (exceptions.T @ posteriors.T).T
        return Sums(np.hstack([of_numbers, of_levels]), self.products)

    @cached_property
    def _number_terms(self) -> np.ndarray:
        parts = [np.ones((len(self), 1)), ~self.is_missing, self.values, np.square(self.values)]
        return np.ascontiguousarray(np.hstack(parts).T)

    @cached_property
    def _levels(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The levels that most patients have, and each patient's few departures from those."""
        is_usual = self.indicators.sum(axis=0) > len(self) / 2
        departures = self.indicators.astype(np.int8) - is_usual
        # The indicators lie column by column, in which order they are read twice as quickly.
        return is_usual, sparse.csr_array(departures.T).T.tocsr().astype(float)

    @cached_property
    def products(self) -> np.ndarray:
        return self.values.T @ self.values

    @cached_property
    def level_shares(self) -> np.ndarray:
        return self.as_probabilities(self.indicators.sum(axis=0) + 0.5)

    def as_probabilities(self, counts: np.ndarray) -> np.ndarray:
        """Divide counts (..., m) by their category's total."""
        if not len(self.variables):
            return counts
        firsts = np.flatnonzero(np.diff(self.variables, prepend=-1))
        return counts / np.add.reduceat(counts, firsts, axis=-1)[..., self.variables]

    def allows(self, covariance: Covariance) -> bool:
        """Return whether a kind of model is distinct from the simpler ones, and can be fitted."""
        d = self.numbers.shape[1]
        if covariance not in (SHARED, VARYING):
            return covariance == "equal variances" or d > 0
        if covariance == VARYING and d > MAX_VARYING_NUMBERS:
            return False
        cost = np.mean(self.is_missing.sum(axis=1) ** 3)
        return bool(2 <= d <= len(self) / ROWS_PER_NUMBER and cost <= MAX_INVERSION_COST)


@dataclass(frozen=True)
class Sums:
    """What an M step needs. Leading axes, if any, are starts."""

    terms: np.ndarray
    """Shape (..., k, n_terms): each class's sums of `Observations.terms`."""
    products: np.ndarray
    """Shape (d, d): the sum of the numbers' outer products; (k, d, d) where covariances vary."""

    def parts(self) -> list[np.ndarray]:
        """Return sizes, counts of known numbers, their sums and squares, and counts of levels."""
        return np.split(self.terms, 1 + self.products.shape[-1] * np.arange(4), axis=-1)


@dataclass(frozen=True)
class LatentClasses:
    """A fitted model. While starts are fitted together, every array has a leading axis for them."""

    covariance: Covariance
    weights: np.ndarray
    """Shape (k,)."""
    means: np.ndarray
    """Shape (k, d)."""
    spread: np.ndarray
    """Variances (k, d), the shared covariance (d, d), or each class's own (k, d, d)."""
    chances: np.ndarray
    """Shape (k, m): each level's probability in each class."""

    @classmethod
    def from_sums(cls, sums: Sums, data: Observations, covariance: Covariance) -> Self:
        """Take an M step."""
        sizes, known, firsts, squares, counts = sums.parts()
        if covariance == SHARED:
            means = firsts / (sizes + 1e-9)
            spread = shared_covariance(sums.products - means.swapaxes(-1, -2) @ firsts, data)
        elif covariance == VARYING:
            means = firsts / (sizes + 1e-9)
            scatters = sums.products - means[:, :, None] * firsts[:, None]
            spread = varying_covariances(scatters, sizes, data)
        else:
            means = firsts / (known + 1e-9)
            spread = variances(squares - means * firsts, known, data, covariance)
        chances = data.as_probabilities(counts + PRIOR_PATIENTS * data.level_shares)
        return cls(covariance, (sizes[..., 0] + 1e-9) / len(data), means, spread, chances)

    @property
    def k(self) -> int:
        return self.weights.shape[-1]

    def coefficients(self) -> np.ndarray:
        """Return what multiplies `Observations.terms` in each class's log joint density.

        With covariances, the quadratic form and its determinant are left out.
        """
        constant = np.log(self.weights)[..., None]
        if self.covariance in (SHARED, VARYING):
            means = (
                self.means.swapaxes(-1, -2) if self.covariance == SHARED else self.means[..., None]
            )
            linear = np.linalg.solve(self.spread, means).swapaxes(-1, -2).reshape(self.means.shape)
            constant = constant - (linear * self.means).sum(axis=-1, keepdims=True) / 2
            known = square = np.zeros_like(linear)
        else:
            linear, square = self.means / self.spread, -0.5 / self.spread
            known = -(linear * self.means + np.log(2 * np.pi * self.spread)) / 2
        return np.concatenate([constant, known, linear, square, np.log(self.chances)], axis=-1)

    def expect(self, data: Observations) -> tuple[np.ndarray, np.ndarray, Sums]:
        """Take an E step: return posteriors (n, k), each patient's log-likelihood, and the sums."""
        log_joint, products = data.weighted(self.coefficients()), data.products
        if self.covariance == VARYING:
            return self._expect_varying(data, log_joint)
        if self.covariance != SHARED:
            likelihoods = normalise(log_joint)
            return log_joint.T, likelihoods, data.sums(log_joint)
        precision, d = np.linalg.inv(self.spread), len(products)
        pulls, filled = data.values @ precision, np.zeros_like(self.means)
        if data.is_missing.any():
            by_row = np.ascontiguousarray(log_joint.T)
            expected, filled, scatter = integrate_out(
                data.is_missing, pulls, self.means @ precision, precision, by_row
            )
            completed, log_joint = data.values + expected, np.ascontiguousarray(by_row.T)
            products = completed.T @ completed + scatter
        common = np.einsum("nd,nd->n", pulls, data.values)
        common += np.linalg.slogdet(2 * np.pi * self.spread)[1]
        likelihoods = normalise(log_joint) - common / 2
        terms = data.sums(log_joint).terms
        terms[:, 1 + d : 1 + 2 * d] += filled
        return log_joint.T, likelihoods, Sums(terms, products)

    def _expect_varying(
        self, data: Observations, log_joint: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Sums]:
        precisions, d = np.linalg.inv(self.spread), self.means.shape[1]
        pulls, values = data.values @ precisions, [data.values] * self.k
        log_joint -= np.einsum("knd,nd->kn", pulls, data.values) / 2
        log_joint -= np.linalg.slogdet(2 * np.pi * self.spread)[1][:, None] / 2
        products = np.zeros_like(self.spread)
        for c in range(self.k * data.is_missing.any()):
            own = pulls[c], self.means[[c]] @ precisions[c], precisions[c], log_joint[c, :, None]
            expected, _, products[c] = integrate_out(data.is_missing, *own)
            values[c] = data.values + expected
        likelihoods = normalise(log_joint)
        terms = data.sums(log_joint).terms
        for c, (shares, completed) in enumerate(zip(log_joint, values, strict=True)):
            terms[c, 1 + d : 1 + 2 * d] = shares @ completed
            # A class takes its share of the doubt about everyone's missing values.
            products[c] = (completed.T * shares) @ completed + shares.mean() * products[c]
        return log_joint.T, likelihoods, Sums(terms, products)

    def with_varying_covariances(self) -> Self:
        """Return the same model, but with a copy of its shared covariance for each class."""
        return replace(self, covariance=VARYING, spread=np.tile(self.spread, (self.k, 1, 1)))

    def probabilities(self, data: Observations) -> np.ndarray:
        """Return each patient's posterior probability of each class, (n, k)."""
        return self.expect(data)[0]

    def log_likelihoods(self, data: Observations) -> np.ndarray:
        """Return each patient's log-likelihood."""
        return self.expect(data)[1]

    def expected_numbers(self, data: Observations) -> np.ndarray:
        """Return the numbers, missing ones at their expectation under a shared covariance."""
        precision = np.linalg.inv(self.spread)
        pulls = data.values @ precision, self.means @ precision
        log_joint = np.ascontiguousarray(data.weighted(self.coefficients()).T)
        return data.values + integrate_out(data.is_missing, *pulls, precision, log_joint)[0]

    def bic(self, data: Observations, likelihoods: np.ndarray | None = None) -> float:
        """Return the Bayesian information criterion, from the data's `likelihoods` if at hand."""
        if likelihoods is None:
            likelihoods = self.log_likelihoods(data)
        k, d = self.means.shape
        pairs = d * (d + 1) // 2
        spreads = dict(zip(COVARIANCES, [d, k * d, pairs, k * pairs], strict=True))
        levels = len(data.variables) - len(set(data.variables))
        parameters = k * (1 + d + levels) - 1 + spreads[self.covariance]
        return float(parameters * np.log(len(data)) - 2 * likelihoods.sum())

    def reordered(self, order: np.ndarray) -> Self:
        """Return the model with its classes in this order."""
        spread = self.spread if self.covariance == SHARED else self.spread[order]
        parts = self.weights[order], self.means[order], spread, self.chances[order]
        return type(self)(self.covariance, *parts)


def shared_covariance(scatter: np.ndarray, data: Observations) -> np.ndarray:
    """Return the covariance from a scatter matrix (..., d, d), with no variance below its least."""
    n, identity = len(data), np.eye(scatter.shape[-1])
    # As many independent patients as there are numbers steady a small cohort's correlations.
    spread = (scatter + len(identity) * PRIOR_VARIANCE * identity) / (n + len(identity))
    shortfall = data.least_variances - np.diagonal(spread, axis1=-2, axis2=-1)
    return spread + shortfall.clip(min=0)[..., None] * identity


def varying_covariances(scatters: np.ndarray, sizes: np.ndarray, data: Observations) -> np.ndarray:
    """Return each class's covariance from its scatter (k, d, d), drawn towards the shared one."""
    shared, prior = shared_covariance(scatters.sum(axis=0), data), PRIOR_ROWS * scatters.shape[-1]
    sizes = sizes[..., None]
    # Steadied as the shared one is, or classes would gain wherever numbers nearly repeat each other.
    own = shared_covariance(scatters * len(data) / (sizes + 1e-9), data)
    return (sizes * own + prior * shared) / (sizes + prior)


def variances(
    scatter: np.ndarray, known: np.ndarray, data: Observations, covariance: Covariance
) -> np.ndarray:
    """Return variances (..., k, d) from each class's sums of squares, none below its least."""
    pooled = scatter.sum(axis=-2, keepdims=True) / (known.sum(axis=-2, keepdims=True) + 1e-9)
    own = (scatter + PRIOR_PATIENTS * pooled) / (known + PRIOR_PATIENTS)
    spread = own if covariance == "varying variances" else np.broadcast_to(pooled, own.shape)
    return np.maximum(spread, data.least_variances)


def normalise(log_joint: np.ndarray) -> np.ndarray:
    """Turn log joint densities (..., k, n) into posteriors in place; return log-likelihoods."""
    peak = log_joint.max(axis=-2, keepdims=True)
    log_joint -= peak
    # Smaller numbers would be subnormal in float32, which is slow.
    np.exp(np.maximum(log_joint, -40, out=log_joint), out=log_joint)
    total = log_joint.sum(axis=-2, keepdims=True)
    log_joint /= total
    return (peak + np.log(total))[..., 0, :]


def relative_entropy(probabilities: np.ndarray) -> float:
    """Return Mplus's entropy of posteriors (n, k): 1 if every class is certain, 0 if none is."""
    n, k = probabilities.shape
    return float(1 + xlogy(probabilities, probabilities).sum() / (n * np.log(k)))

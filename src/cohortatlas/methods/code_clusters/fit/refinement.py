"""From the latent space's clusters to a mixture of the codes, at every number of clusters."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import entr

from cohortatlas.methods.code_clusters.clusters import distinct_rows
from cohortatlas.methods.code_clusters.mixture import USE_WEIGHTS, Mixture

MAX_STEPS = 30
ADDITION_STEPS, MERGER_STEPS = 5, 3
SEED_CODES = 6
TOLERANCE = 1e-4
FIRST_SENSITIVITY = 0.5
# The search ends when this many further clusters have not clearly predicted better.
PATIENCE = 2


class Fit(NamedTuple):
    """Where a run of EM ended."""

    mixture: Mixture
    likelihood: float
    """The training patients' mean log-likelihood."""
    has_converged: bool


@dataclass(frozen=True)
class CodeSets:
    """Distinct sets of codes, and the number of patients with each."""

    codes: sparse.csr_array
    weights: np.ndarray

    @classmethod
    def of(cls, codes: sparse.csr_array) -> Self:
        """Collapse the rows that have the same codes."""
        rows, set_of_row = distinct_rows(codes)
        return cls(codes[rows], np.bincount(set_of_row).astype(np.float32))

    def fit(self, mixture: Mixture, steps: int = MAX_STEPS) -> Fit:
        """Run EM until it converges, or for this many steps."""
        best, highest = mixture, -np.inf
        for _ in range(steps):
            following, likelihood = mixture.em_step(self.codes, self.weights, highest + TOLERANCE)
            if following is None:
                return Fit(best, highest, has_converged=True)
            best, highest, mixture = mixture, likelihood, following
        return Fit(mixture, highest, has_converged=False)

    def finished(self, trial: Fit) -> Fit:
        """Carry a brief fit on to convergence."""
        return trial if trial.has_converged else self.fit(trial.mixture)

    def with_addition(self, mixture: Mixture) -> Mixture:
        """Return the mixture with one more cluster, of codes that go together unexpectedly."""
        joining = self.weights * self._cooccurring(mixture)
        staying = mixture.posterior(self.codes)[1] * (self.weights - joining)[:, None, None]
        by_use = np.vstack([staying.sum(axis=0, dtype=float), joining.sum() * USE_WEIGHTS])
        counts = (self.codes.T @ np.column_stack([staying.sum(axis=2), joining])).T
        return Mixture.of(by_use, counts.clip(max=by_use.sum(axis=1)[:, None]), mixture.sensitivity)

    @cached_property
    def _pairs(self) -> np.ndarray:
        return (self.codes.T @ self.codes.multiply(self.weights[:, None])).toarray()

    def _cooccurring(self, mixture: Mixture) -> np.ndarray:
        """Return who has the codes that go together more often than the mixture expects."""
        expected = mixture.expected_pairs() + 1
        observed = np.maximum(self._pairs, expected)
        excess = observed * np.log(observed / expected) - observed + expected
        np.fill_diagonal(excess, 0)
        first = np.sort(excess)[:, -SEED_CODES:].sum(axis=1).argmax()
        seeds = np.union1d(np.argsort(excess[first])[1 - SEED_CODES :], [first])
        return self.codes[:, seeds].sum(axis=1) >= min(3, len(seeds))

    def one_cluster(self) -> Mixture:
        """Fit the mixture of a single population."""
        counts = (self.weights @ self.codes).astype(float)
        by_use = self.weights.sum() * USE_WEIGHTS
        return self.fit(
            Mixture.of(by_use[None], counts[None], np.full(len(counts), FIRST_SENSITIVITY))
        ).mixture


def smallest_good_k(scores: dict[int, np.ndarray]) -> int:
    """Return the smallest k whose patients' mean score is within a standard error of the best's."""
    best = max(scores.values(), key=np.mean)
    shortfalls = {k: best - score for k, score in scores.items()}
    return min(k for k, s in shortfalls.items() if s.mean() <= s.std() / np.sqrt(len(s)))


def refine(
    starts: Iterable[Mixture], code_sets: CodeSets, validation: sparse.csr_array
) -> dict[int, Mixture]:
    """Fit a mixture at each k, from its own start, an addition to k - 1 or a merger from k + 1.

    `starts` has one for each k in rising order, and is read until the validation patients'
    likelihood levels off. Additions find a subtype that has no latent cluster to itself, as when
    undersampling left out most of its patients.
    """
    refined: dict[int, Fit] = {}
    scores = {}
    for start in starts:
        k, rivals = start.k, [start]
        if k - 1 in refined:
            rivals.append(code_sets.with_addition(refined[k - 1].mixture))
        trials = (code_sets.fit(rival, ADDITION_STEPS) for rival in rivals)
        refined[k] = code_sets.finished(max(trials, key=lambda trial: trial.likelihood))
        scores[k] = refined[k].mixture.log_likelihoods(validation)
        if smallest_good_k(scores) <= k - PATIENCE:
            break
    for k in sorted(refined, reverse=True)[1:]:
        merged = code_sets.fit(_with_merger(refined[k + 1].mixture), MERGER_STEPS)
        if merged.likelihood > refined[k].likelihood:
            refined[k] = code_sets.finished(merged)
    return {k: fit.mixture for k, fit in refined.items()}


def _with_merger(mixture: Mixture) -> Mixture:
    """Join the two clusters whose merger costs the least likelihood."""

    def cost(sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        lacking = (sizes[:, None] - counts).clip(min=0)
        return (entr(counts) + entr(lacking) - entr(sizes)[:, None]).sum(axis=1) + entr(sizes)

    sizes, counts = mixture.sizes, mixture.counts
    a, b = np.triu_indices(mixture.k, 1)
    apart = cost(sizes, counts)
    pair = np.argmin(cost(sizes[a] + sizes[b], counts[a] + counts[b]) - apart[a] - apart[b])
    return mixture.merged(a[pair], b[pair])

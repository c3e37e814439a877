"""From the latent space's clusters to a mixture of the codes, at every number of clusters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import entr, kl_div

from cohortatlas.methods.code_clusters.clusters import distinct_rows
from cohortatlas.methods.code_clusters.mixture import LOG_USE, USE_WEIGHTS, Mixture

# With fewer rows, a cluster's rates of codes cannot be estimated.
MIN_CLUSTER_ROWS = 11
MAX_STEPS = 30
TRIAL_STEPS = 3
SEED_CODES = 6
TOLERANCE = 1e-4
FIRST_SENSITIVITY = 0.5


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

    def fit(self, mixture: Mixture, steps: int = MAX_STEPS) -> tuple[Mixture, float]:
        """Run EM to convergence, and return the mixture with its mean log-likelihood."""
        best, highest = mixture, -np.inf
        for _ in range(steps):
            following, likelihood = mixture.em_step(self.codes, self.weights)
            if likelihood < highest + TOLERANCE:
                break
            best, highest, mixture = mixture, likelihood, following
        return best, highest

    def with_cooccurring_codes_apart(self, mixture: Mixture) -> Mixture:
        """Add a cluster of patients whose codes go together more often than the mixture expects."""
        observed = (self.codes.T @ self.codes.multiply(self.weights[:, None])).toarray()
        expected = mixture.expected_pairs() + 1
        excess = np.where(observed > expected, kl_div(observed, expected), 0)
        np.fill_diagonal(excess, 0)
        first = np.sort(excess)[:, -SEED_CODES:].sum(axis=1).argmax()
        seeds = np.union1d(np.argsort(excess[first])[1 - SEED_CODES :], [first])
        joins = self.codes[:, seeds].sum(axis=1) >= min(3, len(seeds))
        return self._with_cluster_of(joins, mixture)

    def with_heavy_users_apart(self, mixture: Mixture) -> Mixture:
        """Split off the heavy users of the cluster whose levels of use are least as expected.

        A subtype can be mistaken for the heavy users among patients with few codes.
        """
        worst = kl_div(mixture.by_use, np.outer(mixture.sizes, USE_WEIGHTS)).sum(axis=1).argmax()
        joins = mixture.posterior(self.codes)[1][:, worst, LOG_USE > -0.5].sum(axis=1) > 0.5
        capped = mixture.sensitivity.clip(max=FIRST_SENSITIVITY)
        return replace(self._with_cluster_of(joins, mixture), sensitivity=capped)

    def _with_cluster_of(self, joins: np.ndarray, mixture: Mixture) -> Mixture:
        joining, chances = self.weights * joins, mixture.posterior(self.codes)[1]
        staying = chances * (self.weights - joining)[:, None, None]
        by_use = np.vstack([staying.sum(axis=0, dtype=float), joining.sum() * USE_WEIGHTS])
        counts = (self.codes.T @ np.column_stack([staying.sum(axis=2), joining])).T
        return Mixture.of(by_use, counts.clip(max=by_use.sum(axis=1)[:, None]), mixture.sensitivity)

    def one_cluster(self) -> Mixture:
        """Fit the mixture of a single population."""
        counts = (self.weights @ self.codes).astype(float)
        by_use = self.weights.sum() * USE_WEIGHTS
        return self.fit(
            Mixture.of(by_use[None], counts[None], np.full(len(counts), FIRST_SENSITIVITY))
        )[0]


def smallest_size(n_patients: float, min_share: float) -> float:
    """Return the fewest training rows that a cluster may have."""
    return max(min_share * n_patients, MIN_CLUSTER_ROWS)


def _sizes_suffice(mixture: Mixture, min_share: float) -> bool:
    return mixture.sizes.min() >= smallest_size(mixture.sizes.sum(), min_share)


def refine(starts: dict[int, Mixture], code_sets: CodeSets, min_share: float) -> dict[int, Mixture]:
    """Fit a mixture at each k, from its own start, a merger from k + 1 or an addition to k - 1.

    A small subtype often gets a latent cluster to itself only at a k well above the true one, and
    may get none if undersampling left out most of its patients.
    """

    def preference(fitted: tuple[Mixture, float]) -> tuple[bool, float]:
        return _sizes_suffice(fitted[0], min_share), fitted[1]

    refined: dict[int, tuple[Mixture, float]] = {}
    for k in sorted(starts, reverse=True):
        rivals = [starts[k], *(_mergers(refined[k + 1][0]) if k + 1 in refined else [])]
        best = max((code_sets.fit(rival, TRIAL_STEPS) for rival in rivals), key=preference)
        refined[k] = code_sets.fit(best[0])
    for k in sorted(starts)[1:]:
        fewer = refined[k - 1][0]
        rivals = [
            code_sets.with_cooccurring_codes_apart(fewer),
            code_sets.with_heavy_users_apart(fewer),
        ]
        trial = max((code_sets.fit(rival, 2 * TRIAL_STEPS) for rival in rivals), key=preference)
        if preference(trial) > preference(refined[k]):
            refined[k] = code_sets.fit(trial[0])
    return {k: mixture for k, (mixture, _) in refined.items()}


def _mergers(mixture: Mixture) -> Iterator[Mixture]:
    """Join the pair that is cheapest in likelihood, the most alike, or the smallest cluster's."""

    def cost(sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        lacking = (sizes[:, None] - counts).clip(min=0)
        return (entr(counts) + entr(lacking) - entr(sizes)[:, None]).sum(axis=1) + entr(sizes)

    sizes, counts = mixture.sizes, mixture.counts
    a, b = np.triu_indices(mixture.k, 1)
    apart = cost(sizes, counts)
    loss = cost(sizes[a] + sizes[b], counts[a] + counts[b]) - apart[a] - apart[b]
    of_smallest = np.where((a == sizes.argmin()) | (b == sizes.argmin()), loss, np.inf)
    for pair in np.unique([loss.argmin(), mixture.distinctness().argmin(), of_smallest.argmin()]):
        yield mixture.merged(a[pair], b[pair])

"""Quick code_clusters analyses, shared by its tests."""

from functools import cache

import numpy as np
from planted_codes import cohort_from, planted
from sklearn.metrics import adjusted_rand_score
from support import analysis_of, products_of, study_of

QUICK = {
    "noise": "salt_and_pepper", "noise_level": 10, "latent_size": 10, "repeats": 1, "map_sample": 100,
    "k": {"max": 8}, "max_epochs": 12, "sample": 1_000,
}  # fmt: skip


class Analysis:
    """What the method's steps give, as far as `until`."""

    def __init__(self, cohort, until="choice", **settings):
        self.settings = analysis_of("code_clusters", **QUICK | settings)
        self.study = study_of(cohort, group=self.settings.group)
        made = products_of("code_clusters", self.study, until, **QUICK | settings)
        self.representations, self.maps = made["representations"], made.get("maps")
        self.choice, self.model, self.findings = (
            made["choice"],
            made.get("model"),
            made.get("findings"),
        )

    @property
    def n_clusters(self):
        return self.choice.support.n_clusters(self.choice.k)

    def ari(self):
        test = self.study.rows("test")
        labels = self.choice.clusters.labels(self.representations.codes(self.study)[test])
        return adjusted_rand_score(self.study.cohort.labels("subtype").codes[test], labels)


@cache
def example():
    return Analysis(
        planted(2_000, 100, 3, seed=1),
        k={"max": 4},
        group="status",
        truth="subtype",
        until="findings",
    )


@cache
def continuum():
    """Two graded traits each drive eight codes, so there are no borders."""
    rng = np.random.default_rng(0)
    traits = np.repeat(rng.normal(size=(2_000, 2)), 8, axis=1)
    graded = 1.1 * traits + rng.normal(size=traits.shape) > 1.2
    cohort = cohort_from(np.hstack([graded, rng.random((2_000, 30)) < 0.08]))
    return Analysis(cohort, k={"max": 3}, until="findings")


def blocks(n, k, size, chance, seed=0):
    """Chances for k equal subtypes with `size` codes each, their subtypes, and a generator."""
    rng = np.random.default_rng(seed)
    subtype = rng.integers(k, size=n)
    own = np.repeat(np.eye(k), size, axis=1)[subtype] * chance + 0.01
    return np.hstack([own, np.full((n, 40), 0.05)]), subtype, rng


def drawn(chances, subtype, rng):
    return cohort_from(rng.random(chances.shape) < chances, subtype=subtype.astype(str))

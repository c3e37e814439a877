"""Quick code_clusters analyses, shared by its tests."""

from functools import cache

import numpy as np
from planted_codes import cohort_from, planted
from sklearn.metrics import adjusted_rand_score
from support import analysis_of, products_of, study_of

QUICK = {
    "noise": "salt_and_pepper", "noise_level": 10, "latent_size": 10, "repeats": 1, "map_sample": 100,
    "k": {"max": 8},
}  # fmt: skip


class Analysis:
    """What the method's steps give, as far as `until`."""

    def __init__(self, cohort, until="choice", **settings):
        self.settings = analysis_of("code_clusters", **QUICK | settings)
        self.study = study_of(cohort, group=self.settings.group)
        made = products_of("code_clusters", self.study, until, **QUICK | settings)
        self.representations, self.maps = made["representations"], made["maps"]
        self.choice, self.model, self.findings = made["choice"], made["model"], made.get("findings")

    def ari(self):
        test = self.study.rows("test")
        labels = self.choice.clusters.labels(self.representations.codes(self.study)[test])
        return adjusted_rand_score(self.study.cohort.labels("subtype").codes[test], labels)


@cache
def example():
    return Analysis(
        planted(2_000, 100, 3, seed=1), group="status", truth="subtype", until="findings"
    )


@cache
def blurred():
    """Six graded traits each drive one code strongly and five weakly, so there are no borders."""
    rng = np.random.default_rng(0)
    traits = np.repeat(rng.normal(size=(6_000, 6)), 6, axis=1)
    matrix = np.tile([1.5] + [0.6] * 5, 6) * traits + rng.normal(size=traits.shape) > 1.5
    return Analysis(cohort_from(matrix), k={"max": 7}, until="findings")

"""Quick code_clusters analyses, shared by its tests."""

from functools import cache

import numpy as np
from planted_codes import cohort_from, planted
from sklearn.metrics import adjusted_rand_score
from support import study_of

from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.methods.code_clusters.choice import choose
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.evaluation import evaluate
from cohortatlas.methods.code_clusters.findings import findings
from cohortatlas.methods.code_clusters.layout import lay_out
from cohortatlas.methods.code_clusters.learning import learn
from cohortatlas.methods.code_clusters.naming import build_model
from cohortatlas.methods.code_clusters.settings import MethodSettings

QUICK = {
    "noise": "salt_and_pepper", "noise_level": 10, "latent_size": 10, "repeats": 1, "map_sample": 100,
    "k": {"max": 8},
}  # fmt: skip


class Analysis:
    def __init__(self, cohort, **settings):
        self.settings = settings = MethodSettings(**QUICK | settings)
        self.study = study = study_of(cohort, group=settings.group)
        self.learned = learn(study, balanced_training_rows(study, settings.group), settings)
        self.choice = choose(study, self.learned, settings)

    def finished(self):
        study, learned, choice, settings = self.study, self.learned, self.choice, self.settings
        maps = lay_out(study, learned, settings)
        self.model = build_model(study, len(learned.keys), maps[DENOISING], choice.clusters)
        evaluation = evaluate(study, learned, maps, choice, settings)
        self.findings = findings(study, learned, choice, self.model, evaluation, settings)
        return self

    def ari(self):
        test = self.study.rows("test")
        labels = self.choice.clusters.labels(self.learned.codes(self.study)[test])
        return adjusted_rand_score(self.study.cohort.labels("subtype").codes[test], labels)


@cache
def example():
    return Analysis(planted(2_000, 100, 3, seed=1), group="status", truth="subtype").finished()


@cache
def blurred():
    """Six graded traits each drive one code strongly and five weakly, so there are no borders."""
    rng = np.random.default_rng(0)
    traits = np.repeat(rng.normal(size=(6_000, 6)), 6, axis=1)
    matrix = np.tile([1.5] + [0.6] * 5, 6) * traits + rng.normal(size=traits.shape) > 1.5
    return Analysis(cohort_from(matrix), k={"max": 7}).finished()

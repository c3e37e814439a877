"""The method's steps in one process, and cohorts whose right answer is known."""

import numpy as np
import pandas as pd
from support import cohort_of, study_of

from cohortatlas.methods.stable_clusters.candidates import propose
from cohortatlas.methods.stable_clusters.choice import choose, chosen_model
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.findings import findings
from cohortatlas.methods.stable_clusters.layout import lay_out_fold
from cohortatlas.methods.stable_clusters.settings import MethodSettings

QUICK = {"n_neighbors": [15], "min_dist": [0.1], "folds": 3, "k": {"min": 2, "max": 6}}


def fit(study, **options):
    """The saved model, and a function that gives the findings."""
    settings = MethodSettings(**(QUICK | options))
    folds = [lay_out_fold(study, number, settings) for number in range(settings.folds)]
    proposals = [propose(fold, settings, seed) for seed, fold in enumerate(folds)]
    choice = choose(study, folds, proposals, settings)

    def report():
        evaluation = Evaluation(study, folds, proposals, choice, settings.truth)
        return findings(evaluation, settings)

    return chosen_model(folds, proposals, choice), report


def study_from(matrix, seed=1, **columns):
    table = pd.DataFrame(matrix).add_prefix("x").assign(**columns)
    return study_of(cohort_of(table), seed)


def cluster_free(shape, n, width, rng):
    normal = rng.normal(size=(n, width))
    mixing = rng.normal(size=(width, width))
    match shape:
        case "stretched":
            return normal * np.r_[5, 2, np.ones(width - 2)]
        case "correlated":
            return normal @ mixing + 2 * rng.normal(size=(n, 1))
        case "skewed":
            return np.exp(normal)
        case "uniform":
            return rng.uniform(size=(n, width)) * np.r_[4, np.ones(width - 1)]
        case "heavy_tailed":
            return rng.standard_t(2.5, size=(n, width))
        case "skewed_and_correlated":
            return np.exp(0.6 * normal + 0.6 * rng.normal(size=(n, 1)))
        case "flags":
            return 1.0 * (rng.uniform(size=(n, width)) < rng.uniform(0.05, 0.5, width))
        case "counts":
            return rng.poisson(rng.gamma(2, 0.5, (n, 1)) * rng.uniform(0.2, 3, width))
        case "gappy":
            return np.where(rng.uniform(size=(n, 1)) < 0.25, np.nan, np.exp(normal))


def planted(shares, n, width, rng, distance=8):
    """Unit Gaussians whose nearest two centres are `distance` apart."""
    centres = rng.normal(size=(len(shares), width))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= distance / gaps[gaps > 0].min()
    truth = rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))
    return centres[truth] + rng.normal(size=(n, width)), truth

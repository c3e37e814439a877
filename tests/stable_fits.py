"""The steps of stable_clusters, run in one process."""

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
    """The saved model and the findings."""
    settings = MethodSettings(**(QUICK | options))
    folds = [lay_out_fold(study, number, settings) for number in range(settings.folds)]
    proposals = [propose(fold, settings, seed) for seed, fold in enumerate(folds)]
    choice = choose(study, folds, proposals, settings)
    evaluation = Evaluation(study, folds, proposals, choice, settings.truth)
    return chosen_model(folds, proposals, choice), findings(evaluation, settings)


def table_of(matrix, **columns):
    return pd.DataFrame(matrix).add_prefix("x").assign(**columns)


def study_from(matrix, **columns):
    return study_of(cohort_of(table_of(matrix, **columns)))

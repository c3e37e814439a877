"""The steps of stable_clusters, run in one process."""

from dataclasses import replace

import pandas as pd
from support import cohort_of, products_of, study_of

from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import EXACT

QUICK = {"n_neighbors": [], "min_dist": [0.1], "folds": 3, "k": {"min": 2, "max": 6}}
"""Without UMAP, which only the tests that are about it ask for."""


def fit(study, policy=EXACT, **options):
    """The saved model, and the findings as the policy shows them, with the private rows."""
    products = products_of("stable_clusters", study, **(QUICK | options))
    found = products["findings"]
    return products["model"], replace(disclose(found, policy), private=found.private)


def table_of(matrix, **columns):
    return pd.DataFrame(matrix).add_prefix("x").assign(**columns)


def study_from(matrix, **columns):
    return study_of(cohort_of(table_of(matrix, **columns)))

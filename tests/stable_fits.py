"""The steps of stable_clusters, run in one process."""

import pandas as pd
from support import cohort_of, products_of, study_of

from cohortatlas.disclosure.findings import complete

QUICK = {"n_neighbors": [15], "min_dist": [0.1], "folds": 3, "k": {"min": 2, "max": 6}}


def fit(study, **options):
    """The saved model and the researcher's findings."""
    products = products_of("stable_clusters", study, **(QUICK | options))
    return products["model"], complete(products["findings"])


def table_of(matrix, **columns):
    return pd.DataFrame(matrix).add_prefix("x").assign(**columns)


def study_from(matrix, **columns):
    return study_of(cohort_of(table_of(matrix, **columns)))

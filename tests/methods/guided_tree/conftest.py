from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from support import analysis_of, products_of, simulated_cohort, study_of

from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.guided_tree.steering import Steering


class Fitted:
    """The method's own steps as far as the model, and all of them once findings are asked for."""

    def __init__(self, cohort, seed=1, **settings):
        self._settings = {"group": "status", "resamples": 4} | settings
        analysis = analysis_of("guided_tree", **self._settings)
        self.study = study_of(cohort, seed, None, analysis.group, analysis.classes)
        made = products_of("guided_tree", self.study, "model", **self._settings)
        self.training, self.model = made["training"], made["model"]
        self.decisions = made["decisions"]
        self.steering = Steering(self.training, self.model.guide, self.model.tree)

    @cached_property
    def marked(self):
        return products_of("guided_tree", self.study, **self._settings)["findings"]

    def findings(self):
        return complete(self.marked)

    def public(self, **policy):
        return disclose(self.marked, Policy(**policy))


@pytest.fixture(scope="session")
def fit():
    return Fitted


@pytest.fixture(scope="session")
def chronic():
    return Fitted(simulated_cohort("chronic", 30_000))


@pytest.fixture
def patients():
    """Ill from the age of 60, and worse with a high marker, which is not always measured."""
    rng = np.random.default_rng(0)
    n = 900
    age, marker = rng.integers(20, 90, n), rng.normal(size=n).round(2)
    return pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(n)],
            "age": age,
            "marker": np.where(rng.random(n) < 0.1, np.nan, marker),
            "ward": rng.choice(["east", "west", "a, [b]: #c"], n),
            "status": np.where(age < 60, "well", np.where(marker < 0, "ill", "worse")),
        }
    )

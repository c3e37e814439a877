import numpy as np
import pandas as pd
import pytest
from support import simulated_cohort, study_of

from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.methods.guided_tree.report.evaluation import evaluate
from cohortatlas.methods.guided_tree.report.findings import findings
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.fit.screening import screen
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.steering import Steering


class Fitted:
    """What the DAG does, in one process."""

    def __init__(self, cohort, seed=1, decisions=None, **settings):
        self.settings = MethodSettings(**{"group": "status", "resamples": 4} | settings)
        self.study = study_of(cohort, seed, None, self.settings.group, self.settings.classes)
        balanced = balanced_training_rows(self.study, self.settings.group)
        self.training = screen(self.study, balanced, self.settings)
        self.steering = Steering(self.training, self.settings)
        if decisions:
            self.steering.replay(decisions)
        self.steering.finish()
        self.model = Model.of(self.steering.tree, self.training, self.settings)

    def findings(self):
        fitted = self.study, self.training, self.model
        return findings(*fitted, evaluate(*fitted, self.settings), self.settings)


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

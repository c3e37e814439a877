from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import cohort_of, products_of, simulated_cohort, study_of

from cohortatlas.disclosure.findings import complete
from cohortatlas.simulate.population import INTERACTIONS, UNRELATED


def _analyse(study, report=True, **settings):
    """The steps' products, with `exact` for the researcher's copy of the findings."""
    made = products_of("comorbidity_risk", study, None if report else "model", **settings)
    return SimpleNamespace(**made, exact=report and complete(made["findings"]))


@pytest.fixture(scope="session")
def analyse():
    return _analyse


@pytest.fixture(scope="session")
def mortal():
    """Makes a cohort of a table whose `died` is its competing death."""

    def make(table):
        cohort = cohort_of(table)
        return replace(cohort, spec=cohort.spec.model_copy(update={"death": "died"}))

    return make


@pytest.fixture(scope="session")
def region():
    return _analyse(
        study_of(simulated_cohort("population", 120_000)),
        diseases=[*(name for pair in INTERACTIONS for name in pair), "stroke", UNRELATED],
        outcomes={
            "death": {"event": "died", "time": "followup_months", "horizon": 60},
            "admission": "admitted",
            "own": "admitted_{disease}",
        },
        measures={"smoker": 1, "sbp": [100, 140], "creatinine": 1.51, "hba1c": 7.1},
        folds=10,
        compared_groups=3,
    )

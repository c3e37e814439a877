from types import SimpleNamespace

import pytest
from support import simulated_cohort, study_of

from cohortatlas.methods.comorbidity_risk.bands import fit_band
from cohortatlas.methods.comorbidity_risk.combination import combine
from cohortatlas.methods.comorbidity_risk.evaluation import evaluate
from cohortatlas.methods.comorbidity_risk.findings import findings
from cohortatlas.methods.comorbidity_risk.groups import search_groups
from cohortatlas.methods.comorbidity_risk.sample import draw_sample
from cohortatlas.methods.comorbidity_risk.settings import Settings, band_numbers
from cohortatlas.simulate.population import INTERACTIONS, UNRELATED


def _analyse(study, report=True, **given):
    settings = Settings(**{"method": "comorbidity_risk", "cohort": "c"} | given)
    sample = draw_sample(study, settings)
    searched = search_groups(sample, settings)
    bands = [fit_band(sample, searched, band, settings) for band in band_numbers(settings)]
    model, grid = combine(sample, searched, bands, settings.pooled_rows)
    found = report and findings(
        sample, model, grid, evaluate(study, sample, model, settings), settings
    )
    return SimpleNamespace(study=study, sample=sample, model=model, grid=grid, findings=found)


@pytest.fixture(scope="session")
def analyse():
    return _analyse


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

import numpy as np
import pandas as pd
import pytest
from support import simulated_cohort

from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.spec import SimulationSpec
from cohortatlas.simulate import chronic, emergency, population
from cohortatlas.simulate.files import simulate, simulated_columns

KINDS = ["benchmark", "chronic", "emergency", "febrile", "population"]


def table(kind, rows, name, **options):
    return simulate(SimulationSpec(kind=kind, rows=rows, **options), seed=1)[name]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_everything(kind):
    spec = SimulationSpec(kind=kind, rows=100, columns=80)
    first, again, other = (next(iter(simulate(spec, seed).values())) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_files_are_marked_and_hide_their_answers(kind):
    cohort = simulated_cohort(kind, 200, columns=80)
    assert cohort.simulated
    assert cohort.ids.str.startswith("SIM-").all()
    assert {"id", *cohort.columns()} <= {
        *simulated_columns(cohort.spec.simulate),
        *cohort.spec.flags,
    }
    answers = {name for name in cohort.columns() if name.startswith("true_")}
    assert answers == set(cohort.columns()) - set(feature_columns(cohort, None, [], []))
    assert answers


def test_chronic_cohort_has_the_papers_shape():
    cohort = simulated_cohort("chronic", 60_000)
    shares = pd.Series(cohort.labels("status")).value_counts(normalize=True)
    papers = pd.Series(chronic.STATUSES) / sum(chronic.STATUSES.values())
    assert (shares - papers).abs().max() < 0.01
    # The rarest codes may not have been drawn.
    assert 2250 < len(cohort.codes.vocabulary) <= 2263
    coded = cohort.codes.select(["icd9cm:250"]).toarray().ravel()
    assert 0.6 < coded[cohort.labels("status") == "diabetes"].mean() < 0.95
    assert coded[cohort.labels("status") == "healthy"].mean() < 0.02


def test_emergency_visits_follow_table_one():
    visits = table("emergency", 60_000, "visits.csv", columns=80)
    assert visits.shape[1] == 80
    for name, (share, age, admitted, _) in emergency.COMPLAINTS.items():
        own = visits[visits[f"cc_{name}"] == 1]
        assert len(own) / len(visits) == pytest.approx(share, abs=0.005)
        assert own["age"].mean() == pytest.approx(age, abs=4)
        assert np.mean(own["disposition"] == "Admit") == pytest.approx(admitted, abs=0.06)
        assert set(own["true_phenotype"]) == set(emergency.MIXES[name])


def test_shock_comes_in_the_critical_phase():
    phases = (
        table("febrile", 4000, "daily.csv").groupby("true_phase")[["plt", "hct", "shock"]].mean()
    )
    assert (
        phases["plt"].idxmin() == phases["hct"].idxmax() == phases["shock"].idxmax() == "critical"
    )


def test_the_true_risk_is_true():
    people = table("population", 100_000, "people.csv")
    for name, (count, *_) in population.DISEASES.items():
        assert people[name].mean() == pytest.approx(count / population.PAPER_ROWS, abs=0.001)
    # Inverse-probability weights undo the 5% who move away.
    deaths = people["died"] * np.exp(people["followup_months"] / (20 * population.HORIZON_MONTHS))
    fifths = pd.qcut(people["true_risk"], 5)
    expected = people["true_risk"].groupby(fifths).mean()
    np.testing.assert_allclose(deaths.groupby(fifths).mean(), expected, atol=0.01)

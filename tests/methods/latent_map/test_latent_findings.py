"""What is reported, on plain and on awkward cohorts."""

import numpy as np
import pytest
from latent_fits import blobs, drawn, febrile, fit
from sklearn.metrics import roc_auc_score
from support import cohort_of, study_of

from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.errors import InputError


def test_free_text_is_not_published_and_two_values_are_counted():
    table = blobs(200).assign(note=[f"seen by {i}" for i in range(200)], side=[1] * 197 + [2] * 3)
    study = study_of(cohort_of(table))
    with pytest.raises(InputError, match="free text"):
        fit(study, features=["v*"], variables="note", epochs=1)
    found = fit(study, features=["v*"], variables="side", fence=None, epochs=1)["findings"]
    assert found.frames()["characteristics"]["feature"].iloc[-1] == "side: 2"
    assert "side" not in set(disclose(found, Policy()).frames()["characteristics"]["variable"])


def test_findings_recover_the_planted_shock_and_disclose_no_small_count():
    found = complete(febrile()["findings"])
    assert found.summary["auc"] > 0.85
    assert (
        found.summary["spearman_low"] < found.summary["spearman"] < found.summary["spearman_high"]
    )
    assert set(found.frames()["risk"]["phenotype"]) == {"shock", "severe"}
    for table in disclose(febrile()["findings"], Policy()).tables:
        counts = table.rows.filter(["n", "known", "count", "events"]).astype(float)
        assert ((counts >= 10) & (counts % 5 == 0) | counts.isna()).all(axis=None), table.name
        assert "id" not in table.rows


def test_the_auc_is_scikit_learns_on_test_patients():
    made = febrile()
    tested = made["study"].cohort.take(made["profiles"].rows_of("test"))
    status, risk = tested.numbers("shock", "max"), made["model"].predict(tested)["risk_shock"]
    known = ~np.isnan(status)
    expected = roc_auc_score(status[known], risk[known])
    assert complete(made["findings"]).summary["risk_auc"] == pytest.approx(expected)
    near = made["model"].risks(made["model"].predict(tested)[["x", "y"]].to_numpy())["shock"]
    expected = roc_auc_score(status[known], near[known])
    assert complete(made["findings"]).summary["auc"] == pytest.approx(expected)
    assert made["findings"].frames()["comparison"]["auc"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        (blobs(45), {"features": None}),
        (blobs(200).assign(rare=np.arange(200) == 5, never=0), {"phenotypes": ["rare", "never"]}),
        (blobs(300, 2).gt(0).assign(ill=np.arange(300) % 2), {"phenotypes": "ill"}),
        (blobs(100, 7), {"baselines": "tsne", "layers": None, "epochs": 1, "learning_rate": 0.01}),
    ],
    ids=["few", "no cases", "four profiles", "widened, with t-SNE"],
)
def test_awkward_cohorts_get_a_report(table, changes):
    made = fit(study_of(cohort_of(table)), **{"features": ["v*"]} | changes)
    assert "nan" not in disclose(made["findings"], Policy()).answer
    assert {"map", "front", "shepard", "similar_patients"} <= drawn(made)

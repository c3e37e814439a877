"""What is reported, on plain and on awkward cohorts."""

import numpy as np
import pytest
from cohortatlas.results.disclosure import disclose
from latent_fits import blobs, febrile, fit, reported, settings_of
from support import cohort_of, study_of

from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.evaluation import evaluate
from cohortatlas.methods.latent_map.findings import findings


@pytest.mark.parametrize(("excluded", "described"), [(0, 200), (3, 200), (8, 190), (15, 185)])
def test_a_few_exclusions_cannot_be_found_by_subtraction(excluded, described):
    table = blobs(200)
    table.iloc[:excluded, 0] = np.nan
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=None, epochs=1))
    found = findings(evaluate(*fitted))
    assert found.frames()["characteristics"]["n"][0] == 200 - excluded
    assert disclose(found).frames()["characteristics"]["n"][0] == described


def test_a_few_exclusions_do_not_follow_from_a_columns_gaps():
    table = blobs(200)
    table.iloc[:15, 0] = table.iloc[15:18, 1] = np.nan
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=None, epochs=1))
    assert disclose(findings(evaluate(*fitted))).frames()["characteristics"]["n"][0] == 180


def test_gaps_that_the_data_page_counts_are_no_cover_for_a_rare_reason():
    table = blobs(300).clip(-3, 3)
    table.iloc[:15, 0], table.iloc[15:18, 1], table.iloc[18:38, 2] = np.nan, 1e6, 1e6
    fitted = fit(study_of(cohort_of(table)), settings_of(features=["v*"], fence=100, epochs=1))
    shown = disclose(findings(evaluate(*fitted))).frames()["exclusions"].set_index("reason")["n"]
    assert shown.dropna().to_dict() == {"included": 262, "no value of v0": 15}
    assert len(shown) == 4


def test_free_text_is_not_published_and_two_values_are_counted():
    table = blobs(200).assign(note=[f"seen by {i}" for i in range(200)], side=[1] * 197 + [2] * 3)
    study = study_of(cohort_of(table))
    with pytest.raises(InputError, match="free text"):
        reported(study, settings_of(features=["v*"], variables="note", epochs=1))
    fitted = fit(study, settings_of(features=["v*"], variables="side", fence=None, epochs=1))
    found = findings(evaluate(*fitted))
    assert found.frames()["characteristics"]["feature"].iloc[-1] == "side: 2"
    assert "side" not in set(disclose(found).frames()["characteristics"]["variable"])


def test_findings_recover_the_planted_shock_and_disclose_no_small_count():
    found = findings(evaluate(*febrile()))
    assert found.summary["auc"] > 0.85
    assert (
        found.summary["spearman_low"] < found.summary["spearman"] < found.summary["spearman_high"]
    )
    assert set(found.frames()["risk"]["phenotype"]) == {"shock", "severe"}
    for table in disclose(found).tables:
        counts = table.rows.filter(["n", "known", "count", "events"]).astype(float)
        assert not ((counts > 0) & (counts < 11)).any(axis=None), table.name
        assert "id" not in table.rows


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        (blobs(60), {"features": None}),
        (blobs(200, 40), {"layers": None, "epochs": 1, "learning_rate": 0.01}),
        (blobs(200).assign(rare=np.arange(200) == 5, never=0), {"phenotypes": ["rare", "never"]}),
        (blobs(300, 2).gt(0).assign(ill=np.arange(300) % 2), {"phenotypes": "ill"}),
        (blobs(100), {"baselines": "tsne"}),
    ],
    ids=["few", "wide", "no cases", "four profiles", "t-SNE"],
)
def test_awkward_cohorts_get_a_report(table, changes):
    found, drawn = reported(
        study_of(cohort_of(table)), settings_of(**{"features": ["v*"]} | changes)
    )
    assert "nan" not in found.answer
    assert {"map", "front", "shepard", "similar_patients"} <= drawn

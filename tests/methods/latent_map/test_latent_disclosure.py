"""Who is declared to be behind the findings, when rows are visits."""

import numpy as np
import pandas as pd
import pytest
from latent_fits import blobs, drawn, fit
from support import cohort_of, study_of

from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.latent_map.report import figures
from cohortatlas.methods.latent_map.report.cells import CellMap


def everything_in(findings):
    tables = [table.caption + table.rows.to_csv() for table in findings.tables]
    return str([findings.answer, findings.trust, findings.methods, findings.summary, tables])


def visits(people, each):
    return blobs(people * each).assign(
        id=range(people * each), person=np.arange(people).repeat(each)
    )


def test_one_persons_many_visits_tell_nothing():
    table = visits(60, 20)
    test_person = table["person"][study_of(cohort_of(table)).rows("test")[0]]
    train_person = table["person"][study_of(cohort_of(table)).rows("train")[0]]
    is_them = table["person"] == test_person
    table["ill"] = is_them | (table["person"] == train_person)
    table["ward"] = np.where(is_them, "transplant", "general")
    table.loc[
        table["person"] == next(p for p in range(3) if p not in (test_person, train_person)), "v0"
    ] = np.nan
    tests = pd.DataFrame(
        {"id": table["id"][is_them], "viral_load": table["v1"][is_them], "on_prep": 1}
    )
    study = study_of(cohort_of(table, measurements=tests))
    made = fit(
        study,
        features=["v0", "v1", "v2"],
        phenotypes=["ill", "on_prep"],
        variables=["ward", "viral_load"],
        impute=False,
    )
    private, public = complete(made["findings"]), disclose(made["findings"], Policy())
    for text in ("transplant", "viral_load", "on_prep"):
        assert text in everything_in(private)
        assert text not in everything_in(public)
    for score in ("auc", "gmm_ratio"):
        assert private.summary[score] > 0
        assert public.summary[score] is None
    tables = public.frames()
    assert tables["risk"]["auc"].isna().all()
    assert tables["comparison"].filter(like="ratio").isna().all(axis=None)
    assert tables["calibration"]["observed"].isna().all()
    assert "risk_maps" not in tables
    assert private.frames()["exclusions"]["n"].tolist() == [1180, 20]
    assert tables["exclusions"]["n"].isna().tolist() == [False, True]
    assert "map" in {figure.name for figure in figures.draw(public)}


def test_scores_on_a_few_people_are_withheld_however_many_their_visits():
    made = fit(study_of(cohort_of(visits(25, 12))), features=["v*"], epochs=2)
    public = disclose(made["findings"], Policy())
    assert public.summary["spearman"] is None
    assert public.frames()["grid"]["spearman"].isna().all()
    assert public.frames()["shepard"].empty
    assert {"front", "shepard"} <= drawn(made)


def test_a_mean_rests_on_those_who_differ_from_the_value_that_most_have():
    positions = np.repeat([[0.0, 0], [1, 1], [2, 2]], 200, axis=0)
    values = np.r_[[0] * 197, [1] * 3, [0, 1] * 100, [0, 1, 2, 3] * 50].astype(float)
    means = CellMap(positions, np.arange(600) // 2).means(values)
    assert means["mean"].tolist() == pytest.approx([0.015, 0.5, 1.5])
    assert means["_people_mean"].tolist() == [2, 100, 100]


def test_a_cells_risk_rests_on_enough_people_and_its_circle_does_not_end_at_a_case():
    rng = np.random.default_rng(0)
    positions, people = rng.normal(size=(3000, 2)), np.arange(3000) // 3
    cells = CellMap(positions, people).phenotype((people < 30).astype(float), 100)
    assert cells[["_people_with", "_people_without"]].min(axis=None) >= 11
    assert set(cells["_n"]) <= {100, 150, 225, 337, 505, 757, 1135, 1702, 2553, 3000}
    assert CellMap(positions, people).phenotype((people < 10).astype(float), 100).empty

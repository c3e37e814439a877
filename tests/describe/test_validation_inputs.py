"""How another cohort's rows, codes and follow-up are read and checked."""

import numpy as np
import pandas as pd
import pytest
from sites import NORTH, RISK, TREE, entry, score, site
from sklearn.metrics import roc_auc_score

from cohortatlas.api import InputError, fit, validate


def coded(rows, codes=("250.00", "401.9", "428.0"), system="icd9cm"):
    found = rows[["id"]].assign(code=np.resize(codes, len(rows)))
    table = {"data": found, "id": "id", "code": "code", "system": system}
    return entry(rows) | {"events": table, "flags": {"coded": {"codes": {system: codes[0]}}}}


IN_ICD_10 = coded(NORTH[:300], ("E11.9", "I10", "I50.9"), "icd10cm")


def tree_on(north, **options):
    options = TREE | {"validate_on": {"north": north}, "progress": False} | options
    return " ".join(fit("guided_tree", coded(site(1, 300)), **options).summary["trust"])


def test_another_cohort_is_checked_against_training_as_new_files_are():
    in_other_unit = entry(NORTH[:300].assign(sugar=18 * NORTH["sugar"]))
    assert "300 rows of cohort north: sugar is mostly outside" in tree_on(in_other_unit)
    with pytest.raises(InputError, match=r"cohort north.*in icd10cm.*accept_differences: true"):
        tree_on(IN_ICD_10, codes=True)
    assert "unlike those of training" in tree_on(IN_ICD_10, codes=True, accept_differences=True)


def test_a_cohort_is_not_held_to_records_that_the_model_does_not_read():
    for north in (IN_ICD_10, entry(NORTH[:300])):
        assert "rows of cohort north" not in tree_on(north)


def test_outcomes_are_derived_from_the_new_files_dates(tmp_path):
    def dated(rows, year):
        days = np.random.default_rng(0).integers(1, 700, len(rows))
        on = (pd.Timestamp(f"{year}-01-01") + pd.to_timedelta(days, "D")).strftime("%F")
        return rows.assign(died_on=on.where(rows["died"] == 1)).drop(columns="died")

    cohort = entry(dated(site(1), 2010)) | {
        "index_date": "2010-01-01",
        "follow_up_end": "2014-01-01",
    }
    cohort["outcomes"] = {"death": {"date": "died_on", "within_days": 730}}
    model = fit(
        "comorbidity_risk", cohort, outcomes={"death": "death"}, progress=False, **RISK
    ).model
    later = dated(NORTH, 2020)
    with pytest.raises(InputError, match="--follow-up-end"):
        validate(model, later, index_date="2020-01-01")
    result = validate(
        model, later, index_date="2020-01-01", follow_up_end="2024-01-01", name="north"
    )
    risk = model.apply(later, index_date="2020-01-01")["risk_death"]
    assert score(result.tables, "auc")["estimate"] == pytest.approx(
        roc_auc_score(NORTH["died"], risk)
    )
    later.loc[:39, "died_on"] = "2019-06-01"
    result = validate(model, later, index_date="2020-01-01", follow_up_end="2024-01-01")
    assert "follow-up ended before the index date (40)" in " ".join(result.summary["trust"])


def test_rows_that_a_validation_cannot_score_are_told(tmp_path):
    site(1, 300).to_csv(path := tmp_path / "development.csv", index=False)
    cohort = {"patients": {"path": path, "id": "id"}}
    model, rows = fit("guided_tree", cohort, progress=False, **TREE).model, site(2, 200)

    def trust(patients):
        return " ".join(validate(model, patients).summary["trust"])

    told = trust(rows.assign(status=[None] * 20 + ["lost"] * 30 + list(rows["status"][50:])))
    assert "20 rows are not scored, because `status` is blank" in told
    assert "30 rows are not scored, because `status` is none of" in told
    assert "fewer than two of the model's classes" in trust(rows.assign(status="ill"))
    with pytest.raises(InputError, match="Code them as in training"):
        trust(rows.replace({"status": {"well": "healthy"}}))
    assert "this same file" in trust(path) and "this same file" not in told


def test_follow_up_in_another_unit_is_refused_but_a_longer_or_healthier_study_is_not():
    def followed(seed, end=60, mean=100):
        rows = site(seed, 1200)
        time = np.random.default_rng(seed).exponential(mean / (1 + rows["diabetes"]))
        return rows.assign(died=1 * (time < end), t=np.minimum(time, end))

    outcomes = {"death": {"event": "died", "time": "t", "horizon": 36}}
    result = fit("comorbidity_risk", entry(followed(1)), outcomes=outcomes, progress=False, **RISK)
    rows = followed(2)
    for factor in (30.4, 4.35, 1 / 12):
        with pytest.raises(InputError, match=r"`t` seems to be in another unit.*--accept-diff"):
            validate(result.model, rows.assign(t=rows["t"] * factor))
    accepted = validate(result.model, rows.assign(t=rows["t"] * 30), accept_differences=True)
    assert "do not recalibrate" in accepted.summary["trust"][0]
    before = result.model.development().questions.follow_up["died t"]
    for other in (rows, followed(3, end=400), followed(3, end=6), followed(3, mean=600)):
        assert not before.is_in_another_unit(other["died"].to_numpy(), other["t"].to_numpy())

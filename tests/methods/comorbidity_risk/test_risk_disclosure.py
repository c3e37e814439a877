"""Small counts that would follow from subtracting one published number from another."""

import numpy as np
import pandas as pd
import pytest
from cohortatlas.results.disclosure import disclose
from support import cohort_of, study_of


@pytest.fixture(scope="module")
def published(analyse):
    """`kind` implies `disease` and `early` implies `died`, with few apart. Three are too young, and
    two leave early."""
    rng, n = np.random.default_rng(0), 3_000
    disease = rng.random(n) < 0.3
    died = rng.random(n) < 0.1 + 0.4 * disease
    table = pd.DataFrame({"age": rng.integers(25, 70, n), "sex": "F", "disease": disease})
    table = table.assign(kind=disease, other=rng.random(n) < 0.5, died=died, early=died, months=60)
    table.loc[:2, "age"] = 20
    train, test = (study_of(cohort_of(table)).rows(part)[3:] for part in ("train", "test"))
    table.loc[train[disease[train]][:5], ["kind", "age"]] = False, 30
    table.loc[test[died[test]][:4], "early"] = False
    table.loc[train[~died[train]][-2:], ["months", "age"]] = 1, 60
    table.loc[died, "months"] = 0
    outcomes = {"death": {"event": "died", "time": "months", "horizon": 60}, "early": "early"}
    result = analyse(
        study_of(cohort_of(table)),
        diseases=["kind", "disease", "other"],
        outcomes=outcomes,
        folds=2,
    )
    return table, disclose(result.findings).frames()


def test_the_cohorts_total_less_table_one_is_no_small_count(published):
    table, tables = published
    assert set(tables["characteristics"]["n"]) == {len(table)}
    assert tables["performance"]["n"].max() == 600


def test_a_few_censored_neither_hide_the_events_nor_show_in_the_rates(published):
    table, tables = published
    counts = tables["characteristics"].set_index("feature")["count"]
    assert counts["death (event)"] == pytest.approx(table["died"][3:].sum(), abs=6)
    assert pd.isna(counts["death (censored early)"])
    groups = tables["groups"].query("outcome == 'death' and age_band == '55-69'")
    assert (groups["rate"] != groups["events"] / groups["n"]).all()
    assert groups["rate"].equals(groups["rate"].round(3))


def test_a_disease_and_one_of_its_kinds_are_not_both_counted(published):
    groups = published[1]["groups"].query("outcome == 'death'").set_index(["age_band", "diseases"])
    assert groups["withheld"]["25-39"].to_dict() == {"disease": False, "kind": True}
    assert not groups["withheld"]["55-69"].any()


def test_nested_outcomes_are_not_both_scored_where_few_differ(published):
    overall = published[1]["performance"].query("by == 'all'").groupby("outcome")
    assert overall["events"].count().to_dict() == {"death": 3, "early": 0}
    assert overall["auc"].count()["early"] == 0

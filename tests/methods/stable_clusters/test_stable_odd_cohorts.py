import numpy as np
import pandas as pd
import pytest
from clouds import planted
from stable_fits import fit, study_from, table_of
from support import cohort_of, study_of

from cohortatlas.disclosure.policy import Policy
from cohortatlas.errors import InputError
from cohortatlas.methods.stable_clusters.fit.evidence import gap_test_of
from cohortatlas.methods.stable_clusters.fit.folds import lay_out_fold
from cohortatlas.methods.stable_clusters.report import figures
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.methods.stable_clusters.space import Space

FEW = {"folds": 2, "k": {"min": 2, "max": 3}}


def odd_cohort(kind, rng, n=400):
    rows = {"id": rng.integers(n, size=4 * n)}
    match kind:
        case "one feature":
            return cohort_of(table_of(rng.normal(size=n)))
        case "one flag":
            return cohort_of(table_of(rng.integers(2, size=n)))
        case "only categories":
            return cohort_of(table_of(rng.choice(list("abcd"), (n, 3))))
        case "only codes":
            return cohort_of(events=pd.DataFrame(rows | {"code": rng.integers(100, 140, 4 * n)}))
        case "only measurements":
            measured = table_of(rng.normal(size=(4 * n, 3)), **rows, time=range(4 * n))
            return cohort_of(measurements=measured)
        case "twenty rows":
            return cohort_of(table_of(rng.normal(size=(20, 40))))


@pytest.mark.parametrize(
    "kind",
    [
        "one feature",
        "one flag",
        "only categories",
        "only codes",
        "only measurements",
        "twenty rows",
    ],
)
def test_an_odd_cohort_gets_a_map_and_no_clusters(kind):
    cohort = odd_cohort(kind, np.random.default_rng(0))
    model, found = fit(study_of(cohort), Policy(), n_neighbors=[2, 150], **FEW)
    assert model.n_clusters == 1
    assert np.isfinite(model.predict(cohort)[["x", "y", "probability"]]).all(axis=None)
    assert len(list(figures.draw(found))) == 5


def test_constant_and_empty_outcomes_are_reported_as_such():
    matrix, _ = planted([1, 1], 600, 4, np.random.default_rng(0))
    outcomes = {"never": 0, "empty": np.nan, "word": "home", "seven": 7}
    _, found = fit(study_from(matrix, **outcomes), outcomes=list(outcomes), **FEW)
    rates = found.frames()["outcomes"].set_index("outcome")["rate"]
    assert rates["never"].tolist() == [0, 0]
    assert rates["word: home"].tolist() == [1, 1]
    assert rates["empty"].isna().all()
    assert len(list(figures.draw(found))) == 5


@pytest.mark.parametrize(
    "options", [{"outcomes": "note"}, {"outcomes": "day"}, {"truth": "x0"}, {"truth": "empty"}]
)
def test_what_cannot_be_reported_is_refused(options):
    study = study_from(
        np.random.default_rng(0).normal(size=(300, 2)),
        note=[f"Seen with their neighbour from house {number}" for number in range(300)],
        day=pd.date_range("2020-01-01", periods=300),
        empty=np.nan,
    )
    with pytest.raises(InputError, match=next(iter(options.values()))):
        fit(study, **options)


@pytest.mark.parametrize("always_known", [1, 5])
def test_a_missing_panel_of_correlated_tests_is_not_a_cluster(always_known):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2000, 1)) + 0.3 * rng.normal(size=(2000, 14))
    matrix[rng.random(2000) < 0.35, always_known:] = np.nan
    assert fit(study_from(matrix), **FEW)[0].n_clusters == 1


def test_the_gap_test_counts_each_held_out_person_once():
    person = np.repeat(np.arange(60), 5)
    study = study_from(np.random.default_rng(0).normal(size=(300, 2)), id=range(300), person=person)
    fold = lay_out_fold(study, 0, MapSettings(n_neighbors=[]))
    held_out = set(person[fold.unseen_rows])
    test = gap_test_of(study, fold, 0)
    assert held_out.isdisjoint(person[fold.rows])
    assert len(test.points) - test.n_training == len(held_out)


def test_repeating_every_visit_does_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    matrix, _ = planted([1, 1], 1500, 4, rng, distance=6)
    once = table_of(matrix, person=range(1500), died=rng.integers(2, size=1500))
    widths = []
    for copies in (1, 6):
        visits = pd.concat([once] * copies).assign(id=range(1500 * copies))
        _, found = fit(study_of(cohort_of(visits)), outcomes="died", scale="none", **FEW)
        sizes, rates = found.frames()["clusters"], found.frames()["outcomes"]
        widths.append(
            [*(sizes["share_high"] - sizes["share_low"]), *(rates["rate_high"] - rates["rate_low"])]
        )
    assert np.allclose(*widths, rtol=0.05)


def test_the_copies_of_a_record_are_no_cluster():
    rng = np.random.default_rng(0)
    labs = (rng.normal(size=(500, 6)) + rng.normal(size=(500, 1))).round(2)
    _, found = fit(study_of(cohort_of(table_of(labs[np.r_[:500, [0, 1, 2] * 40]]))), **FEW)
    assert found.summary["verdict"] == "none"


def test_codes_are_tested_as_codes_under_any_scale():
    rng = np.random.default_rng(0)
    cohort = cohort_of(table_of(1 * (rng.random((200, 20)) < 0.1)))
    space = Space.fit(cohort, MapSettings(scale="standard"))
    assert space.gap_test(cohort, cohort, rng).codes is not None

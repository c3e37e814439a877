import numpy as np
import pandas as pd
import pytest
from clouds import planted
from stable_fits import fit, study_from

from cohortatlas.results.disclosure import disclose

pytestmark = pytest.mark.xdist_group("stable_clusters")


@pytest.fixture(scope="module")
def published():
    """Three test patients have a rare ward, a stay and no recorded outcome."""
    rng = np.random.default_rng(0)
    matrix, truth = planted([1, 1], 2000, 6, rng, distance=12)
    rows = study_from(matrix).rows
    few = [*rows("test")[truth[rows("test")] == 0][:3], *rows("train")[:9]]
    ward = rng.choice(["a", "b", "c"], 2000).astype(object)
    stays, died = np.zeros(2000), 1.0 * rng.integers(2, size=2000)
    ward[few], stays[few], died[few] = "rare", 2, np.nan
    study = study_from(matrix, ward=ward, stays=stays, died=died)
    _, found = fit(study, outcomes="died", scale="none", folds=2, k=2)
    assert found.summary["n_clusters"] == 2
    return disclose(found).frames()


def test_a_rare_category_cannot_be_had_by_adding_up_clusters(published):
    for name in ("characteristics", "cluster_characteristics"):
        wards = published[name].query("variable == 'ward'")
        assert set(wards["feature"]) == {"ward: a", "ward: b", "ward: c"}
        assert 11 <= 400 - wards["count"].sum() < 150


def test_a_mean_does_not_count_the_few_who_differ(published):
    both = pd.concat([published["characteristics"], published["cluster_characteristics"]])
    assert both.query("feature == 'stays'")[["mean", "smd"]].isna().all(axis=None)
    assert both.query("feature == 'x0'")["mean"].notna().all()


def test_unknown_outcomes_cannot_be_had_from_the_cluster_sizes(published):
    assert published["clusters"]["n"].notna().all()
    outcomes = published["outcomes"][["n", "events", "rate"]]
    assert outcomes.count().to_dict() == {"n": 1, "events": 2, "rate": 1}


def test_map_cells_cannot_be_subtracted_from_the_cluster_sizes(published):
    assert set(published["maps"]["n"] % 10) == {0}
    assert published["maps"]["n"].min() == 20

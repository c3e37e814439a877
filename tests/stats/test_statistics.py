import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from cohortatlas.describe.table_one import table_one
from cohortatlas.methods.answers import reasons
from cohortatlas.stats.intervals import wilson


def test_wilson_agrees_with_statsmodels():
    events, n = np.array([0, 3, 50, 70]), np.array([20, 1000, 100, 70])
    assert np.allclose(wilson(events, n), proportion_confint(events, n, method="wilson"))


def test_table_one_counts_flags_and_standardises_differences():
    rng = np.random.default_rng(0)
    treated = np.arange(20_000) < 5_000
    age, flag = rng.normal(50 + 5 * treated, 10), 1.0 * (rng.random(20_000) < 0.1 + 0.2 * treated)
    age[:100] = np.nan
    table = table_one(np.column_stack([age, flag]), ["age", "flag"], {"treated": treated})
    assert table["known"].tolist() == [4_900, 5_000]
    assert table["count"].fillna(-1).tolist() == [-1, flag[treated].sum()]
    assert table["median"][0] == np.nanmedian(age[treated])
    assert table["smd"].tolist() == pytest.approx([0.5, 0.2 / np.sqrt((0.21 + 0.09) / 2)], abs=0.04)


def test_reasons_are_joined_for_each_patient():
    applies = {"young": np.array([True, False, True]), "gaps": np.array([True, False, False])}
    assert reasons(applies).fillna("").tolist() == ["young; gaps", "", "young"]

"""Small counts must not follow from what is published."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from cohortatlas.methods.latent_map.atlas import Atlas
from cohortatlas.methods.latent_map.characteristics import characteristics

ROW = np.arange(600)


def published(flags, categories):
    status = pd.DataFrame(flags).astype(float)
    return characteristics(status.assign(age=ROW % 17), status, categories)


def test_safe_counts_are_exact():
    everyone, by_category = published({"a": ROW < 200, "b": ROW % 2, "c": ROW < 11}, ["a"])
    assert everyone["count"][:3].tolist() == [200, 300, 11]
    assert by_category.query("feature == 'b'")["count"].tolist() == [100, 200]
    assert not everyone["withheld"].any()


def test_a_phenotype_is_withheld_if_it_nearly_fills_a_category():
    everyone, by_category = published({"shock": ROW < 191, "severe": ROW < 200}, ["severe"])
    assert everyone["withheld"].tolist() == [True, False, False]
    shock = pd.concat([everyone, by_category.query("group == 'yes'")]).query("feature == 'shock'")
    assert shock[["count", "mean", "smd"]].isna().all(axis=None)


def test_a_rare_category_is_not_the_remainder_of_the_others_nor_of_their_means():
    flags = {"a": ROW < 3, "b": (ROW >= 3) & (ROW < 300), "c": ROW >= 300}
    everyone, by_category = published(flags, list(flags))
    assert everyone["withheld"].tolist() == [True, False, True, False]
    assert set(by_category["category"]) == {"b"}


@pytest.mark.parametrize("seed", range(20))
def test_no_sum_or_difference_of_shown_counts_is_a_few_patients(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, len(ROW), p=rng.dirichlet([0.7] * 3))
    sign = rng.random(len(ROW)) < rng.choice([0.02, 0.3, 0.98], 3)[kind]
    flags = {name: kind == number for number, name in enumerate("abc")} | {"sign": sign}
    everyone, by_category = published(flags, list("abc"))
    shown = [ROW >= 0, *(flags[name] for name in everyone.dropna(subset="count")["feature"])]
    for row in by_category.query("feature == 'sign'").dropna(subset="count").itertuples():
        shown.append(sign & (flags[row.category] == (row.group == "yes")))
    patterns, sizes = np.unique(np.transpose(shown), axis=0, return_counts=True)
    sums = np.array(list(product([-1, 0, 1], repeat=len(shown)))) @ patterns.T
    counts = sums[np.isin(sums, [0, 1]).all(axis=1)] @ sizes
    assert not ((counts > 0) & (counts < 11)).any()


def test_a_mean_that_counts_a_few_does_not_follow_from_the_other_groups():
    status = pd.DataFrame({"ill": ROW < 300}).astype(float)
    visits = np.where(ROW < 300, 2 * (ROW < 3), ROW % 5)
    for table in characteristics(status.assign(visits=visits), status, ["ill"]):
        assert table.query("feature == 'visits'")["mean"].isna().all()


def test_a_cell_with_two_values_has_no_mean_if_either_is_rare():
    positions = np.repeat([[0.0, 0], [1, 1], [2, 2]], 200, axis=0)
    values = np.r_[[0] * 197, [1] * 3, [0, 1] * 100, [0, 1, 2, 3] * 50].astype(float)
    assert Atlas(positions).means(values)["mean"].tolist() == [0.5, 1.5]

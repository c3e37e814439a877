"""Small counts must not follow from the tables of everyone and of groups, taken together."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from cohortatlas.results.characteristics import characteristics
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.results.overlap import few_set_apart
from scipy import sparse

from cohortatlas.methods.code_clusters.profiles import Division
from cohortatlas.methods.code_clusters.tables import _profiles

ROW = np.arange(600)


def published(columns, groups=(), people=ROW):
    masks = {name: columns[name] == 1 for name in groups}
    frame = pd.DataFrame(columns).astype(float).assign(age=ROW % 17)
    tables = characteristics(frame, masks, people, linked=[c for c in columns if ":" not in c])
    return [disclose_table(table).rows for table in tables]


def test_safe_counts_are_exact():
    everyone, by_category = published({"a": ROW < 200, "b": ROW % 2, "c": ROW < 11}, ["a"])
    assert everyone["count"][:3].tolist() == [200, 300, 11]
    assert by_category.query("feature == 'b'")["count"].tolist() == [100]
    assert not everyone["withheld"].any()


def test_a_phenotype_is_withheld_if_it_nearly_fills_a_category():
    everyone, by_category = published({"shock": ROW < 191, "severe": ROW < 200}, ["severe"])
    assert everyone["withheld"].tolist() == [True, False, False]
    shock = pd.concat([everyone, by_category]).query("feature == 'shock'")
    assert shock[["count", "mean", "smd"]].isna().all(axis=None)


def test_a_rare_category_is_not_the_remainder_of_the_others_nor_of_their_means():
    flags = {"a": ROW < 3, "b": (ROW >= 3) & (ROW < 300), "c": ROW >= 300}
    everyone, by_category = published(flags, list(flags))
    assert everyone["withheld"].tolist() == [True, False, True, False]
    assert set(by_category.dropna(subset="n")["group"]) == {"b"}


@pytest.mark.parametrize("seed", range(20))
def test_no_sum_or_difference_of_shown_counts_is_a_few_patients(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, len(ROW), p=rng.dirichlet([0.7] * 3))
    sign = rng.random(len(ROW)) < rng.choice([0.02, 0.3, 0.98], 3)[kind]
    flags = {name: kind == number for number, name in enumerate("abc")} | {"sign": sign}
    everyone, by_category = published(flags, list("abc"))
    shown = [ROW >= 0, *(flags[name] for name in everyone.dropna(subset="count")["feature"])]
    for row in by_category.query("feature == 'sign'").dropna(subset="count").itertuples():
        shown.append(sign & flags[row.group])
    patterns, sizes = np.unique(np.transpose(shown), axis=0, return_counts=True)
    sums = np.array(list(product([-1, 0, 1], repeat=len(shown)))) @ patterns.T
    counts = sums[np.isin(sums, [0, 1]).all(axis=1)] @ sizes
    assert not ((counts > 0) & (counts < 11)).any()


def test_a_mean_that_counts_a_few_does_not_follow_from_the_other_groups():
    visits = np.where(ROW < 300, 2 * (ROW < 3), ROW % 5)
    for table in published({"ill": ROW < 300, "visits": visits}, ["ill"]):
        assert table.query("feature == 'visits'")["mean"].isna().all()


def test_a_rare_category_loses_its_name_and_the_next_rarest_its_count():
    eyes = {"eyes: blue": ROW < 200, "eyes: brown": ROW >= 205}
    eyes["eyes: grey"] = ~eyes["eyes: blue"] & ~eyes["eyes: brown"]
    shown = published(eyes)[0].set_index("feature")
    assert shown["mean"].fillna(-1).to_dict() == pytest.approx(
        {"eyes: blue": -1, "eyes: brown": 395 / 600, "age": 7.95}
    )
    private, _ = characteristics(pd.DataFrame(eyes), {}, ROW)
    assert private.contents()["count"].tolist() == [200, 395, 5]


def test_a_few_gaps_are_not_counted_and_cost_no_mean():
    row = published({"weight": np.where(ROW < 2, np.nan, ROW)})[0].iloc[0]
    assert pd.isna(row["known"])
    assert row[["n", "median"]].tolist() == [600, 300.5]
    assert row["mean"] == pytest.approx(300.5, abs=0.5)


def test_a_few_gaps_cost_a_count_only_its_share():
    smoker = np.where(ROW < 2, np.nan, ROW % 3 == 0)
    tables = published({"ill": ROW < 300, "smoker": smoker}, ["ill"])
    for table, count in zip(tables, (199, 99), strict=True):
        row = table.set_index("feature").loc["smoker"]
        assert row["count"] == count
        assert row.filter(["known", "mean", "smd"]).isna().all()


def test_gaps_that_the_data_page_counts_are_no_cover_for_a_rare_level():
    level = np.digitize(ROW, [4, 34, 234])
    names = ["sbp: low", "sbp: not known", "sbp: high", "sbp: normal"]
    shown = published({name: level == number for number, name in enumerate(names)})[0]
    counts = shown.set_index("feature")["count"].dropna()
    assert counts.to_dict() == {"sbp: not known": 30, "sbp: normal": 366}


@pytest.mark.parametrize(
    ("values", "mean"),
    [
        (2014 + ROW % 4, 2015.5),
        (1.01 + ROW % 4 / 300, 1.015),
        (ROW / 7, 42.8),
        (ROW * 0 + 2016, 2016),
    ],
)
def test_a_mean_keeps_the_digits_in_which_patients_differ(values, mean):
    assert published({"x": values})[0].at[0, "mean"] == mean


def test_a_difference_from_the_rest_does_not_count_the_few_among_them():
    _, by_group = published({"ill": ROW < 300, "rash": ROW >= 597}, ["ill"])
    assert by_group.set_index("feature").loc["rash", ["count", "smd"]].isna().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("moved", "shown"), [(0, [250, 200, 150]), (3, [250]), (11, [250, 211, 139])]
)
def test_a_group_is_not_profiled_beside_a_cluster_that_differs_by_a_few(moved, shown):
    codes, listed = sparse.csr_array(ROW[:, None] % 2), pd.DataFrame({"code": ["a"], "system": "s"})
    clusters = Division("cluster", [1, 2, 3], np.digitize(ROW, [250, 450]), codes, ROW, ROW)
    groups = Division(
        "group", list("abc"), np.digitize(ROW, [250, 450 + moved]), codes, ROW, ROW, clusters
    )
    assert (
        disclose_table(_profiles(groups.profiles(listed), "group", ""))
        .rows.dropna(subset="count")["n"]
        .tolist()
        == shown
    )


def test_many_visits_of_few_people_are_few():
    people = np.where(ROW < 40, ROW % 4, ROW)
    columns = {"frequent": ROW < 40, "other": ROW >= 560, "dose": np.where(ROW < 40, ROW, np.nan)}
    everyone, _ = published(columns, people=people)
    assert everyone["count"][:2].fillna(-1).tolist() == [-1, 40]
    assert everyone.loc[2, ["known", "mean", "median"]].isna().all()


@pytest.mark.parametrize(("n", "few"), [(10, 10), (11, 0), (12, 10), (21, 1), (22, 0)])
def test_the_limit_is_exact_in_a_small_group(n, few):
    assert few_set_apart([ROW < 22, n > ROW], ROW).tolist() == [0, few]

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from cohortatlas.results.binned import binned_map, hexagons
from cohortatlas.results.disclosure import count_text, disclose, disclose_table, safe_quantiles
from cohortatlas.results.files import write_csv
from cohortatlas.results.findings import Count, Findings, Table
from cohortatlas.results.intervals import RATE_COLUMNS, with_rates
from cohortatlas.results.table_one import table_one, table_one_counts


def disclosed(rows, *counts):
    return disclose_table(Table("name", "caption", pd.DataFrame(rows), counts)).rows


def test_a_small_count_takes_its_rate_and_so_does_a_small_remainder():
    rows = with_rates(pd.DataFrame({"n": [100] * 5, "events": [0, 10, 11, 90, 100]}))
    shown = disclosed(rows, Count("n"), Count("events", of="n", derived=RATE_COLUMNS))
    assert shown["withheld"].tolist() == [False, True, False, True, False]
    assert shown.loc[shown["withheld"], ["events", *RATE_COLUMNS]].isna().all(axis=None)
    assert shown["n"].notna().all()


def test_a_total_cannot_give_a_withheld_count_away():
    shown = disclosed({"n": [500, 3, 0, 40, 2]}, Count("n", adds_up_within=((),)))
    assert shown["n"].fillna(-1).tolist() == [500, -1, 0, -1, -1]


@pytest.mark.parametrize("seed", range(30))
def test_no_small_cell_of_a_cross_table_follows_from_its_margins(seed):
    counts = np.random.default_rng(seed).lognormal(3.5, 1.3, (4, 5)).astype(int) + 1
    row, column = np.indices(counts.shape).reshape(2, -1)
    margins = (("row",), ("column",))
    shown = disclosed(
        {"row": row, "column": column, "n": counts.ravel()}, Count("n", adds_up_within=margins)
    )
    assert not shown["n"].between(1, 10).any()

    sums = np.vstack([row == np.arange(4)[:, None], column == np.arange(5)[:, None]]).astype(float)
    bounds = [(0, None) if pd.isna(n) else (n, n) for n in shown["n"]]
    for cell in np.eye(counts.size)[counts.ravel() <= 10]:
        least, most = (
            sign * linprog(sign * cell, A_eq=sums, b_eq=sums @ counts.ravel(), bounds=bounds).fun
            for sign in (1, -1)
        )
        assert most > least + 0.5


def test_sparse_cells_of_a_map_vanish_with_their_position():
    points = np.vstack([np.random.default_rng(0).normal(size=(3000, 2)), [[40, 40]]])
    cells = disclosed(binned_map(points), Count("n", drop_row=True))
    assert cells["n"].min() >= 11
    assert cells["x"].max() < 5
    assert cells["n"].sum() > 0.8 * len(points)


def test_each_point_is_in_the_hexagon_with_the_nearest_centre():
    points = np.random.default_rng(0).normal(size=(2000, 2))
    centres = hexagons(points, np.array([0.5, 0.5]))[["x", "y"]].to_numpy()
    distances = np.linalg.norm(points[:, None] - np.unique(centres, axis=0), axis=2)
    assert np.allclose(np.linalg.norm(points - centres, axis=1), distances.min(axis=1))


def test_sentences_quantiles_and_private_rows_are_guarded():
    assert [count_text(n) for n in (0, 10, 11, 1200)] == ["0", "fewer than 11", "11", "1,200"]
    quantiles = safe_quantiles(np.arange(41.0), [0, 0.05, 0.5, 1])
    assert np.array_equal(quantiles, [np.nan, np.nan, 20, np.nan], equal_nan=True)
    assert disclose(Findings("", [], "", {}, private={"points": pd.DataFrame()})).private == {}


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-2", "b"], "n": -1}), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split() == [
        "'=a,n",
        "'=1+1,-1",
        "'@x,-1",
        "-2,-1",
        "b,-1",
    ]


def test_table_one_hides_a_rare_category_from_its_siblings_but_keeps_means():
    colour = np.repeat([0, 1, 2], [60, 35, 5])
    age = np.r_[np.nan, np.arange(99.0)]
    features = ["age", "eyes: brown", "eyes: blue", "eyes: grey"]
    rows = table_one(np.column_stack([age, np.eye(3)[colour]]), features, {"all": colour >= 0})
    shown = disclosed(rows, *table_one_counts(disjoint=True))
    assert shown["mean"].fillna(-1).tolist() == [49, 0.6, -1, -1]
    assert shown["known"].isna().tolist() == [True, False, False, False]

import numpy as np
import pandas as pd
import pytest
from cohortatlas.results.disclosure import complete, disclose, disclose_table
from cohortatlas.results.nesting import few_in_steps
from cohortatlas.results.overlap import differs_by_few
from scipy.optimize import linprog

from cohortatlas.describe.findings import Count, Findings, Table, counted
from cohortatlas.describe.maps import binned_map, hexagons, map_table
from cohortatlas.io.write import write_csv
from cohortatlas.stats.intervals import RATE_COLUMNS, with_rates


def disclosed(rows, *counts, **options):
    return disclose_table(Table("name", "caption", pd.DataFrame(rows), counts), **options).rows


def test_a_small_count_takes_its_rate_and_so_does_a_small_remainder():
    rows = with_rates(pd.DataFrame({"n": [100] * 5, "events": [0, 10, 11, 90, 100]}))
    shown = disclosed(rows, Count("n"), Count("events", of="n", rates=RATE_COLUMNS))
    assert shown["withheld"].tolist() == [False, True, False, True, False]
    assert shown.loc[shown["withheld"], ["events", *RATE_COLUMNS]].isna().all(axis=None)
    assert shown["n"].notna().all()


def test_a_total_cannot_give_a_withheld_count_away():
    shown = disclosed({"n": [500, 3, 0, 40, 2]}, Count("n", adds_up_within=((),)))
    assert shown["n"].fillna(-1).tolist() == [500, -1, 0, -1, -1]


@pytest.mark.parametrize("seed", range(100))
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
    cells = binned_map(points, np.arange(len(points)), np.ones(len(points)))
    cells = disclose_table(map_table("map", "", cells)).rows
    assert set(cells["n"] % 10) == {0}
    assert cells["n"].min() >= 11
    assert cells["x"].max() < 5
    assert cells["n"].sum() > 0.8 * len(points)


def test_a_dense_cluster_does_not_make_a_sparse_one_vanish_from_the_map():
    rng, clusters = np.random.default_rng(0), np.repeat([1, 2], [9000, 300])
    points = np.vstack([rng.normal(0, 0.5, (9000, 2)), rng.normal(12, 2, (300, 2))])
    cells = binned_map(points, np.arange(len(points)), clusters)
    assert cells.query("cluster == 2 and n >= 11")["n"].sum() >= 0.6 * 300


def test_a_cell_of_one_persons_visits_vanishes():
    points, people = np.repeat([[0.0, 0], [9, 9]], 50, axis=0), np.maximum(np.arange(100), 49)
    cells = disclose_table(map_table("map", "", binned_map(points, people, people * 0))).rows
    assert cells["x"].round().tolist() == [9]


def test_each_point_is_in_the_hexagon_with_the_nearest_centre():
    points = np.random.default_rng(0).normal(size=(2000, 2))
    centres = hexagons(points, np.array([0.5, 0.5]))[["x", "y"]].to_numpy()
    distances = np.linalg.norm(points[:, None] - np.unique(centres, axis=0), axis=2)
    assert np.allclose(np.linalg.norm(points - centres, axis=1), distances.min(axis=1))


def test_counts_in_sentences_are_worded_for_their_readers():
    text = "; ".join(map(counted, (0, 10, 11, 1204)))
    found = Findings(text, [text], text, {}, private={"points": pd.DataFrame()})
    public = disclose(found)
    assert {public.answer, public.methods, *public.trust} == {"0; fewer than 11; 11; 1,204"}
    assert public.private == {}
    assert disclose(found, differs_by_few=True).answer.endswith("fewer than 15; about 1,200")
    assert complete(found).answer == "0; 10; 11; 1,204"


def test_rounded_counts_and_their_rates_are_alike_for_nearby_truths():
    counts = Count("n"), Count("events", of="n", rates=RATE_COLUMNS)
    one, other = (
        disclosed(with_rates(pd.DataFrame({"n": n, "events": events})), *counts, approximate=True)
        for n, events in ((597, [201, 13, 0]), (603, [199, 12, 0]))
    )
    pd.testing.assert_frame_equal(one, other)
    assert one["events"].fillna(-1).tolist() == [200, -1, 0]
    assert one["rounded"].all()


def test_a_rate_corrected_for_censoring_is_right_to_half_a_patient():
    rows = {"n": [130, 130, 90_000], "events": [13, 14, 27], "rate": [0.10172, 14 / 130, 0.000412]}
    shown = disclosed(rows, Count("n"), Count("events", of="n", rates=("rate",)))
    assert shown["rate"].tolist() == [0.102, 14 / 130, 0.00041]
    assert "rounded" not in shown


@pytest.mark.parametrize(
    ("earlier", "own", "is_near"),
    [
        ([], range(500), False),
        ([], range(5, 500), True),
        ([], range(11, 500), False),
        ([], range(480), True),  # the last twenty rows are one person's
        ([range(200)], range(200), False),
        ([range(200)], range(3, 202), True),
        ([range(200)], range(100, 300), False),
        ([range(200), range(200, 300)], range(304, 500), True),
    ],
)
def test_a_study_that_differs_from_the_others_by_a_few_people_is_noticed(earlier, own, is_near):
    cohort = pd.DataFrame({"id": range(500), "person": np.minimum(range(500), 480)})
    assert differs_by_few(cohort, list(map(pd.Series, earlier)), pd.Series(own)) == is_near


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-2", "b"], "n": -1}), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split() == [
        "'=a,n",
        "'=1+1,-1",
        "'@x,-1",
        "-2,-1",
        "b,-1",
    ]


def test_a_curves_step_is_measured_from_the_last_one_published():
    steps = np.array([[96], [92], [88], [80], [5]])
    assert few_in_steps(steps, np.array([100])).tolist() == [4, 8, 12, 8, 5]

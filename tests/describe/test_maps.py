import numpy as np
from scipy.spatial import KDTree

from cohortatlas.describe.maps import binned_map, hexagons, map_table
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import disclose_table


def published(points, people, clusters):
    return disclose_table(map_table("map", "", binned_map(points, people, clusters)), Policy()).rows


def test_an_outlier_and_one_persons_many_visits_vanish_with_their_position():
    crowd = np.random.default_rng(0).normal(size=(3000, 2))
    points = np.r_[crowd, [[50, 50]], np.full((40, 2), -6)]
    cells = published(points, np.minimum(np.arange(3041), 3001), np.zeros(3041, int))
    assert cells[["x", "y"]].abs().max(axis=None) < 4
    assert (cells["n"] % 5 == 0).all() and cells["n"].sum() > 2400


def test_a_dense_cluster_does_not_make_a_sparse_one_vanish():
    rng = np.random.default_rng(0)
    points = np.r_[rng.normal(0, 0.05, (5000, 2)), rng.normal(6, 1.5, (300, 2))]
    cells = published(points, np.arange(5300), 1 * (np.arange(5300) >= 5000))
    assert cells.loc[cells["cluster"] == 1, "n"].sum() > 150


def test_each_point_is_in_the_hexagon_with_the_nearest_centre():
    points = np.random.default_rng(0).normal(size=(2000, 2))
    own = hexagons(points, np.array([0.3, 0.3]))[["x", "y"]].to_numpy()
    nearest = KDTree(np.unique(own, axis=0)).query(points)[0]
    assert np.allclose(np.linalg.norm(points - own, axis=1), nearest)

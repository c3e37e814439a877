import numpy as np
import pytest

from cohortatlas.clustering.scaling import Scaling, related_columns


def related(n, width, rng):
    return 0.7 * (rng.normal(size=(n, 1)) + rng.normal(size=(n, width)))


def test_neither_unit_nor_skew_nor_a_wild_value_gives_a_column_an_advantage():
    normal = related(1000, 4, np.random.default_rng(0))
    recorded = np.c_[normal[:, 0], 1e4 * normal[:, 1], 50 * np.exp(normal[:, 2]), normal[:, 3]]
    recorded[0, 3] = 9999
    scaled = Scaling.fit(recorded, np.arange(4)).standardised(recorded)
    assert np.allclose(scaled[1:], ((normal - normal.mean(0)) / normal.std(0))[1:], atol=0.15)
    assert np.isnan(scaled[0, 3])


def test_a_slipped_decimal_point_is_missing_but_a_patient_with_two_extremes_keeps_them():
    labs = 100 + 10 * related(1000, 4, np.random.default_rng(0))
    labs[:8, 0] *= 10
    labs[8:16, 1] /= 10
    labs[16:20, 2:] = 170
    scaled = Scaling.fit(labs, np.arange(4)).standardised(labs)
    assert np.argwhere(np.isnan(scaled)).tolist() == [[row, row // 8] for row in range(16)]
    assert (scaled[16:20, 2:] > 2).all()


def test_a_category_weighs_as_much_as_a_number_and_a_rare_flag_is_no_chasm():
    normal = related(3000, 3, np.random.default_rng(0))
    one_hot = np.eye(3)[np.digitize(normal[:, 1], [-0.5, 0.5])]
    matrix = np.c_[normal[:, 0], one_hot, normal[:, 2] > 2.2]
    scaling = Scaling.fit(matrix, np.array([0, 1, 1, 1, 2]))
    scaled, data = scaling.standardised(matrix), scaling.observations(matrix)
    assert scaled[:, 1:4].var(axis=0).sum() == pytest.approx(1)
    assert np.ptp(scaled[:, 4]) == pytest.approx(4)
    assert (data.indicators == np.c_[one_hot, 1 - matrix[:, 4], matrix[:, 4]]).all()


def test_noise_is_dropped_and_uncorrelated_columns_that_show_classes_are_kept():
    rng = np.random.default_rng(0)
    angles = rng.integers(3, size=1000) * 2 * np.pi / 3
    triangle = 4 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(size=(1000, 2))
    matrix = np.c_[triangle, rng.normal(size=(1000, 5)), rng.random((1000, 3)) < 0.3]
    kept = related_columns(matrix, np.arange(10))
    assert kept[:2].all()
    assert kept[2:].sum() <= 1
    assert related_columns(rng.normal(size=(300, 3)), np.arange(3)).all()

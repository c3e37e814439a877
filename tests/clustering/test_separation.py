"""How far apart clusters lie, beside distances that are known."""

import numpy as np
import pytest

from cohortatlas.clustering.separation import BEYOND_SLICES, cross_validated_separations


@pytest.mark.parametrize("seed", range(3))
def test_a_separation_is_the_mahalanobis_distance_in_any_basis(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=6000)
    points = rng.normal(size=(6000, 6)) + np.array([0, 3, 8])[labels, None] * np.eye(6)[0]
    turned = points * rng.uniform(1, 3, 6) @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    assert list(cross_validated_separations(turned, labels, 3)) == pytest.approx(
        [3, 5, 8], rel=0.05
    )


@pytest.mark.parametrize("share", [0.01, 0.05, 0.2])
def test_a_tail_does_not_lie_far_from_the_rest(share):
    points = np.random.default_rng(0).normal(size=(2000, 3))
    is_tail = points[:, 0] > np.quantile(points[:, 0], 1 - share)
    assert next(cross_validated_separations(points, 1 * is_tail, 2)) < 3


def test_neither_slices_nor_random_labels_of_few_patients_lie_far_apart():
    rng = np.random.default_rng(0)
    flat = rng.uniform(size=(2000, 3))
    assert next(cross_validated_separations(flat, 1 * (flat[:, 0] > 0.5), 2)) < BEYOND_SLICES
    wide = rng.normal(size=(60, 50))
    assert next(cross_validated_separations(wide, np.arange(60) % 2, 2)) < 1

import numpy as np
import pytest
from clouds import heaped_columns

from cohortatlas.clustering.heaps import cuts_at_a_heap


def is_cut(matrix, labels, rng):
    values = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    values[rng.random(values.shape) < 0.03] = np.nan
    return cuts_at_a_heap(values, np.arange(values.shape[1]), labels)


@pytest.mark.parametrize(
    "kind", ["floor", "zero-inflated", "flag and dose", "twin flags", "band and number"]
)
def test_a_class_that_is_cut_at_a_heap_is_noticed(kind):
    rng = np.random.default_rng(0)
    truth, normal = rng.integers(2, size=1000), rng.normal(size=1000)
    labs = rng.normal(size=(1000, 4)) + 4 * truth[:, None] + 0.4 * normal[:, None]
    matrix = np.c_[labs, heaped_columns(kind, normal, rng)]
    assert not is_cut(matrix, truth, rng)
    assert is_cut(matrix, np.where(truth, 2, normal > 0), rng)


@pytest.mark.parametrize("kind", ["one lab", "a lab and a flag", "labs and a flag", "four codes"])
def test_real_classes_are_not_taken_for_heaps(kind):
    rng = np.random.default_rng(0)
    truth, noise = rng.integers(2, size=(1000, 1)), rng.normal(size=(1000, 5))
    telling = {
        "one lab": noise[:, :1] + 8 * truth,
        "a lab and a flag": np.c_[noise[:, :1] + 6 * truth, truth],
        "labs and a flag": np.c_[noise[:, :3] + 2.2 * truth, truth],
        "four codes": rng.random((1000, 4)) < 0.05 + 0.85 * truth,
    }[kind]
    assert not is_cut(np.c_[telling, noise[:, 3:]], truth[:, 0], rng)


def test_pieces_of_two_classes_that_share_a_cluster_are_noticed_within_the_classes():
    rng = np.random.default_rng(0)
    truth, normal = rng.integers(2, size=1000), rng.normal(size=1000)
    labs = rng.normal(size=(1000, 4)) + 4 * truth[:, None]
    matrix = np.c_[labs, heaped_columns("zero-inflated", normal, rng)]
    joined = np.where((normal > 0) == truth, 2, truth)
    assert not is_cut(matrix, joined, rng)
    assert is_cut(matrix, joined + 3 * truth, rng)

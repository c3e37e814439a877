import numpy as np

from cohortatlas.methods.latent_map.atlas import Atlas


def test_a_cell_with_two_values_has_no_mean_if_either_is_rare():
    positions = np.repeat([[0.0, 0], [1, 1], [2, 2]], 200, axis=0)
    values = np.r_[[0] * 197, [1] * 3, [0, 1] * 100, [0, 1, 2, 3] * 50].astype(float)
    assert Atlas(positions).means(values)["mean"].tolist() == [0.5, 1.5]

import numpy as np
import pytest
from clouds import planted
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from cohortatlas.methods.stable_clusters.fit.mixture import Histogram


@pytest.mark.parametrize("seed", range(4))
def test_binned_em_agrees_with_scikit_learn_on_the_expanded_points(seed):
    rng = np.random.default_rng(seed)
    points = planted([3, 2, 1], 3000, 2, rng, distance=5)[0] @ [[1, 0.5], [0, 1]]
    copies = rng.integers(1, 4, len(points))
    ours = Histogram.of(points, copies).fit_mixtures([3])[3]
    theirs = GaussianMixture(3, n_init=3, random_state=seed).fit(np.repeat(points, copies, axis=0))
    assert adjusted_rand_score(ours.labels(points), theirs.predict(points)) > 0.98
    assert np.allclose(np.sort(ours.weights), np.sort(theirs.weights_), atol=0.01)

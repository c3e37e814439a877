from itertools import product

import numpy as np
import pytest
from scipy import sparse

from cohortatlas.methods.code_clusters.clusters import by_index_code
from cohortatlas.methods.code_clusters.fit.candidates import index_candidates
from cohortatlas.methods.code_clusters.mixture import Mixture


def diseases(n, seed):
    """Codes 0 to 2 are diseases with six weak companions each. Code 3 is common and tells nothing."""
    rng = np.random.default_rng(seed)
    ill = rng.random((n, 4)) < [0.25, 0.15, 0.1, 0.35]
    companions = rng.random((n, 18)) < np.where(np.repeat(ill[:, :3], 6, axis=1), 0.16, 0.03)
    return sparse.csr_array(np.hstack([ill, companions, rng.random((n, 20)) < 0.03]), dtype="f")


def test_a_patient_goes_to_their_rarest_index_code_or_to_the_rest():
    codes = sparse.csr_array([[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 0, 0], [0, 0, 1]])
    assert by_index_code(codes, np.array([2, -1, 0])).tolist() == [2, 0, 1, 1, 0]


@pytest.mark.parametrize("seed", [1, 2])
def test_index_codes_are_those_that_tell_of_others_and_not_merely_the_commonest(seed):
    found = index_candidates(diseases(6_000, seed), 4, 0.005)[4]
    assert set(found.columns[found.index_codes[1:]]) == {0, 1, 2}


def test_no_index_code_is_offered_if_its_cluster_would_be_too_small():
    assert list(index_candidates(diseases(1_000, 1), 5, 0.45)) == [1]


def test_labelled_likelihoods_are_a_distribution_over_codes_and_clusters():
    rng = np.random.default_rng(0)
    by_use = rng.uniform(1, 50, (3, 12))
    mixture = Mixture(by_use, rng.uniform(5, 100, (3, 4)), rng.random(4))
    codes = sparse.csr_array(list(product([0, 1], repeat=4)), dtype="f")
    fits = [mixture.labelled_log_likelihoods(codes, np.full(16, c)) for c in range(3)]
    assert np.exp(fits).sum() == pytest.approx(1, abs=1e-4)

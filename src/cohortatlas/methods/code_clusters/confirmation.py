"""Whether there are any clusters at all, by the test that both clustering methods share."""

import numpy as np
from scipy import sparse

from cohortatlas.clustering.gaps import GapTest, has_clusters
from cohortatlas.methods.code_clusters.candidates import modelled_columns
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.refinement import Profiles
from cohortatlas.stats.seeds import at_most

GAP_ROWS, GAP_CODES = 6_000, 300
ATTEMPTS = 2


def confirm(
    clusters: Clusters,
    training: sparse.csr_array,
    validation: sparse.csr_array,
    searched: int,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """The least p-value, and whether it survives the search.

    A few hundred validation patients can miss plain clusters. So a second attempt grows clusters
    afresh on half of the training patients, and holds out the other half as well.
    """
    p_values = _p_values(clusters, training, validation, rng)
    if has_clusters(p_values, ATTEMPTS * max(searched, 1)):
        return float(p_values.min()), True
    fitted, spare = np.array_split(rng.permutation(training.shape[0]), 2)
    held_out = sparse.vstack([training[spare], validation], format="csr")
    grown = _grown(training[fitted], clusters.mixture.k)
    p_values = _p_values(grown, training[fitted], held_out, rng)
    return float(p_values.min()), has_clusters(p_values, ATTEMPTS)


def _grown(codes: sparse.csr_array, k: int) -> Clusters:
    """Without the network, which has seen the patients who are now held out."""
    columns = modelled_columns(codes)
    profiles = Profiles.of(codes[:, columns])
    mixture = profiles.one_cluster()
    while mixture.k < k:
        mixture = profiles.fit(profiles.with_newcomer(mixture))[0]
    return Clusters(mixture, columns)


def _p_values(
    clusters: Clusters,
    training: sparse.csr_array,
    held_out: sparse.csr_array,
    rng: np.random.Generator,
) -> np.ndarray:
    parts = [
        part[at_most(GAP_ROWS, np.arange(part.shape[0]), rng)] for part in (training, held_out)
    ]
    dense = [part[:, :GAP_CODES].toarray() for part in parts]
    test = GapTest.prepare(dense[0], dense[1], np.ones(dense[0].shape[1]), rng)
    return test.p_values(clusters.labels(parts[0]), clusters.mixture.k)

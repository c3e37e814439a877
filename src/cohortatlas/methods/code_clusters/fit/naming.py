"""Naming clusters by their distinguishing codes, and putting the model together."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cohortatlas.clustering.validity import membership
from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.representations import commonest_codes
from cohortatlas.methods.code_clusters.model import Map, Model

NAME_CODES = 3
# A code names a cluster if it is this much commoner there than elsewhere, in points and in ratio.
MIN_EXCESS, MIN_RATIO = 0.15, 1.5
# An excess that rests on fewer rows may well be chance.
MIN_NAMING_ROWS = 11


def build_model(study: Study, n_read: int, latent_map: Map, clusters: Clusters) -> Model:
    """Name the clusters from training patients, and put the model together."""
    keys, training = commonest_codes(study), study.cohort.codes.take(study.rows("train"))
    vocabulary = training.vocabulary.loc[keys, ["system"]].assign(label=training.labels(keys))
    codes = training.select(keys[:n_read])
    titles = [vocabulary["label"].tolist()] * clusters.mixture.k
    names = cluster_names(codes, clusters.labels(codes), titles)
    return Model(vocabulary, n_read, latent_map, clusters, names)


def cluster_names(
    codes: sparse.csr_array, labels: np.ndarray, titles: Sequence[Sequence[str]]
) -> list[str]:
    """Name each cluster by the codes that most set it apart.

    `titles` has, for each cluster, the text to use for each code.
    """
    k = len(titles)
    if k == 1:
        return ["All patients"]
    counts, sizes = code_counts(codes, labels, k), np.bincount(labels, minlength=k)[:, None]
    inside = counts / np.maximum(sizes, 1)
    outside = (counts.sum(axis=0) - counts) / np.maximum(len(labels) - sizes, 1)
    excess = inside - outside
    tells = (excess >= MIN_EXCESS) & (inside >= MIN_RATIO * outside) & (counts >= MIN_NAMING_ROWS)
    names = []
    for cluster in range(k):
        ranked = np.argsort(-excess[cluster], kind="stable")
        telling = ranked[tells[cluster, ranked]][:NAME_CODES]
        name = " + ".join(titles[cluster][column] for column in telling)
        # Codes that most of its patients lack would misname a cluster by themselves.
        if inside[cluster, telling].sum() < 0.5:
            kind = "Few codes" if excess[cluster].sum() < 0 else "Assorted codes"
            name = f"{kind}, often {name}" if name else kind
        names.append(name)
    return names


def code_counts(codes: sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Count the rows of each label with each code, as (k, n_codes)."""
    counts = (membership(labels, np.ones(len(labels))) @ codes).toarray().astype(int)
    return np.pad(counts, [(0, k - len(counts)), (0, 0)])

"""Naming clusters by their distinguishing codes, and putting the model together."""

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.learned import commonest_codes
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.profiles import code_counts
from cohortatlas.results.counts import SMALLEST_COUNT

NAME_CODES = 3
# A code names a cluster if it is this much commoner there than elsewhere, in points and in ratio.
MIN_EXCESS, MIN_RATIO = 0.15, 1.5


def build_model(study: Study, n_read: int, chart: Map, clusters: Clusters) -> Model:
    keys, training = commonest_codes(study), study.cohort.codes.take(study.rows("train"))
    vocabulary = training.vocabulary.loc[keys, ["system"]].assign(label=training.labels(keys))
    codes = training.select(keys[:n_read])
    names = cluster_names(codes, clusters.labels(codes), clusters.mixture.k, vocabulary["label"])
    return Model(vocabulary, n_read, chart, clusters, names)


def cluster_names(
    codes: sparse.csr_array, labels: np.ndarray, k: int, titles: pd.Series
) -> list[str]:
    if k == 1:
        return ["All patients"]
    counts, sizes = code_counts(codes, labels, k), np.bincount(labels, minlength=k)[:, None]
    inside = counts / np.maximum(sizes, 1)
    outside = (counts.sum(axis=0) - counts) / np.maximum(len(labels) - sizes, 1)
    excess = inside - outside
    tells = (excess >= MIN_EXCESS) & (inside >= MIN_RATIO * outside) & (counts >= SMALLEST_COUNT)
    names = []
    for cluster in range(k):
        ranked = np.argsort(-excess[cluster], kind="stable")
        telling = ranked[tells[cluster, ranked]][:NAME_CODES]
        name = " + ".join(titles.iloc[telling])
        # Codes that most of its patients lack would misname a cluster by themselves.
        if inside[cluster, telling].sum() < 0.5:
            kind = "Few codes" if excess[cluster].sum() < 0 else "Assorted codes"
            name = f"{kind}, often {name}" if name else kind
        names.append(name)
    return names

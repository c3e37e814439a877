"""Naming clusters by their distinguishing codes, and putting the model together."""

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cohortatlas.clustering.validity import membership
from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.fit.choice import Choice
from cohortatlas.methods.code_clusters.fit.representations import commonest_codes
from cohortatlas.methods.code_clusters.model import Map, Model

NAME_CODES, TITLE_LETTERS, NAME_LETTERS = 3, 34, 64
# A code names a cluster if it is this much commoner there than elsewhere, in points and in ratio.
MIN_EXCESS, MIN_RATIO = 0.15, 1.5
# An excess that rests on fewer rows may well be chance.
MIN_NAMING_ROWS = 11
# A cluster has fewer or more codes than the rest at this ratio, and few if its mean is also below this.
NUMBER_RATIO, FEW_CODES = 1.5, 5


class Name(NamedTuple):
    """The parts of a cluster's name."""

    kind: str
    """How many codes its patients have, if no code names it."""
    most: tuple[int, ...]
    """The columns of codes that most of its patients have."""
    often: tuple[int, ...]
    """That of a code which fewer have."""

    @property
    def key(self) -> tuple[str, set[int], tuple[int, ...]]:
        """What is the same in two names that a reader could not tell apart."""
        return self.kind, set(self.most), self.often


def build_model(study: Study, n_read: int, latent_map: Map, choice: Choice) -> Model:
    """Name the clusters from training patients, and put the model together."""
    keys, training = commonest_codes(study), study.cohort.codes.take(study.rows("train"))
    vocabulary = training.vocabulary.loc[keys, ["system"]].assign(label=training.labels(keys))
    codes, clusters = training.select(keys[:n_read]), choice.clusters
    names = cluster_names(codes, clusters.labels(codes), choice.k, vocabulary["label"].tolist())
    return Model(vocabulary, n_read, latent_map, clusters, names, choice.support.verdict)


def cluster_names(
    codes: sparse.csr_array,
    labels: np.ndarray,
    k: int,
    titles: Sequence[str],
    mark: Callable[[str, int, int], str] = lambda title, cluster, column: title,
) -> list[str]:
    """Name each cluster by the codes that most set it apart, or else by how many codes it has.

    `mark` may wrap each title that is used. It does not change which are used.
    """
    if k == 1:
        return ["All patients"]
    counts, sizes = code_counts(codes, labels, k), np.bincount(labels, minlength=k)[:, None]
    inside = counts / np.maximum(sizes, 1)
    outside = (counts.sum(axis=0) - counts) / np.maximum(len(labels) - sizes, 1)
    excess = inside - outside
    tells = (excess >= MIN_EXCESS) & (inside >= MIN_RATIO * outside) & (counts >= MIN_NAMING_ROWS)
    short = [_shortened(title) for title in titles[: codes.shape[1]]]

    def first_try(cluster: int) -> Name:
        ranked = np.argsort(-excess[cluster], kind="stable")
        telling = ranked[tells[cluster, ranked]]
        # A code that most of its patients lack would misname a cluster.
        used = telling[inside[cluster, telling] >= 0.5][:NAME_CODES].tolist()
        if not used:
            kind = _by_number(inside[cluster].sum(), outside[cluster].sum())
            return Name(kind, (), tuple(telling[:1]))
        while len(" + ".join(short[column] for column in used)) > NAME_LETTERS:
            used.pop()
        return Name("", tuple(used), ())

    def told_from_twins(cluster: int, name: Name) -> Name:
        twins = [c for c, other in enumerate(tries) if c != cluster and other.key == name.key]
        lead = np.where(counts[cluster] >= MIN_NAMING_ROWS, inside[cluster], 0)
        lead = lead - inside[twins].max(axis=0, initial=0)
        lead[[*name.most, *name.often]] = 0
        # The new name must not be another cluster's.
        for other in [*tries, *names]:
            if name.most and len(other.most) == 2 and name.most[0] in other.most:
                lead[list(other.most)] = 0
        if not twins or lead[column := lead.argmax()] < MIN_EXCESS:
            return name
        if name.most and inside[cluster, column] >= 0.5:
            return Name("", (name.most[0], column), ())
        return Name(name.kind, name.most[:1], (column,))

    tries = [first_try(cluster) for cluster in range(k)]
    names: list[Name] = []
    for cluster, name in enumerate(tries):
        names.append(told_from_twins(cluster, name))
    texts = []
    for cluster, name in enumerate(names):
        most, often = ([mark(short[c], cluster, c) for c in part] for part in name[1:])
        text = ", often ".join([name.kind or " + ".join(most), *often])
        before = [other.key for other in names[:cluster]].count(name.key)
        texts.append(f"{text} ({before + 1})" if before else text)
    return texts


def _by_number(own: float, others: float) -> str:
    if NUMBER_RATIO * own <= others:
        return "Few codes" if own < FEW_CODES else "Fewer codes"
    return "More codes" if own >= NUMBER_RATIO * others else "Assorted codes"


def _shortened(title: str) -> str:
    if len(title) <= TITLE_LETTERS:
        return title
    plain = re.sub(r" [(\[].*?[)\]]|,? not elsewhere classified", "", title)
    code, *words = plain.split()
    if words[:1] == ["Other"] and len(plain) > TITLE_LETTERS:
        # Titles such as "Other forms of chronic ischemic heart disease" say most at their end.
        while len(words) > 1 and len(f"{code} …{' '.join(words)}") > TITLE_LETTERS:
            words.pop(0)
        return f"{code} …{' '.join(words)}"[:TITLE_LETTERS]
    start = textwrap.shorten(plain, TITLE_LETTERS, placeholder="…")
    return start if start != "…" else plain[: TITLE_LETTERS - 1] + "…"


def code_counts(codes: sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Count the rows of each label with each code, as (k, n_codes)."""
    counts = (membership(labels, np.ones(len(labels))) @ codes).toarray().astype(int)
    return np.pad(counts, [(0, k - len(counts)), (0, 0)])

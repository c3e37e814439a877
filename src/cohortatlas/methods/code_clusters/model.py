"""The saved model: the chosen network, its map and the clusters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.clustering.verdict import Verdict
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.methods.answers import Answer, Needs, reasons
from cohortatlas.methods.code_clusters.clusters import BATCH_ROWS, Clusters, distinct_rows
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.stats.batches import in_batches


@dataclass(frozen=True)
class Map:
    """A t-SNE map of one latent space."""

    encoder: Encoder
    anchors: np.ndarray
    """The points that t-SNE laid out."""
    layout: np.ndarray
    pull: float = 0
    """The scale of the further coordinates that hold a patient's membership of each cluster."""
    owners: np.ndarray | None = None
    """Each anchor's cluster. Without them, the map is of the latent space alone."""

    def points(self, codes: sparse.csr_array, clusters: Clusters) -> np.ndarray:
        """Return each row's latent point, followed by its membership of each cluster."""
        chances = clusters.mixture.probabilities(codes[:, clusters.columns])
        is_own = clusters.labels(codes)[:, None] == np.arange(clusters.mixture.k)
        # Chances keep overlapping clusters side by side; the step keeps a patient on their own side.
        membership = 0.7 * np.sqrt(chances) + 0.3 * is_own
        return np.hstack([self.encoder.encode(codes), self.pull * membership])

    def positions(self, codes: sparse.csr_array, clusters: Clusters) -> np.ndarray:
        """Return each row's x and y, from the nearest anchors of its own cluster."""
        if self.owners is None:
            return self._among(np.arange(len(self.anchors)), self.encoder.encode(codes))
        points, labels = self.points(codes, clusters), clusters.labels(codes)
        positions = np.empty((len(labels), 2))
        for cluster in np.unique(labels):
            own = np.flatnonzero((self.owners == cluster) | (cluster not in self.owners))
            positions[labels == cluster] = self._among(own, points[labels == cluster])
        return positions

    def _among(self, anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
        # Each anchor counts once, or the many patients without codes would swallow their neighbours.
        near = Neighbourhoods.find(self.anchors[anchors], np.ones(len(anchors)), points)
        return near.place(self.layout[anchors])


@dataclass(frozen=True)
class Model:
    """Places patients on a map by their codes, and assigns them to clusters."""

    method: ClassVar[str] = "code_clusters"
    gives: ClassVar[tuple[Answer, ...]] = ("position", "cluster")

    vocabulary: pd.DataFrame
    """`system` and `label` of every training patient's codes, by key, commonest first."""
    n_read: int
    """How many of them the network reads."""
    map: Map
    clusters: Clusters
    names: list[str]
    """Of the division's parts 1, 2 and so on."""
    verdict: Verdict | None = None
    """Models of format 1 have none, and give no `division`."""

    @property
    def n_clusters(self) -> int:
        """The number of clusters; 1 if none were found."""
        return 1 if self.verdict == "none" else len(self.names)

    @property
    def keys(self) -> list[str]:
        """The codes that the network reads, commonest first."""
        return self.vocabulary.index[: self.n_read].tolist()

    def needs(self) -> Needs:
        """Return the columns that `predict` reads: none, since it reads only codes."""
        return Needs()

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return x, y, cluster and division (from 1), the latter's probability, and a warning."""
        is_unseen = ~cohort.codes.vocabulary.index.isin(self.vocabulary.index)
        return self._answers(cohort.codes.select(self.keys), cohort.codes.matrix @ is_unseen > 0)

    def place(self, patients: Sequence[Iterable[str]]) -> pd.DataFrame:
        """Place patients who are given as lists of codes.

        Args:
            patients: Each patient's codes, as keys such as `icd9cm:250`.

        Returns:
            A row for each patient, with the columns of `predict`.
        """
        columns = [self.vocabulary.index.get_indexer(list(keys)) for keys in patients]
        read = np.zeros((len(patients), self.n_read), np.float32)
        for row, found in zip(read, columns, strict=True):
            row[found[(found >= 0) & (found < self.n_read)]] = 1
        return self._answers(sparse.csr_array(read), np.array([-1 in found for found in columns]))

    def _answers(self, codes: sparse.csr_array, has_unseen: np.ndarray) -> pd.DataFrame:
        rows, set_of_row = distinct_rows(codes)
        batches = in_batches(rows, BATCH_ROWS)
        answers = pd.concat([self._batch(codes[batch]) for batch in batches])
        answers = answers.iloc[set_of_row].reset_index(drop=True)
        return answers.assign(warning=reasons({"unseen code": has_unseen}))

    def _batch(self, codes: sparse.csr_array) -> pd.DataFrame:
        x, y = self.map.positions(codes, self.clusters).T
        labels, probability = self.clusters.assign(codes)
        columns = {"x": x, "y": y, "cluster": np.minimum(labels + 1, self.n_clusters)}
        if self.verdict:
            columns["division"] = labels + 1
        return pd.DataFrame(columns | {"probability": probability})

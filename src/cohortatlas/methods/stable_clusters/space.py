"""The space in which a fold measures distances: coded, scaled, imputed and rotated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortatlas.clustering.cooccurrence import is_sparse_codes
from cohortatlas.clustering.gaps import GapTest, resolution
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding, feature_columns
from cohortatlas.cohort.flags import codes_behind
from cohortatlas.methods.answers import is_far_outside
from cohortatlas.methods.stable_clusters.settings import MapSettings

MAX_COMPONENTS = 100


@dataclass(frozen=True)
class Space:
    coding: Coding
    means: np.ndarray
    scales: np.ndarray
    bounds: np.ndarray
    """The training minimum and maximum of each feature, shape (2, n_features)."""
    axes: np.ndarray
    """Principal axes, shape (n_features, n_components). Up to 100 features, nothing is lost."""

    @classmethod
    def fit(cls, training: Cohort, settings: MapSettings) -> Self:
        outcomes = [*settings.outcomes, *filter(None, [settings.truth])]
        columns = feature_columns(training, settings.features, settings.exclude, outcomes)
        codes = (
            [] if settings.features else _commonest_codes(training, outcomes, settings.max_codes)
        )
        coding = Coding.fit(training, columns, codes)
        matrix = coding.matrix(training)
        means = np.nanmean(matrix, axis=0)
        bounds = np.stack([np.nanmin(matrix, axis=0), np.nanmax(matrix, axis=0)])
        match settings.scale:
            case "range":
                scales = bounds[1] - bounds[0]
            case "standard":
                scales = np.nanstd(matrix, axis=0)
            case "none":
                scales = np.ones_like(means)
        scaled = np.nan_to_num((matrix - means) / scales, copy=False)
        axes = np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, ::-1][:, :MAX_COMPONENTS]
        # A map needs two axes even where there is one feature.
        return cls(coding, means, scales, bounds, np.pad(axes, [(0, 0), (0, int(len(means) == 1))]))

    def points(self, matrix: np.ndarray) -> np.ndarray:
        """Principal components of a coded matrix; a gap takes the training mean."""
        return np.nan_to_num((matrix - self.means) / self.scales, copy=False) @ self.axes

    def gap_test(self, training: Cohort, held_out: Cohort, rng: np.random.Generator) -> GapTest:
        """A change of category moves two one-hot columns, so those are blurred twice as wide. Of two
        categories, one column says it all."""
        by_variable = self.coding.features().groupby("variable")
        width, position = by_variable["label"].transform("size"), by_variable.cumcount()
        kept = ((width != 2) | (position == 0)).to_numpy()
        matrices = [self.coding.matrix(cohort)[:, kept] for cohort in (training, held_out)]
        # The test knows codes by their being 0 or 1.
        if not all(map(is_sparse_codes, matrices)):
            matrices = [matrix / self.scales[kept] for matrix in matrices]
        steps = resolution(matrices[0]) * np.where(width > 2, 2, 1)[kept]
        return GapTest.prepare(matrices[0], matrices[1], steps, rng)

    def is_far_outside(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(is_far_outside(matrix, *self.bounds).any(axis=1))


def _commonest_codes(training: Cohort, outcomes: list[str], limit: int) -> list[str]:
    counts = training.codes.counts().drop(codes_behind(outcomes, training), errors="ignore")
    return sorted(counts[counts < len(training)].nlargest(limit).index)

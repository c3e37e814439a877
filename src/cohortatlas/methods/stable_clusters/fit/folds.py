"""Laying out one fold with UMAP at every setting.

Settings share the fold's neighbour search, and each min_dist starts from the one before. Folds
share nothing, or their agreement would be inflated.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.errors import InputError
from cohortatlas.mapping.neighbours import nearest
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.mapping.umap_layout import umap_layout
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.methods.stable_clusters.space import Space
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

COLD_EPOCHS, WARM_EPOCHS = 200, 50
MAX_SCALING_ROWS = 50_000
MAX_VALIDATION_ROWS = 5_000
MIN_ANCHORS_FOR_UMAP = 20
MAX_CLASSES = 100


@dataclass(frozen=True)
class Layout:
    """A map of a fold's anchors: UMAP's at these settings or, without them, PCA's."""

    n_neighbors: int | None
    min_dist: float | None
    anchors: np.ndarray
    """Shape (n_anchors, 2)."""
    validation: np.ndarray
    """Where the validation rows fall on it."""


@dataclass(frozen=True)
class Fold:
    space: Space
    rows: np.ndarray
    """The study's rows that were laid out."""
    left_out: np.ndarray
    """Training rows of patients who had no part in this fold."""
    anchors: np.ndarray
    """The distinct points among `rows`: identical patients are laid out once."""
    anchor_of_row: np.ndarray
    validation_rows: np.ndarray
    validation_points: np.ndarray
    layouts: list[Layout]

    @property
    def multiplicity(self) -> np.ndarray:
        return np.bincount(self.anchor_of_row)


def lay_out_fold(study: Study, part: int, settings: MapSettings) -> Fold:
    """Code, scale and map the training patients who are not in this part."""
    _check_study(study, settings)
    training = study.rows("train")
    lottery = person_lottery(study.part("train"), study.seed, "folds")
    is_left_out = (lottery * settings.folds).astype(int) == part
    rng = rng_for(study.seed, "fold", part)
    fitted = at_most(max(MAX_SCALING_ROWS, settings.sample), training[~is_left_out], rng)
    space = Space.fit(study.cohort.take(fitted), settings)

    def points_of(rows: np.ndarray) -> np.ndarray:
        return space.points(space.coding.matrix(study.cohort.take(rows)))

    rows = at_most(settings.sample, fitted, rng)
    profiles = np.nan_to_num(space.coding.matrix(study.cohort.take(rows)), nan=np.inf)
    _, first, anchor_of_row = np.unique(profiles, axis=0, return_index=True, return_inverse=True)
    anchors = points_of(rows[first])
    validation_rows = at_most(
        MAX_VALIDATION_ROWS, study.rows("validation"), rng_for(study.seed, "validation")
    )
    validation = points_of(validation_rows)
    around = Neighbourhoods.find(anchors, np.bincount(anchor_of_row), validation)

    layouts = [Layout(None, None, anchors[:, :2], validation[:, :2])]
    seed = seed_for(study.seed, "umap", part)
    for n_neighbors, min_dist, layout in umap_layouts(anchors, settings, seed):
        layouts.append(Layout(n_neighbors, min_dist, layout, around.place(layout)))
    left_out = at_most(MAX_VALIDATION_ROWS, training[is_left_out], rng)
    return Fold(space, rows, left_out, anchors, anchor_of_row, validation_rows, validation, layouts)


def umap_layouts(
    points: np.ndarray, settings: MapSettings, seed: int
) -> Iterator[tuple[int, float, np.ndarray]]:
    """Yield `n_neighbors`, `min_dist` and the layout, for every setting."""
    distances, neighbours = nearest(points, points, min(max(settings.n_neighbors), len(points) - 1))
    for n_neighbors in sorted(set(settings.n_neighbors)):
        graph = neighbours[:, :n_neighbors], distances[:, :n_neighbors]
        # Starting from PCA avoids the spectral start, which stalls on a 2-neighbour graph.
        layout, epochs = points[:, :2], COLD_EPOCHS
        for min_dist in sorted(set(settings.min_dist)):
            if len(points) >= MIN_ANCHORS_FOR_UMAP:
                layout = umap_layout(points, graph, min_dist, layout, epochs, seed)
                epochs = WARM_EPOCHS
            yield n_neighbors, min_dist, layout


def _check_study(study: Study, settings: MapSettings) -> None:
    """Refuse, before anything is fitted, what could not be reported afterwards."""
    if min(len(study.rows("validation")), len(study.rows("test"))) < 2:
        raise InputError(
            "stable_clusters needs at least 2 validation and 2 test patients. Raise the shares "
            "under `split`.",
            public=True,
        )
    for name in settings.outcomes:
        if not can_be_feature(study.cohort.column(name)):
            raise InputError(
                f"Column '{name}' holds dates or free text, which cannot be an outcome. Define a "
                "flag from it or, if it holds categories, declare that under its table's `types`.",
                public=True,
            )
    if (
        settings.truth
        and not 0 < len(study.cohort.labels(settings.truth).categories) <= MAX_CLASSES
    ):
        raise InputError(
            f"`truth` must be a column of at most {MAX_CLASSES} known classes, but "
            f"'{settings.truth}' is empty or has more. List a measurement under `outcomes` instead.",
            public=True,
        )

"""Laying out one fold with UMAP at every setting.

Settings share the fold's neighbour search, and each min_dist starts from the one before. Folds
share nothing, or their agreement would be inflated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.errors import InputError
from cohortatlas.mapping.neighbours import nearest
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.methods.stable_clusters.space import Space
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

COLD_EPOCHS, POINTS_PER_EPOCH = (150, 250), 40
"""The fewest and most for a first layout. More points take more epochs to sort themselves out."""
WARM_EPOCHS = 20
NEGATIVE_SAMPLES = 4
"""UMAP's default is 5. With 3, classes that overlap in many dimensions begin to mingle."""
MAX_SCALING_ROWS = 50_000
MAX_VALIDATION_ROWS = 5_000
MIN_ANCHORS_FOR_UMAP = 20
MAX_CLASSES = 100
MIN_CROSS_FOLDS = 4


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
    """One fold's patients and maps."""

    space: Space
    rows: np.ndarray
    """The study's rows that were laid out."""
    left_out: np.ndarray
    """Rows of patients who had no part in this fold. No two folds list the same patient."""
    anchors: np.ndarray
    """The distinct points among `rows`: identical patients are laid out once."""
    anchor_of_row: np.ndarray
    validation_rows: np.ndarray
    """The same in every fold. Under cross-fitting, they are everyone's."""
    is_unseen: np.ndarray
    """Which of `validation_rows` had no part in this fold."""
    validation_points: np.ndarray
    layouts: list[Layout]

    @property
    def multiplicity(self) -> np.ndarray:
        """Return how many rows each anchor stands for."""
        return np.bincount(self.anchor_of_row)

    @property
    def unseen_rows(self) -> np.ndarray:
        """Return the left-out and validation rows that had no part in this fold."""
        return np.union1d(self.left_out, self.validation_rows[self.is_unseen])


def is_cross_fitted(study: Study, settings: MapSettings) -> bool:
    """Return whether the cohort is small enough for all its patients to be used."""
    people = study.cohort.people.max() + 1
    return bool(people < settings.cross_fit_below and settings.folds >= MIN_CROSS_FOLDS)


def folds_without(study: Study, settings: MapSettings) -> np.ndarray:
    """Return the two folds that leave out each row under cross-fitting, (2, n_rows).

    Two, so that agreement between folds can be measured on patients whom neither has seen.
    """
    first = (person_lottery(study.cohort, study.seed, "folds") * settings.folds).astype(int)
    return np.stack([first, (first + 1) % settings.folds])


def _deal(study: Study, part: int, settings: MapSettings) -> tuple[np.ndarray, ...]:
    """The fold's own rows, its left-out rows, and the validation rows."""
    if is_cross_fitted(study, settings):
        is_out = folds_without(study, settings) == part
        everyone = np.arange(len(study.cohort))
        return everyone[~is_out.any(axis=0)], everyone[is_out[0]], everyone
    training = study.rows("train")
    lottery = person_lottery(study.part("train"), study.seed, "folds")
    is_out = (lottery * settings.folds).astype(int) == part
    return training[~is_out], training[is_out], study.rows("validation")


def lay_out_fold(study: Study, part: int, settings: MapSettings) -> Fold:
    """Code, scale and map the training patients who are not in this part."""
    _check_study(study, settings)
    own, left_out, validation_rows = _deal(study, part, settings)
    rng = rng_for(study.seed, "fold", part)
    fitted = at_most(max(MAX_SCALING_ROWS, settings.sample), own, rng)
    space = Space.fit(study.cohort.take(fitted), settings)
    rows = at_most(settings.sample, fitted, rng)
    matrix = space.coding.matrix(study.cohort.take(rows))
    _, first, anchor_of_row = np.unique(_row_keys(matrix), return_index=True, return_inverse=True)
    anchors = space.points(matrix[first])
    # A person's identical rows count once, or one record's many copies would make a cluster.
    is_copy = pd.MultiIndex.from_arrays([study.cohort.people[rows], anchor_of_row]).duplicated()
    rows, anchor_of_row = rows[~is_copy], anchor_of_row[~is_copy]
    validation_rows = at_most(
        MAX_VALIDATION_ROWS, validation_rows, rng_for(study.seed, "validation")
    )
    validation = space.points(space.coding.matrix(study.cohort.take(validation_rows)))
    around = Neighbourhoods.find(anchors, np.bincount(anchor_of_row), validation)

    layouts = [Layout(None, None, anchors[:, :2], validation[:, :2])]
    seed = seed_for(study.seed, "umap", part)
    for n_neighbors, min_dist, layout in umap_layouts(anchors, settings, seed):
        layouts.append(Layout(n_neighbors, min_dist, layout, around.place(layout)))
    left_out = at_most(MAX_VALIDATION_ROWS, left_out, rng)
    is_unseen = ~np.isin(validation_rows, own)
    return Fold(
        space,
        rows,
        left_out,
        anchors,
        anchor_of_row,
        validation_rows,
        is_unseen,
        validation,
        layouts,
    )


def _row_keys(matrix: np.ndarray) -> np.ndarray:
    """Return bytes that sort as the rows do, NaN last. `np.unique` is slow to compare wide rows."""
    bits = (np.where(np.isnan(matrix), np.inf, matrix) + 0.0).view(np.int64)
    bits ^= bits >> 63 | np.int64(-(2**63))  # a negative number's other bits rise as it falls
    return np.ascontiguousarray(bits, ">i8").view(f"V{8 * matrix.shape[1]}").ravel()


def umap_layouts(
    points: np.ndarray, settings: MapSettings, seed: int
) -> Iterator[tuple[int, float, np.ndarray]]:
    """Yield `n_neighbors`, `min_dist` and the layout, for every setting."""
    sizes, min_dists = sorted(set(settings.n_neighbors)), sorted(set(settings.min_dist))
    if not sizes or len(points) < MIN_ANCHORS_FOR_UMAP:
        yield from product(sizes, min_dists, [points[:, :2]])
        return
    # Imported here, so that the steps which only read folds do not wait for UMAP.
    from cohortatlas.mapping.umap_layout import fuzzy_graph, lay_out

    distances, neighbours = nearest(points, points, min(sizes[-1], len(points) - 1))
    cold_epochs = int(np.clip(len(points) // POINTS_PER_EPOCH, *COLD_EPOCHS))
    for n_neighbors in sizes:
        graph = fuzzy_graph(points, neighbours[:, :n_neighbors], distances[:, :n_neighbors])
        # Starting from PCA avoids the spectral start, which stalls on a 2-neighbour graph.
        layout = points[:, :2]
        for min_dist in min_dists:
            is_warm = min_dist > min_dists[0]
            epochs = WARM_EPOCHS if is_warm else cold_epochs
            layout = lay_out(graph, min_dist, layout, epochs, seed, NEGATIVE_SAMPLES, warm=is_warm)
            yield n_neighbors, min_dist, layout


def _check_study(study: Study, settings: MapSettings) -> None:
    """Refuse, before anything is fitted, what could not be reported afterwards."""
    held_out = min(len(study.rows("validation")), len(study.rows("test")))
    if held_out < 2 and not is_cross_fitted(study, settings):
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

"""Laying out one fold with UMAP at every setting.

Settings share the fold's neighbour search, and each min_dist starts from the one before. Folds
share nothing, or their agreement would be inflated.
"""

from collections.abc import Iterator

import numpy as np

from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.mapping.neighbours import nearest
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.mapping.umap_layout import umap_layout
from cohortatlas.methods.stable_clusters.checks import check_study
from cohortatlas.methods.stable_clusters.folds import Fold, Layout
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.methods.stable_clusters.space import Space
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

COLD_EPOCHS, WARM_EPOCHS = 200, 50
MAX_SCALING_ROWS = 50_000
MAX_VALIDATION_ROWS = 5_000
MIN_ANCHORS_FOR_UMAP = 20


def lay_out_fold(study: Study, number: int, settings: MapSettings) -> Fold:
    check_study(study, settings)
    training = study.rows("train")
    lottery = person_lottery(study.part("train"), study.seed, "folds")
    is_left_out = (lottery * settings.folds).astype(int) == number
    rng = rng_for(study.seed, "fold", number)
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
    seed = seed_for(study.seed, "umap", number)
    for n_neighbors, min_dist, layout in umap_layouts(anchors, settings, seed):
        layouts.append(Layout(n_neighbors, min_dist, layout, around.place(layout)))
    left_out = at_most(MAX_VALIDATION_ROWS, training[is_left_out], rng)
    return Fold(space, rows, left_out, anchors, anchor_of_row, validation_rows, validation, layouts)


def umap_layouts(
    points: np.ndarray, settings: MapSettings, seed: int
) -> Iterator[tuple[int, float, np.ndarray]]:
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


def compile_umap() -> None:
    """Fill numba's cache once, so that parallel folds do not each compile the same code."""
    points = np.random.default_rng(0).normal(size=(300, 4))
    list(umap_layouts(points, MapSettings(n_neighbors=[15], min_dist=[0, 0.1]), seed=0))

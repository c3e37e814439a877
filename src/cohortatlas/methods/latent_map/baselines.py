"""t-SNE and UMAP maps to compare with, laid out on training patients."""

import warnings

import numpy as np

from cohortatlas.methods.latent_map.held_out import HELD_OUT, Baseline, scored_points
from cohortatlas.methods.latent_map.settings import BaselineSettings
from cohortatlas.methods.latent_map.space import Profiles
from cohortatlas.seeds import at_most, rng_for, seed_for

MAX_ROWS = 3_000
PERPLEXITY = 30
UMAP_NEIGHBOURS = 15
PLACING_NEIGHBOURS = 5


def lay_out_baselines(profiles: Profiles, settings: BaselineSettings, seed: int) -> list[Baseline]:
    training = profiles.points_of("train")
    held_out = [scored_points(profiles, part, seed) for part in HELD_OUT]
    centre = training.mean(axis=0)
    axes = np.linalg.eigh(np.cov(training.T)).eigenvectors[:, :-3:-1]
    baselines = [Baseline("PCA", *((points - centre) @ axes for points in held_out))]

    distinct = np.unique(training, axis=0)
    anchors = distinct[at_most(MAX_ROWS, np.arange(len(distinct)), rng_for(seed, "baselines"))]
    if len(anchors) > UMAP_NEIGHBOURS:
        if "tsne" in settings.baselines:
            baselines.append(_tsne(anchors, held_out, seed_for(seed, "tsne")))
        if "umap" in settings.baselines:
            start = (anchors - centre) @ axes
            baselines.append(_umap(anchors, start, held_out, seed_for(seed, "umap")))
    return baselines


def _tsne(anchors: np.ndarray, held_out: list[np.ndarray], seed: int) -> Baseline:
    # Imported here, as UMAP is below, so that only those who ask for it wait for it.
    from openTSNE import TSNE

    perplexity = min(PERPLEXITY, (len(anchors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, neighbors="exact", random_state=seed, n_iter=250)
    layout = tsne.fit(anchors)
    return Baseline("t-SNE", *(np.array(layout.transform(rows, n_iter=50)) for rows in held_out))


def _umap(
    anchors: np.ndarray, start: np.ndarray, held_out: list[np.ndarray], seed: int
) -> Baseline:
    from umap import UMAP

    from cohortatlas.neighbours import nearest

    distances, neighbours = nearest(anchors, anchors, UMAP_NEIGHBOURS)
    umap = UMAP(
        n_epochs=200,
        init=np.array(start, np.float32, order="C"),
        precomputed_knn=(neighbours.astype(np.int32), distances.astype(np.float32)),
        force_approximation_algorithm=True,
        compatibility_layout=False,
        random_state=seed,
    )
    # UMAP warns that it cannot transform new points. They go to the median of their neighbours.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        layout = umap.fit_transform(anchors).astype(float)
    around = (nearest(anchors, rows, PLACING_NEIGHBOURS)[1] for rows in held_out)
    return Baseline("UMAP", *(np.median(layout[found], axis=1) for found in around))

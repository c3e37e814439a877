"""PCA, t-SNE and UMAP maps to compare with, laid out on training patients."""

import numpy as np

from cohortatlas.cohort.study import PARTS
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.methods.latent_map.fit.held_out import Baseline, scored_points
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.settings import BaselineSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

NAMES = {"tsne": "t-SNE", "umap": "UMAP"}
MAX_ROWS = 3_000
PERPLEXITY = 30
UMAP_NEIGHBOURS, UMAP_MIN_DIST, UMAP_EPOCHS = 15, 0.1, 200


def lay_out_baselines(profiles: Profiles, settings: BaselineSettings, seed: int) -> list[Baseline]:
    """Fit PCA and the other baseline maps, and place the scored patients on each."""
    training = profiles.points_of("train")
    scored = [scored_points(profiles, part, seed) for part in PARTS]
    centre = training.mean(axis=0)
    axes = principal_axes(training)
    baselines = [Baseline("PCA", *((points - centre) @ axes for points in scored))]

    distinct, multiplicity = np.unique(training, axis=0, return_counts=True)
    rows = at_most(MAX_ROWS, np.arange(len(distinct)), rng_for(seed, "baselines"))
    anchors = distinct[rows]
    for kind, name in NAMES.items():
        if kind in settings.baselines and len(anchors) > UMAP_NEIGHBOURS:
            layout = _lay_out(kind, anchors, (anchors - centre) @ axes, seed_for(seed, kind))
            around = (Neighbourhoods.find(anchors, multiplicity[rows], part) for part in scored)
            baselines.append(Baseline(name, *(patients.place(layout) for patients in around)))
    return baselines


def principal_axes(points: np.ndarray) -> np.ndarray:
    """Return the first two principal axes, (n_features, 2)."""
    return np.linalg.eigh(np.cov(points.T)).eigenvectors[:, :-3:-1]


def _lay_out(kind: str, anchors: np.ndarray, start: np.ndarray, seed: int) -> np.ndarray:
    # Imported here, so that only those who ask for a map wait for its library.
    if kind == "tsne":
        from cohortatlas.mapping.tsne_layout import tsne_layout
        from cohortatlas.methods.latent_map.fit.tsne_gradient import exact_gradient

        return tsne_layout(anchors, PERPLEXITY, seed, brief=False, gradient=exact_gradient)
    from cohortatlas.mapping.neighbours import nearest
    from cohortatlas.mapping.umap_layout import umap_layout

    distances, neighbours = nearest(anchors, anchors, UMAP_NEIGHBOURS)
    return umap_layout(anchors, (neighbours, distances), UMAP_MIN_DIST, start, UMAP_EPOCHS, seed)

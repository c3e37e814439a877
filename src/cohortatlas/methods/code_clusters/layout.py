"""t-SNE maps of the latent spaces."""

import numpy as np
from openTSNE import TSNE

from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.learned import Learned, Representation
from cohortatlas.methods.code_clusters.model import Map
from cohortatlas.methods.code_clusters.settings import MapSettings
from cohortatlas.seeds import at_most, rng_for, seed_for

COMPARISON_POINTS = 600
FEWEST_FOR_TSNE = 8


def lay_out(study: Study, learned: Learned, settings: MapSettings) -> dict[str, Map]:
    """The chosen network's map, then smaller ones for the comparisons."""
    codes = learned.codes(study)

    def mapped(representation: Representation, limit: int) -> Map:
        # Undersampled patients first, so that small groups get room; others fill what is left.
        rng, rows = rng_for(study.seed, "map"), representation.rows
        others = at_most(max(limit - len(rows), 0), np.setdiff1d(study.rows("train"), rows), rng)
        latent = representation.encoder.encode(codes[np.r_[rows, others]])
        points, multiplicity = np.unique(latent, axis=0, return_counts=True)
        kept = np.argsort(rng.exponential(size=len(points)) / multiplicity)[:limit]
        layout = _tsne(points[kept], settings.perplexity, seed_for(study.seed, "t-SNE"))
        return Map(representation.encoder, points[kept], layout)

    small = min(settings.map_sample, COMPARISON_POINTS)
    comparisons = {name: mapped(other, small) for name, other in learned.comparisons.items()}
    return {DENOISING: mapped(learned.chosen, settings.map_sample)} | comparisons


def _tsne(points: np.ndarray, perplexity: float, seed: int) -> np.ndarray:
    if len(points) < FEWEST_FOR_TSNE:
        angles = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    tsne = TSNE(
        perplexity=min(perplexity, (len(points) - 1) / 3),
        early_exaggeration_iter=125,
        n_iter=250,
        neighbors="exact",
        negative_gradient_method="bh",
        random_state=seed,
    )
    return np.array(tsne.fit(points))

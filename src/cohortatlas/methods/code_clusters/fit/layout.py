"""t-SNE maps of the latent spaces."""

import numpy as np

from cohortatlas.cohort.study import Study
from cohortatlas.mapping.tsne_layout import tsne_layout
from cohortatlas.methods.code_clusters.fit.design import DENOISING
from cohortatlas.methods.code_clusters.fit.representations import Representation, Representations
from cohortatlas.methods.code_clusters.model import Map
from cohortatlas.methods.code_clusters.settings import MapSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

COMPARISON_POINTS = 600


def lay_out(
    study: Study, representations: Representations, settings: MapSettings
) -> dict[str, Map]:
    """Lay out the chosen network's latent space, then smaller maps of the comparisons."""
    codes = representations.codes(study)

    def mapped(representation: Representation, limit: int) -> Map:
        # Undersampled patients first, so that small groups get room; others fill what is left.
        rng, rows = rng_for(study.seed, "map"), representation.rows
        others = at_most(max(limit - len(rows), 0), np.setdiff1d(study.rows("train"), rows), rng)
        latent = representation.encoder.encode(codes[np.r_[rows, others]])
        points, multiplicity = np.unique(latent, axis=0, return_counts=True)
        kept = np.argsort(rng.exponential(size=len(points)) / multiplicity)[:limit]
        seed = seed_for(study.seed, "t-SNE")
        layout = tsne_layout(points[kept], settings.perplexity, seed, brief=True)
        return Map(representation.encoder, points[kept], layout)

    small = min(settings.map_sample, COMPARISON_POINTS)
    comparisons = {
        name: mapped(other, small) for name, other in representations.comparisons.items()
    }
    return {DENOISING: mapped(representations.chosen, settings.map_sample)} | comparisons

"""t-SNE maps of the latent spaces, and the model that the chosen one completes."""

from dataclasses import replace

import numpy as np

from cohortatlas.cohort.study import Study
from cohortatlas.mapping.tsne_layout import tsne_layout
from cohortatlas.methods.code_clusters.clusters import distinct_rows
from cohortatlas.methods.code_clusters.fit.choice import Choice
from cohortatlas.methods.code_clusters.fit.design import DENOISING
from cohortatlas.methods.code_clusters.fit.naming import build_model
from cohortatlas.methods.code_clusters.fit.representations import Representation, Representations
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.settings import MapSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

COMPARISON_POINTS = 600
# How far membership moves a patient, relative to the latent points' distance from their mean.
PULL = 0.6
# However small a cluster is, the map keeps this many of its patients.
MIN_ANCHORS = 10
UNLAID = np.zeros((0, 2))


def lay_out(
    study: Study, representations: Representations, choice: Choice, settings: MapSettings
) -> tuple[dict[str, Map], Model]:
    """Map the chosen network's latent space with the clusters, and each space by itself."""
    codes, training = representations.codes(study), study.rows("train")
    seed, clusters = seed_for(study.seed, "t-SNE"), choice.clusters

    def laid_out(plan: Map) -> Map:
        return replace(
            plan, layout=tsne_layout(plan.anchors, settings.perplexity, seed, brief=True)
        )

    def drawn(space: Representation, limit: int) -> np.ndarray:
        # Undersampled patients first, so that small groups get room; others fill what is left.
        rng, rows = rng_for(study.seed, "map"), space.rows
        rows = np.r_[rows, at_most(max(limit - len(rows), 0), np.setdiff1d(training, rows), rng)]
        first, set_of_row = distinct_rows(codes[rows])
        lottery = rng.exponential(size=len(first)) / np.bincount(set_of_row)
        return rows[first[np.argsort(lottery)[:limit]]]

    def by_itself(space: Representation) -> Map:
        anchors = codes[drawn(space, min(settings.map_sample, COMPARISON_POINTS))]
        return laid_out(
            Map(space.encoder, np.unique(space.encoder.encode(anchors), axis=0), UNLAID)
        )

    chosen, labels = representations.chosen, clusters.labels(codes[training])
    rng = rng_for(study.seed, "anchors")
    assured = [at_most(MIN_ANCHORS, training[labels == c], rng) for c in range(choice.k)]
    anchors = codes[np.concatenate([drawn(chosen, settings.map_sample), *assured])]
    anchors = anchors[distinct_rows(anchors)[0]]
    latent = chosen.encoder.encode(anchors)
    pull = PULL * float(np.sqrt(latent.var(axis=0).sum()) or 1)
    plan = Map(chosen.encoder, latent, UNLAID, pull, clusters.labels(anchors))
    final = laid_out(replace(plan, anchors=plan.points(anchors, clusters)))

    spaces = {DENOISING: chosen} | representations.comparisons
    maps = {name: by_itself(space) for name, space in spaces.items()}
    return maps, build_model(study, len(representations.keys), final, choice)

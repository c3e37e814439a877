"""The clusters found again, from a new undersample, network, seed and bootstrap sample."""

from collections.abc import Iterator

from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.candidates import Space, candidates, ks_to_sweep
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.settings import ChoiceSettings
from cohortatlas.seeds import rng_for, seed_for

REFINEMENT_ROWS = 15_000


def refits(
    study: Study, learned: Learned, ks: range, settings: ChoiceSettings, purpose: str
) -> Iterator[dict[int, Clusters]]:
    """Each refit's clusters by k.

    Each purpose has its own draws, so that luck in choosing k is not reported as stability.
    """
    codes, training = learned.codes(study), study.rows("train")
    algorithm = settings.algorithm or learned.algorithm
    for draw, repeat in enumerate(learned.repeats):
        seed = seed_for(study.seed, purpose, draw)
        space = Space.of(repeat.encoder, codes[repeat.rows])
        starts = space.labellings(algorithm, ks_to_sweep(ks, settings), seed)
        rows = rng_for(seed, "rows").choice(training, min(len(training), REFINEMENT_ROWS))
        found = candidates(space, starts, codes[rows], settings)
        yield {k: found.get(k, found[1]) for k in ks}

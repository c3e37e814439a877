"""The number of clusters, chosen on validation patients by a rule that needs no labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.candidates import Space, candidates, ks_to_sweep
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.confirmation import confirm
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.refinement import objection
from cohortatlas.methods.code_clusters.settings import ALGORITHMS, ChoiceSettings
from cohortatlas.methods.code_clusters.sweep import sweep, validity
from cohortatlas.seeds import at_most, rng_for, seed_for

REFINEMENT_ROWS = 15_000
VALIDATION_ROWS = 20_000
# A smaller k is preferred if it keeps all but this share of the best k's gain.
NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Choice:
    algorithm: str
    clusters: Clusters
    indices: pd.DataFrame
    """The paper's indices, by algorithm and k."""
    evidence: pd.DataFrame
    """What the rule saw, by k."""
    gap_p: float | None
    """The least p-value of the best candidate's clusters, if there was a candidate."""
    has_gap: bool

    @property
    def k(self) -> int:
        return self.clusters.mixture.k


def choose(study: Study, learned: Learned, settings: ChoiceSettings) -> Choice:
    codes, rng = learned.codes(study), rng_for(study.seed, "choice")
    training = codes[at_most(REFINEMENT_ROWS, study.rows("train"), rng)]
    validation = codes[at_most(VALIDATION_ROWS, study.rows("validation"), rng)]
    space = Space.of(learned.chosen.encoder, codes[learned.chosen.rows])
    algorithm, seed = settings.algorithm or learned.algorithm, seed_for(study.seed, "sweep")
    ks = settings.k.values()

    swept = sweep(space.cloud, ks_to_sweep(ks, settings), seed)
    labellings = {k: labels for (name, k), labels in swept.items() if name == algorithm}
    found = candidates(space, labellings, training, settings)
    evidence, k = weigh(found, validation, settings)
    if len(ks) == 1:
        k = _insisted(ks[0], found)
    clusters = found[k].largest_first(training)

    gap_p, has_gap = None, False
    if k > 1:
        searched = evidence["ruled_out"].isna().sum()
        gap_p, has_gap = confirm(clusters, training, validation, searched, rng)
    if not has_gap and len(ks) > 1:
        k, clusters = 1, found[1]

    indices = validity(space.cloud, {key: swept[key] for key in swept if key[1] in ks}, seed)
    every = pd.MultiIndex.from_product([ALGORITHMS, ks], names=["algorithm", "k"])
    indices = indices.set_index(["algorithm", "k"]).reindex(every).astype(float).reset_index()
    evidence["chosen"] = evidence["k"] == k
    return Choice(algorithm, clusters, indices, evidence, gap_p, has_gap)


def weigh(
    found: dict[int, Clusters], validation: sparse.csr_array, settings: ChoiceSettings
) -> tuple[pd.DataFrame, int]:
    """The smallest k that predicts validation patients' codes about as well as the best does."""
    ks = settings.k.values()
    fits = {k: found[k].log_likelihoods(validation) for k in (1, *ks) if k in found}
    rows = [
        {
            "k": k,
            "gain": np.mean(fits[k] - fits[1]),
            "distinctness": found[k].mixture.distinctness().min(),
            "ruled_out": objection(found[k].mixture, settings.min_cluster_share),
        }
        if k in found
        else {"k": k, "gain": np.nan, "distinctness": np.nan, "ruled_out": "too few profiles"}
        for k in ks
    ]
    evidence = pd.DataFrame(rows).astype({"ruled_out": "str"})
    allowed = [1, *evidence.loc[evidence["ruled_out"].isna(), "k"]]
    best = fits[max(allowed, key=lambda k: fits[k].mean())]

    def is_as_good(k: int) -> bool:
        shortfall = best - fits[k]
        error = shortfall.std() / np.sqrt(len(shortfall))
        return shortfall.mean() <= max(error, NEGLIGIBLE * np.mean(best - fits[1]))

    return evidence, next(filter(is_as_good, allowed))


def _insisted(k: int, found: dict[int, Clusters]) -> int:
    if k not in found:
        raise InputError(
            f"The training patients have too few different sets of codes for {k} clusters. Lower "
            "`k`, or give a range such as {min: 2, max: 15}."
        )
    return k

"""The number of clusters, chosen on validation patients by a rule that needs no labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.candidates import Space, candidates, widened
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.confirmation import confirm
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.refinement import objection
from cohortatlas.methods.code_clusters.refits import REFINEMENT_ROWS, Refits
from cohortatlas.methods.code_clusters.settings import ALGORITHMS, ChoiceSettings
from cohortatlas.methods.code_clusters.sweep import sweep, validity
from cohortatlas.seeds import at_most, rng_for, seed_for

VALIDATION_ROWS = 20_000
# A smaller k is preferred if it keeps all but this share of the best k's gain.
NEGLIGIBLE = 0.01
# A cluster whose mean Jaccard index with its refits is no higher has dissolved (Hennig, 2008).
DISSOLVED = 0.5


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

    swept = sweep(space.cloud, widened(ks) if settings.refine else ks, seed)
    labellings = {k: labels for (name, k), labels in swept.items() if name == algorithm}
    found = candidates(space, labellings, training, settings)
    fits = {k: found[k].log_likelihoods(validation) for k in (1, *ks) if k in found}
    evidence = _evidence(found, fits, settings)
    if len(ks) > 1 and len(allowed := _allowed(evidence)) > 1:
        # Training patients are compared, since a small cluster may have only a few of the others.
        refitted = range(min(allowed), max(allowed) + 1)
        refits = Refits.of(study, learned, refitted, settings, training, "choice")
        least = {k: np.nanmin(refits.jaccard(found[k].labels(training), k)) for k in allowed}
        evidence = _with_stability(evidence, least)
    k = _smallest_good_k(_allowed(evidence), fits) if len(ks) > 1 else _insisted(ks[0], found)
    clusters = found[k].largest_first(training)

    gap_p, has_gap = None, False
    if k > 1:
        searched = len(_allowed(evidence))
        gap_p, has_gap = confirm(clusters, training, validation, searched, rng)
    if not has_gap and len(ks) > 1:
        k, clusters = 1, found[1]

    indices = validity(space.cloud, {key: swept[key] for key in swept if key[1] in ks}, seed)
    every = pd.MultiIndex.from_product([ALGORITHMS, ks], names=["algorithm", "k"])
    indices = indices.set_index(["algorithm", "k"]).reindex(every).astype(float).reset_index()
    evidence["chosen"] = evidence["k"] == k
    return Choice(algorithm, clusters, indices, evidence, gap_p, has_gap)


def _evidence(
    found: dict[int, Clusters], fits: dict[int, np.ndarray], settings: ChoiceSettings
) -> pd.DataFrame:
    rows = [
        {
            "k": k,
            "gain": np.mean(fits[k] - fits[1]),
            "distinctness": found[k].mixture.distinctness().min(),
            "ruled_out": objection(found[k].mixture, settings.min_cluster_share),
        }
        if k in found
        else {"k": k, "gain": np.nan, "distinctness": np.nan, "ruled_out": "too few profiles"}
        for k in settings.k.values()
    ]
    evidence = pd.DataFrame(rows).astype({"ruled_out": "str"})
    evidence.insert(3, "least_jaccard", np.nan)
    return evidence


def _allowed(evidence: pd.DataFrame) -> list[int]:
    return evidence.loc[evidence["ruled_out"].isna(), "k"].tolist()


def _with_stability(evidence: pd.DataFrame, least_jaccard: dict[int, float]) -> pd.DataFrame:
    """Rule out each k at which a cluster dissolves, if there is a k at which none does."""
    jaccard = evidence["k"].map(least_jaccard).round(2)
    dissolves = (jaccard <= DISSOLVED) & (jaccard > DISSOLVED).any()
    ruled_out = evidence["ruled_out"].mask(dissolves, "a cluster dissolves in refits")
    return evidence.assign(least_jaccard=jaccard, ruled_out=ruled_out)


def _smallest_good_k(allowed: list[int], fits: dict[int, np.ndarray]) -> int:
    """The smallest that predicts validation patients' codes about as well as the best does."""
    best = fits[max([1, *allowed], key=lambda k: fits[k].mean())]

    def is_as_good(k: int) -> bool:
        shortfall = best - fits[k]
        error = shortfall.std() / np.sqrt(len(shortfall))
        return shortfall.mean() <= max(error, NEGLIGIBLE * np.mean(best - fits[1]))

    return next(filter(is_as_good, [1, *allowed]))


def _insisted(k: int, found: dict[int, Clusters]) -> int:
    if k not in found:
        raise InputError(
            f"The training patients have too few different sets of codes for {k} clusters. Lower "
            "`k`, or give a range such as {min: 2, max: 15}."
        )
    return k

"""The number of clusters, chosen on validation patients by a rule that needs no labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.candidates import candidates, index_candidates, widened
from cohortatlas.methods.code_clusters.fit.design import DENOISING
from cohortatlas.methods.code_clusters.fit.evidence import (
    REFINEMENT_ROWS,
    Likelihoods,
    Refits,
    confirm,
)
from cohortatlas.methods.code_clusters.fit.naming import build_model
from cohortatlas.methods.code_clusters.fit.refinement import reason_ruled_out
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.fit.sweep import LatentSpace, sweep, validity
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.settings import ALGORITHMS, ChoiceSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

VALIDATION_ROWS = 20_000
# A cluster whose recovery in refits is no higher than this has dissolved (Hennig, 2008).
DISSOLVED = 0.5
# Clusters this distinct and this well reproduced are kept, whatever they gain in likelihood.
HIGH_DISTINCTNESS, HIGH_RECOVERY = 1.0, 0.75


@dataclass(frozen=True)
class Choice:
    """The chosen clusters, and the evidence for them."""

    algorithm: str
    clusters: Clusters
    indices: pd.DataFrame
    """The paper's indices, by algorithm and k."""
    evidence: pd.DataFrame
    """The scores of each k, and why it was ruled out."""
    gap_p: float | None
    """The least p-value of the best candidate's clusters, if there was a candidate."""
    has_gap: bool

    @property
    def is_indexed(self) -> bool:
        """Whether index codes define the clusters."""
        return self.clusters.index_codes is not None

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self.clusters.mixture.k


def choose_clusters(
    study: Study, representations: Representations, maps: dict[str, Map], settings: ChoiceSettings
) -> tuple[Choice, Model]:
    """Choose the clusters, and join them with the chosen network's map in a model."""
    choice = choose(study, representations, settings)
    return choice, build_model(study, len(representations.keys), maps[DENOISING], choice.clusters)


def choose(study: Study, representations: Representations, settings: ChoiceSettings) -> Choice:
    """Choose k and the rule of assignment; one cluster unless held-out patients confirm more."""
    codes, rng = representations.codes(study), rng_for(study.seed, "choice")
    training = codes[at_most(REFINEMENT_ROWS, study.rows("train"), rng)]
    validation = codes[at_most(VALIDATION_ROWS, study.rows("validation"), rng)]
    space = LatentSpace.of(representations.chosen.encoder, codes[representations.chosen.rows])
    algorithm, seed = settings.algorithm or representations.algorithm, seed_for(study.seed, "sweep")
    ks = settings.k.values()

    swept = sweep(space.cloud, widened(ks) if settings.refine else ks, seed)
    labellings = {k: labels for (name, k), labels in swept.items() if name == algorithm}
    found = candidates(space, labellings, training, settings)
    fits = Likelihoods.of(found, ks, validation)
    evidence = _evidence(found, fits, settings)
    offered = _allowed(evidence)
    if len(ks) > 1 and len(offered) > 1:
        # Training patients are compared, since a small cluster may have only a few of the others.
        refitted = range(min(offered), max(offered) + 1)
        refits = Refits.of(study, representations, refitted, settings, training, "choice")
        recovery = {k: refits.recovery(found[k].labels(training), k) for k in offered}
        evidence = _with_recovery(evidence, recovery)
    allowed = _allowed(evidence)
    predictive = fits.predictive_k(allowed) if len(ks) > 1 else _fixed_k(ks[0], found)
    k = max(
        fits.clear_k(allowed, predictive) if settings.refine else predictive,
        _largest_distinct_k(evidence),
    )
    clusters = found[k].largest_first(training)

    gap_p, has_gap = None, False
    if k > 1:
        gap_p, has_gap = confirm(clusters, training, validation, len(allowed), rng)
    if not has_gap and len(ks) > 1:
        k, clusters = 1, found[1]
    # Blurred classes dissolve in refits, which may leave only a clear split into ill and well.
    is_blurred = fits.is_blurred(predictive) or fits.is_blurred(fits.predictive_k(offered))
    if has_gap and settings.refine and settings.index_codes and is_blurred:
        rival, its_evidence, gain = _by_index_codes(training, validation, settings)
        if gain > max(fits.gain_of_labels(k), 0):
            k, clusters, evidence = rival.mixture.k, rival, its_evidence

    indices = validity(space.cloud, {key: swept[key] for key in swept if key[1] in ks}, seed)
    every = pd.MultiIndex.from_product([ALGORITHMS, ks], names=["algorithm", "k"])
    indices = indices.set_index(["algorithm", "k"]).reindex(every).astype(float).reset_index()
    evidence["chosen"] = evidence["k"] == k
    return Choice(algorithm, clusters, indices, evidence, gap_p, has_gap)


def _by_index_codes(
    training: sparse.csr_array, validation: sparse.csr_array, settings: ChoiceSettings
) -> tuple[Clusters, pd.DataFrame, float]:
    """Return the best clusters by index codes, the evidence for each k, and their gain.

    Neither likeness nor refits rule out a k, since one code defines a cluster in any sample.
    """
    ks = settings.k.values()
    found = index_candidates(training, ks[-1], settings.min_cluster_share)
    fits = Likelihoods.of(found, ks, validation)
    reasons = [None if k in found else "no further index code helps" for k in ks]
    evidence = _evidence(found, fits, settings).assign(ruled_out=pd.array(reasons, "str"))
    k = fits.predictive_k(_allowed(evidence)) if len(ks) > 1 else max(fits.of_codes)
    return found[k].largest_first(training), evidence, fits.gain(k)


def _evidence(
    found: dict[int, Clusters], fits: Likelihoods, settings: ChoiceSettings
) -> pd.DataFrame:
    rows = [
        {
            "k": k,
            "gain": fits.gain(k),
            "gain_of_labels": fits.gain_of_labels(k),
            "distinctness": found[k].mixture.distinctness().min(),
            "ruled_out": reason_ruled_out(found[k].mixture, settings.min_cluster_share),
        }
        if k in found
        else {"k": k, "ruled_out": "too few profiles"}
        for k in settings.k.values()
    ]
    numbers = dict.fromkeys(["gain", "gain_of_labels", "distinctness", "least_recovery"], float)
    evidence = pd.DataFrame(rows, columns=["k", *numbers, "ruled_out"])
    return evidence.astype(numbers | {"ruled_out": "str"})


def _allowed(evidence: pd.DataFrame) -> list[int]:
    return evidence.loc[evidence["ruled_out"].isna(), "k"].tolist()


def _largest_distinct_k(evidence: pd.DataFrame) -> int:
    """Return the largest k whose clusters are all distinct and well recovered.

    The likelihood alone can choose too few, by taking a subtype for another's heavy users.
    """
    is_distinct = evidence["distinctness"] >= HIGH_DISTINCTNESS
    return max(
        evidence.loc[is_distinct & (evidence["least_recovery"] >= HIGH_RECOVERY), "k"], default=1
    )


def _with_recovery(evidence: pd.DataFrame, recovery: dict[int, np.ndarray]) -> pd.DataFrame:
    """Rule out a k with a cluster that dissolves, unless further lasting ones make up for it."""
    least = evidence["k"].map({k: np.nanmin(j) for k, j in recovery.items()}).round(2)
    dissolved = evidence["k"].map({k: np.sum(j.round(2) <= DISSOLVED) for k, j in recovery.items()})
    lasting_less_dissolved = evidence["k"] - 2 * dissolved
    best_below = lasting_less_dissolved.cummax().ffill().shift()
    fails = (dissolved > 0) & (lasting_less_dissolved <= best_below)
    ruled_out = evidence["ruled_out"].mask(fails, "a cluster dissolves in refits")
    return evidence.assign(least_recovery=least, ruled_out=ruled_out)


def _fixed_k(k: int, found: dict[int, Clusters]) -> int:
    if k not in found:
        raise InputError(
            f"The training patients have too few different sets of codes for {k} clusters. Lower "
            "`k`, or give a range such as {min: 2, max: 15}."
        )
    return k

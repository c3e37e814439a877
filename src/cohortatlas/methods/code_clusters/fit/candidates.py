"""Candidate clusters at each k, and the rule that chooses among them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.methods.code_clusters.clusters import Centres, Clusters
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.fit.conditions import modelled_columns
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets, refine, smallest_good_k
from cohortatlas.methods.code_clusters.fit.sweep import LatentSpace
from cohortatlas.methods.code_clusters.mixture import Mixture
from cohortatlas.methods.code_clusters.settings import ChoiceSettings

# Refinement borrows from neighbouring values of k, so it needs this many beyond those wanted.
MARGIN = 2
# With fewer rows, a cluster's rates of codes cannot be estimated.
MIN_CLUSTER_ROWS = 11
# Two clusters are distinct if this many codes tell them apart; see `distinctness`.
MIN_DISTINCTNESS = 3
MIN_DIFFERENCE, MUTUAL_RATIO, STRONG_RATIO = 0.1, 2, 4
# A cluster has practically no codes if its patients have fewer than this on average.
UNCODED = 0.2
TOO_SMALL, TOO_ALIKE = "a cluster is too small", "two clusters are too alike"
NO_BETTER = "fewer clusters predict as well"
NOT_TRIED = "not tried, since the gain had levelled off"


@dataclass(frozen=True)
class Division:
    """The best division of some training patients, whether or not it follows real classes."""

    clusters: Clusters
    everyone: Clusters
    """The same patients as one population."""
    evidence: pd.DataFrame
    """Each k's `gain` and `distinctness`, why it was `ruled_out`, and whether it was `chosen`."""

    @property
    def k(self) -> int:
        """The number of parts."""
        return self.clusters.mixture.k

    @property
    def is_candidate(self) -> bool:
        """Whether the parts may be called clusters: they passed the rule, or the user fixed k."""
        is_fixed = len(self.evidence) == 1
        return self.k > 1 and (is_fixed or bool(self.evidence["ruled_out"].isna().any()))


def swept_ks(settings: ChoiceSettings) -> range:
    """Return the values of k at which the latent space must be clustered."""
    margin = MARGIN * settings.refine
    return range(max(settings.k.min - margin, 2), settings.k.max + margin + 1)


def distinctness(mixture: Mixture) -> int:
    """Return how many codes tell the two most alike clusters apart.

    That is the number that differ strongly, or else the number that each has of its own. Heavier
    use or a graver case raises many codes a little and all one way, and so gives neither.
    """
    prevalence = mixture.counts / (mixture.sizes[:, None] + 1e-9)
    if mixture.k == 2 and prevalence.sum(axis=1).min() < UNCODED:
        return 0  # having any code or none is a level of use
    shares = mixture.rates / (mixture.rates.sum(axis=1, keepdims=True) + UNCODED)
    is_commoner = prevalence[:, None] > prevalence + MIN_DIFFERENCE
    own, strong = (
        (is_commoner & (shares[:, None] > ratio * shares)).sum(axis=2)
        for ratio in (MUTUAL_RATIO, STRONG_RATIO)
    )
    # One diagnosis with its drugs can split a subtype, so clusters that share two codes need two more.
    is_typical = (prevalence > 0.5).astype(int)
    aside = np.where(is_typical @ is_typical.T >= 2, 2, 0)
    telling = np.maximum(strong + strong.T - aside, np.minimum(own, own.T))
    return int(telling[np.triu_indices(mixture.k, 1)].min())


def divide(
    space: LatentSpace,
    labellings: dict[int, np.ndarray],
    training: sparse.csr_array,
    validation: sparse.csr_array,
    settings: ChoiceSettings,
) -> Division:
    """Choose the largest k, until the gain levels off, whose clusters are large and distinct.

    If there is none, patients are cut into strata by their number of codes.

    `training` has natural prevalence, so small groups get their true weight.
    """
    columns = modelled_columns(training)
    code_sets = CodeSets.of(training[:, columns])
    everyone = Clusters(code_sets.one_cluster(), columns)
    sensitivity = everyone.mixture.sensitivity

    def by_nearest(centres: Centres) -> Clusters:
        labels, k = centres.labels(training), len(centres.points)
        mixture = Mixture.from_labels(training[:, columns], labels, sensitivity, k)
        return Clusters(mixture, columns, centres)

    if settings.refine:
        swept, point_of_row = space.codes[:, columns], space.cloud.point_of_row
        starts = (
            Mixture.from_labels(swept, labels[point_of_row], sensitivity, k)
            for k, labels in labellings.items()
        )
        refined = refine(starts, code_sets, validation[:, columns])
        found = {k: Clusters(mixture, columns) for k, mixture in refined.items()}
    else:
        found = {k: by_nearest(space.centres(labels)) for k, labels in labellings.items()}

    ks, baseline = settings.k.values(), everyone.log_likelihoods(validation)
    gains = {k: found[k].log_likelihoods(validation) - baseline for k in ks if k in found}
    smallest = max(settings.min_cluster_share * training.shape[0], MIN_CLUSTER_ROWS)
    evidence = pd.DataFrame({"gain": np.nan, "distinctness": np.nan}, pd.Index(ks, name="k"))
    evidence["ruled_out"] = [NOT_TRIED if k in labellings else "too few profiles" for k in ks]
    for k in gains:
        telling = distinctness(found[k].mixture)
        reason = NO_BETTER if k > smallest_good_k(gains) else None
        if telling < MIN_DISTINCTNESS:
            reason = TOO_ALIKE
        if np.bincount(found[k].labels(training), minlength=k).min() < smallest:
            reason = TOO_SMALL
        evidence.loc[k] = [gains[k].mean(), telling, reason]

    allowed = evidence.index[evidence["ruled_out"].isna()].tolist()
    k = max(allowed, default=ks[0])
    clusters = found.get(k, everyone)
    if not allowed and len(ks) > 1 and (strata := _strata_of_use(training, k, smallest)):
        clusters = by_nearest(strata)
    elif evidence.loc[k, "ruled_out"] == TOO_SMALL:
        # Where there is nothing to find, the mixture leaves clusters empty; nearest centres do not.
        clusters = by_nearest(space.centres(labellings[k]))
    evidence["chosen"] = evidence.index == clusters.mixture.k
    return Division(clusters.largest_first(training), everyone, evidence.reset_index())


def _strata_of_use(codes: sparse.csr_array, k: int, smallest: float) -> Centres | None:
    """Return k strata of about equal size by the number of codes, if that varies enough."""
    counter = Encoder([np.append(np.ones(codes.shape[1]), 0)[:, None]], rectified=False)
    middles = np.quantile(counter.encode(codes), (np.arange(k) + 0.5) / k)
    strata = Centres(counter, middles[:, None])
    return strata if np.bincount(strata.labels(codes), minlength=k).min() >= smallest else None

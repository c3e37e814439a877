"""The best division of the patients, and the verdict on it. No label or test patient has a say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import combine_pvalues

from cohortatlas.clustering.agreement import adjusted_rand
from cohortatlas.clustering.gaps import ERROR_RATE
from cohortatlas.clustering.verdict import Support
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.candidates import Division, divide, swept_ks
from cohortatlas.methods.code_clusters.fit.refits import FOLDS, among, is_left_out, judge
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.fit.sweep import LatentSpace, sweep, validity
from cohortatlas.methods.code_clusters.fit.systems import alternative_systems
from cohortatlas.methods.code_clusters.settings import ALGORITHMS, ChoiceSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

TRAINING_ROWS, VALIDATION_ROWS = 15_000, 20_000


@dataclass(frozen=True)
class Choice:
    """The chosen division, and the evidence for it."""

    algorithm: str
    division: Division
    indices: pd.DataFrame
    """The paper's indices, by algorithm and k."""
    refits: list[Clusters]
    """What the whole procedure chose on other samples."""
    support: Support
    gap_p: float
    """The refits' p-values, combined by Fisher's method."""
    systems: list[str]
    """Two code systems that patients seldom both have, if there are such; the commoner first."""

    @property
    def clusters(self) -> Clusters:
        """The rule that assigns patients to the division's parts."""
        return self.division.clusters

    @property
    def k(self) -> int:
        """The number of parts, whatever the verdict."""
        return self.division.k


def choose(study: Study, representations: Representations, settings: ChoiceSettings) -> Choice:
    """Divide the training patients, repeat that on other samples, and weigh the evidence."""
    codes, rng = representations.codes(study), rng_for(study.seed, "choice")
    is_original = ~representations.is_copy
    rows = at_most(TRAINING_ROWS, among(study.rows("train"), is_original), rng)
    validation_rows = at_most(VALIDATION_ROWS, among(study.rows("validation"), is_original), rng)
    training, validation = codes[rows], codes[validation_rows]
    space = LatentSpace.of(representations.chosen.encoder, codes[representations.chosen.rows])
    algorithm, seed = (
        settings.algorithm or representations.chosen.algorithm,
        seed_for(study.seed, "sweep"),
    )

    swept = sweep(space.cloud, swept_ks(settings), seed)
    labellings = {k: labels for (name, k), labels in swept.items() if name == algorithm}
    division = divide(space, labellings, training, validation, settings)
    if settings.k.min == settings.k.max != division.k:
        raise InputError(
            f"The training patients have too few different sets of codes for {settings.k.min} "
            "clusters. Lower `k`, or give a range such as {min: 2, max: 15}."
        )

    system_of_code = study.cohort.codes.vocabulary.loc[representations.keys, "system"].to_numpy(str)
    systems = alternative_systems(training, system_of_code)
    # Code systems would pass for classes, so evidence is sought among patients without the rarer.
    is_comparable = codes @ np.isin(system_of_code, systems[1:]) == 0

    def refit(draw: int, is_used: np.ndarray) -> Division:
        repeat, is_seen = representations.repeats[draw], is_used & ~is_left_out(study, draw)
        own = LatentSpace.of(repeat.encoder, codes[among(repeat.rows, is_seen)])
        name = settings.algorithm or repeat.algorithm
        found = own.labellings(name, swept_ks(settings), seed_for(seed, draw))
        seen, scoring = codes[among(rows, is_seen)], codes[among(validation_rows, is_used)]
        return divide(own, found, seen, scoring, settings)

    draws = range(len(representations.repeats))
    refits = [refit(draw, np.ones_like(is_comparable)) for draw in draws]
    # Having no codes is a level of use, so only patients with some can bear out clusters.
    is_coded = training[:, division.everyone.columns].sum(axis=1) > 0
    judges, people = rows[is_comparable[rows] & is_coded], study.cohort.people
    gap_ps, gains = [], []
    for draw in draws if division.is_candidate else []:
        left_out = is_left_out(study, draw)[judges]
        judged = refit(draw, is_comparable) if systems else refits[draw]
        p_value, gain = judge(judged, codes[judges[~left_out]], codes[judges[left_out]], rng)
        gap_ps.append(p_value)
        gains.append(pd.Series(gain, people[judges[left_out]]))

    labels = division.clusters.labels(training)
    others = [other.clusters for other in refits]
    agreement = np.mean([adjusted_rand(labels, other.labels(training)) for other in others])
    # Later refits leave out the same patients again, and so are no further evidence of a gap.
    gap_p = combine_pvalues(np.clip(gap_ps[:FOLDS], 1e-300, 1)).pvalue if gap_ps else 1.0
    support = Support.of(
        has_gap=gap_p <= ERROR_RATE,
        agreement=float(agreement) if division.k > 1 else np.nan,
        gains=pd.concat(gains).groupby(level=0).mean().to_numpy() if gains else np.zeros(0),
        people=len(np.unique(people[rows])),
    )

    ks = settings.k.values()
    indices = validity(space.cloud, {key: swept[key] for key in swept if key[1] in ks}, seed)
    every = pd.MultiIndex.from_product([ALGORITHMS, ks], names=["algorithm", "k"])
    indices = indices.set_index(["algorithm", "k"]).reindex(every).astype(float).reset_index()
    return Choice(algorithm, division, indices, others, support, float(gap_p), systems)

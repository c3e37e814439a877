"""The best division of the patients, and the verdict on it. No label or test patient has a say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import combine_pvalues

from cohortatlas.clustering.agreement import adjusted_rand
from cohortatlas.clustering.gaps import ERROR_RATE
from cohortatlas.clustering.verdict import Support
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.candidates import Division, divide, swept_ks
from cohortatlas.methods.code_clusters.fit.refits import FOLDS, Patients, is_left_out
from cohortatlas.methods.code_clusters.fit.representations import Representation, Representations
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
    rows = at_most(TRAINING_ROWS, study.rows("train"), rng)
    training = codes[rows]
    validation = codes[at_most(VALIDATION_ROWS, study.rows("validation"), rng)]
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
    systems, in_system = alternative_systems(training, system_of_code)
    patients, people = (
        Patients.of(training, division.everyone, in_system),
        study.cohort.people[rows],
    )
    refits, gap_ps, gains = [], [], []
    for draw, repeat in enumerate(representations.repeats):
        left_out = is_left_out(study, draw)[rows]
        refit = _refit(
            repeat, codes, training[~left_out], validation, settings, seed_for(seed, draw)
        )
        refits.append(refit.clusters)
        if division.is_candidate:
            p_value, gain = patients.judge(refit, left_out, rng)
            gap_ps.append(p_value)
            gains.append(pd.Series(gain, people[patients.is_judge & left_out]))

    labels = division.clusters.labels(training)
    agreement = np.mean([adjusted_rand(labels, refit.labels(training)) for refit in refits])
    # Later refits leave out the same patients again, and so are no further evidence of a gap.
    gap_p = combine_pvalues(np.clip(gap_ps[:FOLDS], 1e-300, 1)).pvalue if gap_ps else 1.0
    support = Support.of(
        has_gap=gap_p <= ERROR_RATE,
        agreement=float(agreement) if division.k > 1 else np.nan,
        gains=pd.concat(gains).groupby(level=0).mean().to_numpy() if gains else np.zeros(0),
        people=len(np.unique(people)),
    )

    ks = settings.k.values()
    indices = validity(space.cloud, {key: swept[key] for key in swept if key[1] in ks}, seed)
    every = pd.MultiIndex.from_product([ALGORITHMS, ks], names=["algorithm", "k"])
    indices = indices.set_index(["algorithm", "k"]).reindex(every).astype(float).reset_index()
    return Choice(algorithm, division, indices, refits, support, float(gap_p), systems)


def _refit(
    repeat: Representation,
    codes: sparse.csr_array,
    training: sparse.csr_array,
    validation: sparse.csr_array,
    settings: ChoiceSettings,
    seed: int,
) -> Division:
    space = LatentSpace.of(repeat.encoder, codes[repeat.rows])
    labellings = space.labellings(settings.algorithm or repeat.algorithm, swept_ks(settings), seed)
    return divide(space, labellings, training, validation, settings)

"""Records that were copied under new ids, as by a bad join, and that must count as one patient.

Many real patients can have the same codes, but then others have nearly the same: one code fewer,
another in its place, or further codes. A copied record recurs with no such neighbours.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.methods.code_clusters.clusters import distinct_rows
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets
from cohortatlas.stats.seeds import rng_for

# A set of codes was copied if its repeats outnumber its neighbours this many times.
COPY_RATIO = 10
# Added to those with further codes, of whom a real set of a dozen patients may have none.
SPARE_NEIGHBOURS = 2.0
# Copying is widespread if this many of the sets that recur, and this share of them, were copied.
WIDESPREAD_SETS, WIDESPREAD_SHARE = 2, 0.01
# A cohort of no more sets than this is made of a few profiles, and has no neighbours to go by.
FEW_SETS = 20
EXAMINED_SETS, BLOCK_SETS = 1_000, 5_000
# Chance is estimated from each set once, and then again from the counts that it allows.
ROUNDS = 3


def copied_rows(study: Study, codes: sparse.csr_array) -> np.ndarray:
    """Return which training and validation rows only repeat a record that another row stands for.

    That includes a person's further visits with the same codes.
    """
    rng = rng_for(study.seed, "copies")
    rows = rng.permutation(np.flatnonzero(study.split != PARTS.index("test")))
    first, set_of_row = distinct_rows(codes[rows])
    records = pd.DataFrame({"person": study.cohort.people[rows], "set": set_of_row}, rows)
    records = records.drop_duplicates()
    kept = real_counts(codes[rows[first]], np.bincount(records["set"]), rng)
    is_copy = np.zeros(len(study.split), bool)
    is_copy[rows] = True
    is_copy[records.index] = records.groupby("set").cumcount() >= kept[records["set"]]
    return is_copy


def real_counts(sets: sparse.csr_array, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return how many real patients have each set of codes, given how many ids have it.

    A few copies of a short record cannot be told. Where copying is widespread,
    no set therefore counts more often than chance would repeat it in one population.
    """
    recurring = np.flatnonzero(counts > 1)
    if len(counts) <= FEW_SETS or not len(recurring):
        return counts
    # The sets with the most repeats are the likeliest to be examined.
    lottery = rng.exponential(size=len(recurring)) / (counts[recurring] - 1)
    examined = recurring[np.argsort(lottery)[:EXAMINED_SETS]]
    copied = _without_neighbours(examined, sets, counts)
    if len(copied) < max(WIDESPREAD_SETS, WIDESPREAD_SHARE * len(examined)):
        return np.where(np.isin(np.arange(len(counts)), copied), 1, counts)
    kept = np.ones_like(counts)
    for _ in range(ROUNDS):
        everyone = CodeSets(sets, kept.astype(np.float32)).one_cluster()
        by_chance = kept.sum() * np.exp(everyone.log_likelihoods(sets))
        kept = np.minimum(counts, 1 + np.rint(by_chance).astype(int))
    return kept


def _without_neighbours(
    suspects: np.ndarray, sets: sparse.csr_array, counts: np.ndarray
) -> np.ndarray:
    """Return the suspects that recur far more often than their neighbours occur.

    Neighbours have all the suspect's codes but one, and may have any others. A short set has many
    of those whatever it is, so it is also held to the patients with one or two codes more.
    """
    lengths = sets.sum(axis=1)
    # Each suspect will be found among its own neighbours.
    neighbours, longer = -counts[suspects], np.full(len(suspects), SPARE_NEIGHBOURS)
    # Having no codes is a level of use, and some extracts keep only a patient's first few codes.
    longer[np.isin(lengths[suspects], [0, lengths.max()])] = np.inf
    for start in range(0, len(counts), BLOCK_SETS):
        block = slice(start, start + BLOCK_SETS)
        own = lengths[suspects, None]
        lacking, more = own - (sets[suspects] @ sets[block].T).toarray(), lengths[block] - own
        neighbours += (lacking <= 1) @ counts[block]
        longer += ((lacking == 0) & (more > 0) & (more <= 2)) @ counts[block]
        is_alone = counts[suspects] - 1 > COPY_RATIO * np.minimum(neighbours, longer)
        suspects, neighbours, longer = suspects[is_alone], neighbours[is_alone], longer[is_alone]
    return suspects

"""Gap tests of the grid's candidates. They are costly, so each is run only when asked for."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cohortatlas.clustering.gaps import GapTest, corrected, is_set_apart
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.stats.seeds import rng_for


@dataclass(frozen=True)
class Evidence:
    study: Study
    folds: list[Fold]
    proposals: list[list[Candidate]]
    grid: pd.DataFrame
    separation: dict[int, np.ndarray] = field(default_factory=dict)
    """For the rows examined so far, each cluster's p-value against its least distinct neighbour."""
    _tests: dict[int, GapTest] = field(default_factory=dict)

    def set_apart(self, row: int) -> np.ndarray:
        """Which of the row's clusters have a gap to every other, in the fold that would be saved."""
        if row not in self.separation:
            test, candidate = self._test_of(row, int(self.grid.at[row, "best_fold"]))
            self.separation[row] = test.pair_p_values(candidate.row_labels, candidate.k).max(axis=1)
        return is_set_apart(self.separation[row])

    def corrected_p_value(self, row: int) -> float:
        """For any clusters at all, corrected for every cluster and row, examined or not.

        Any fold can prove it, so the first is asked: choosing among them would cost power.
        """
        test, candidate = self._test_of(row, 0)
        p_values = test.p_values(candidate.row_labels, candidate.k)
        return corrected(p_values, 1 / error_shares(self.grid)[row])

    def _test_of(self, row: int, number: int) -> tuple[GapTest, Candidate]:
        if number not in self._tests:
            self._tests[number] = gap_test_of(self.study, self.folds[number], number)
        return self._tests[number], self.proposals[number][row]


def error_shares(grid: pd.DataFrame) -> pd.Series:
    """Each row's part of the error rate, fixed before any data are seen. PCA and UMAP get half each,
    and few clusters more than many, since a coarse division is enough to show that there are some."""
    weights = 1 / grid["k"] ** 2
    return weights / weights.groupby(grid["map"]).transform("sum") / grid["map"].nunique()


def gap_test_of(study: Study, fold: Fold, number: int) -> GapTest:
    """A person's visits are not independent evidence, so each held-out person counts once."""
    rng = rng_for(study.seed, "gaps", number)
    rows = rng.permutation(np.concatenate([fold.validation_rows, fold.left_out]))
    is_repeat = study.cohort.identity["person"].iloc[rows].duplicated().to_numpy()
    held_out = study.cohort.take(np.sort(rows[~is_repeat]))
    return fold.space.gap_test(study.cohort.take(fold.rows), held_out, rng)

"""Tests of the grid's candidates. They are costly, so each is run only when asked for."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from cohortatlas.clustering.explanation import Restatements
from cohortatlas.clustering.gaps import GapTest, corrected, is_set_apart
from cohortatlas.clustering.heaps import cuts_at_a_heap
from cohortatlas.clustering.latent_classes import Observations
from cohortatlas.clustering.one_population import (
    Contest,
    copula_contest,
    curve_contest,
    gains_of_classes,
)
from cohortatlas.clustering.separation import BEYOND_SLICES, cross_validated_separations
from cohortatlas.clustering.verdict import MIN_GAIN
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, leading_components
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.model import ClassModel
from cohortatlas.methods.stable_clusters.space import scaling_of
from cohortatlas.stats.seeds import at_most, rng_for

CONTEST_ROWS = 2_500
"""The most rows that a contest's models learn from, and enough people to judge them on."""
MIN_CONTEST_ROWS = 10
SEPARATION_ROWS = 4_000
MIN_PART = 0.1
"""Of a class. A smaller part is taken for a neighbour's strays."""


class Contestants(NamedTuple):
    """A fold's training patients with their labels, and one row of each of its left-out people."""

    training: Observations
    labels: np.ndarray
    held_out: Observations
    matrices: tuple[np.ndarray, np.ndarray]
    """Both sets as they are coded, before any scaling."""


@dataclass(frozen=True)
class Evidence:
    """What held-out patients say of any row of the grid."""

    study: Study
    folds: list[Fold]
    proposals: list[list[Candidate]]
    grid: pd.DataFrame
    gap_p_values: dict[int, float] = field(default_factory=dict)
    """For the rows examined so far, the corrected p-value of there being any gap."""
    _tests: dict[int, GapTest] = field(default_factory=dict)
    _gains: dict[int, np.ndarray] = field(default_factory=dict)
    _heaps: dict[tuple[int, int | None], bool] = field(default_factory=dict)
    _columns: dict[int, Restatements] = field(default_factory=dict)
    _scaled: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def sets_all_apart(self, row: int) -> bool:
        """Return whether every two of the row's clusters have a gap, in its best fold."""
        test, candidate = self._test_of(row, int(self.grid.at[row, "best_fold"]))
        is_apart = test.sets_all_apart(candidate.row_labels, candidate.k)
        return is_apart and not self.cuts_at_a_heap(row)

    def lies_far_apart(self, row: int) -> bool:
        """Return whether every two of the row's clusters lie too far apart to be slices of one.

        The gap test's points decide, since they are blurred: otherwise a category's levels would
        lie far apart. Most rows fail sooner on the fold's own points, which cost nothing to prepare.
        """
        number = int(self.grid.at[row, "best_fold"])
        fold, candidate = self.folds[number], self.proposals[number][row]
        rows = at_most(
            SEPARATION_ROWS, np.arange(len(fold.rows)), rng_for(self.study.seed, "apart")
        )

        def holds(points: np.ndarray, least: float) -> bool:
            labels = candidate.row_labels[rows]
            return all(d >= least for d in cross_validated_separations(points, labels, candidate.k))

        return (
            holds(leading_components(fold)[rows], BEYOND_SLICES)
            and holds(self._test_of(row, number)[0].points[rows], BEYOND_SLICES)
            and not self.cuts_at_a_heap(row)
        )

    def nearest_gaps(self, row: int) -> np.ndarray:
        """Return each cluster's p-value of a gap to its least distinct neighbour."""
        test, candidate = self._test_of(row, int(self.grid.at[row, "best_fold"]))
        return test.pair_p_values(candidate.row_labels, candidate.k).max(axis=1)

    def has_gap(self, row: int) -> bool:
        """Return whether any cluster has a gap, corrected for every row, examined or not.

        Any fold can prove it, so the first is asked: choosing among them would cost power.
        """
        if row not in self.gap_p_values:
            test, candidate = self._test_of(row, 0)
            p_values = test.p_values(candidate.row_labels, candidate.k)
            self.gap_p_values[row] = corrected(p_values, 1 / error_shares(self.grid)[row])
        return bool(is_set_apart(np.array(self.gap_p_values[row]))) and not self.cuts_at_a_heap(row)

    def gains(self, row: int) -> np.ndarray:
        """Return each held-out person's log-likelihood gain over the best single population."""
        gains = self._gains_by_contest(row)
        return gains[gains.sum(axis=1).argmin()]

    def explains_more(self, row: int, other: int) -> bool:
        """Return whether the row gains more over one population than another row does."""
        own, others = self._gains_by_contest(row), self._gains_by_contest(other)
        return not others.size or bool(own.mean() > others.mean() + MIN_GAIN)

    def divides_further(self, row: int, coarser: int) -> bool:
        """Return whether, within another row's latent classes, the row's clusters beat a copula."""
        rounds: list[Contest] = []
        for number, fold in enumerate(self.folds):
            rng, model = rng_for(self.study.seed, "within", number), self.proposals[number][coarser]
            assert isinstance(model.mixture, ClassModel)
            patients = self._contestants(fold, self.proposals[number][row], rng)
            own, new = (model.mixture.probabilities(m).argmax(axis=1) for m in patients.matrices)
            for one in np.intersect1d(own, new):
                labels = patients.labels[own == one]
                parts = np.flatnonzero(
                    np.bincount(labels) >= max(MIN_CONTEST_ROWS, MIN_PART * len(labels))
                )
                if len(parts) > 1:
                    is_in = (own == one) & np.isin(patients.labels, parts)
                    posteriors = 1.0 * (patients.labels[is_in, None] == parts)
                    sides = patients.training.take(is_in), patients.held_out.take(new == one)
                    rounds.append(copula_contest(*sides, posteriors, rng))
            if _has_judged_enough(rounds):
                break
        gains = gains_of_classes(rounds)
        return bool(gains.sum() > MIN_GAIN * gains.size)

    def beats_a_curve(self, row: int) -> bool:
        """Return whether the row's clusters explain patients better than one bent population."""
        _, on_curve = self._gains_by_contest(row)
        return bool(on_curve.sum() > MIN_GAIN * len(on_curve))

    def cuts_at_a_heap(self, row: int, within: int | None = None) -> bool:
        """Return whether two of the row's clusters are one population, cut where values pile up.

        With `within`, each cluster is first divided by that other row's.
        """
        if (row, within) not in self._heaps:
            self._heaps[row, within] = any(
                cuts_at_a_heap(*self._standardised(number), self._labels(number, row, within))
                for number in self._folds_checked(row)
            )
        return self._heaps[row, within]

    def restates_one_column(self, row: int) -> bool:
        """Return whether the row's division is one variable by another name, and has no gap."""
        restates = any(
            self._restatements(number).restates_one_column(self._labels(number, row))
            for number in self._folds_checked(row)
        )
        return restates and not self.has_gap(row)

    def _folds_checked(self, row: int) -> set[int]:
        """The fold that proves a gap and the one that is reported, whose divisions can differ."""
        return {0, int(self.grid.at[row, "best_fold"])}

    def _labels(self, number: int, row: int, within: int | None = None) -> np.ndarray:
        own = self.proposals[number][row]
        labels = own.row_labels.astype(int)
        if within is not None:
            labels += own.k * self.proposals[number][within].row_labels.astype(int)
        return labels

    def _restatements(self, number: int) -> Restatements:
        if number not in self._columns:
            fold = self.folds[number]
            variables = fold.space.coding.features()["variable"]
            self._columns[number] = Restatements(self._matrix(fold, fold.rows), variables)
        return self._columns[number]

    def _standardised(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        if number not in self._scaled:
            space, matrix = self.folds[number].space, self._restatements(number).matrix
            scaling = space.scaling or scaling_of(space.coding, matrix)
            self._scaled[number] = scaling.standardised(matrix), scaling.variables
        return self._scaled[number]

    def _gains_by_contest(self, row: int) -> np.ndarray:
        if row not in self._gains:
            self._gains[row] = self._contests(row)
        return self._gains[row]

    def _contests(self, row: int) -> np.ndarray:
        """Gains (contest, person), fold by fold until there are enough."""
        on_scores, on_columns = [], []
        for number, fold in enumerate(self.folds):
            candidate, rng = self.proposals[number][row], rng_for(self.study.seed, "rivals", number)
            training, labels, held_out, _ = self._contestants(fold, candidate, rng)
            kept = np.unique(labels)
            if len(kept) > 1 and len(held_out) and len(training) >= MIN_CONTEST_ROWS:
                posteriors = 1.0 * (labels[:, None] == kept)
                on_scores.append(copula_contest(training, held_out, posteriors, rng))
                on_columns.append(curve_contest(training, held_out, posteriors, rng))
            if _has_judged_enough(on_scores):
                break
        return np.array([gains_of_classes(on_scores), gains_of_classes(on_columns)])

    def _contestants(
        self, fold: Fold, candidate: Candidate, rng: np.random.Generator
    ) -> Contestants:
        people = self.study.cohort.people
        is_spare = fold.is_unseen & ~np.isin(people[fold.validation_rows], people[fold.left_out])
        rows = np.r_[fold.rows, fold.validation_rows[is_spare]]
        labels = np.r_[candidate.row_labels, candidate.validation_labels[is_spare]]
        sample = at_most(CONTEST_ROWS, np.arange(len(rows)), rng)
        training = self._matrix(fold, rows[sample])
        held_out = self._matrix(fold, _one_row_each(self.study, fold.left_out, rng))
        if isinstance(candidate.mixture, ClassModel):
            scaling = candidate.mixture.scaling
        else:
            scaling = fold.space.scaling or scaling_of(fold.space.coding, training)
        own, new = scaling.observations(training), scaling.observations(held_out)
        return Contestants(own, labels[sample], new, (training, held_out))

    def _matrix(self, fold: Fold, rows: np.ndarray) -> np.ndarray:
        return fold.space.coding.matrix(self.study.cohort.take(rows))

    def _test_of(self, row: int, number: int) -> tuple[GapTest, Candidate]:
        if number not in self._tests:
            self._tests[number] = gap_test_of(self.study, self.folds[number], number)
        return self._tests[number], self.proposals[number][row]


def error_shares(grid: pd.DataFrame) -> pd.Series:
    """Return each row's part of the error rate, fixed before any data are seen.

    Latent classes and each kind of map get equal parts. Few clusters get more than many, since a
    coarse division is enough to show that there are some.
    """
    weights, kinds = 1 / grid["k"] ** 2, grid["map"].fillna("")
    return weights / weights.groupby(kinds).transform("sum") / kinds.nunique()


def gap_test_of(study: Study, fold: Fold, number: int) -> GapTest:
    """Prepare a fold's gap test on the people whom it has not seen."""
    rng = rng_for(study.seed, "gaps", number)
    held_out = study.cohort.take(_one_row_each(study, fold.unseen_rows, rng))
    return fold.space.gap_test(study.cohort.take(fold.rows), held_out, rng)


def _has_judged_enough(rounds: list[Contest]) -> bool:
    return sum(own.classes.shape[1] for own in rounds) >= CONTEST_ROWS


def _one_row_each(study: Study, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A person's visits are not independent evidence, so each held-out person counts once."""
    rows = rng.permutation(rows)
    return np.sort(rows[np.unique(study.cohort.people[rows], return_index=True)[1]])

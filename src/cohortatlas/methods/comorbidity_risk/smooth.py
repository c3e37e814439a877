"""The combined risk: discrete-time hazards that are smooth in age and in each measure."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import expit

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.stats.logistic import Logistic

MIDDLE_AGE, AGE_UNIT = 60, 20
"""Age enters interactions as (age - MIDDLE_AGE) / AGE_UNIT."""


@dataclass(frozen=True)
class Curve:
    """Natural cubic splines of one variable, which are flat beyond the outer knots."""

    knots: np.ndarray
    is_logged: bool
    """Whether the splines are in the variable's logarithm."""
    heights: np.ndarray
    """(n_knots, n_splines). The first spline is a straight line, and each of the others bends at
    one inner knot. All have a mean of 0 in the training patients."""

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(self._scaled(self.knots), self.heights, bc_type="natural")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return (n_values, n_splines), which is 0 for a missing value."""
        splines = np.zeros((self.heights.shape[1], len(values)))
        if len(self.knots) > 1:
            # Measures repeat a few hundred values, so each is worked out once. NaN is -1.
            which, distinct = pd.factorize(values)
            inside = distinct.astype(float).clip(self.knots[0], self.knots[-1])
            splines = np.c_[self._spline(self._scaled(inside)).T, splines[:, :1]].take(
                which, axis=1
            )
        return splines.T

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.is_logged else values


@dataclass(frozen=True)
class SmoothTerms:
    """The columns of the hazards' design matrix."""

    curves: list[Curve]
    """Age's, and then each measure's."""
    n_diseases: int
    combinations: np.ndarray
    sex_shares: np.ndarray
    """The training patients' mix of sexes."""
    typical: list[np.ndarray]
    """For each measure, the training patients' median in each level; NaN if none is in it."""

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Return the positions of each kind of term. The plain ones come first."""
        n_sexes = max(len(self.sex_shares) - 1, 0)
        sizes = {
            "slopes": len(self.curves),
            "sexes": n_sexes,
            "diseases": self.n_diseases,
            "missing": len(self.curves) - 1,
            **{f"bends {at}": c.heights.shape[1] - 1 for at, c in enumerate(self.curves)},
            "with age": n_sexes + self.n_diseases,
            "combinations": len(self.combinations),
        }
        ends = np.cumsum(list(sizes.values()))
        return dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    @property
    def n_plain(self) -> int:
        """Return the number of terms of an ordinary regression: no bends, and no interactions."""
        return sum(len(self.columns[kind]) for kind in ("slopes", "sexes", "diseases", "missing"))

    @property
    def size(self) -> int:
        """Return the number of terms."""
        return sum(map(len, self.columns.values()))

    def dense(self, people: People) -> np.ndarray:
        """Return all columns but the combinations'."""
        values = [people.age, *people.values.T]
        # Stacked a term at a time, which copies whole rows.
        splines = [curve(own).T for curve, own in zip(self.curves, values, strict=True)]
        sex, others = people.sex[:, None], np.arange(1, len(self.sex_shares))
        has = people.diseases >> np.arange(self.n_diseases)[:, None] & 1
        flags = np.vstack([np.where(sex == UNKNOWN, self.sex_shares[1:], sex == others).T, has])
        age = (np.minimum(people.age, self.curves[0].knots[-1]) - MIDDLE_AGE) / AGE_UNIT
        slopes, bends = [s[:1] for s in splines], [s[1:] for s in splines]
        return np.vstack([*slopes, flags, np.isnan(people.values).T, *bends, flags * age]).T

    def combined(self, people: People) -> sparse.csr_array:
        """Return the combinations' columns, which are many and mostly 0."""
        sets, which = np.unique(people.diseases, return_inverse=True)
        return sparse.csr_array(holds(sets, self.combinations), dtype=float)[which]


@dataclass(frozen=True)
class Layout:
    """The intervals of follow-up, and where their coefficients lie in a cause's vector.

    The vector has an intercept for each interval, the terms' coefficients in the first period, and
    then, for each later period, the changes in the plain terms' coefficients.
    """

    ends: np.ndarray
    """The time at which each interval ends. An outcome without a horizon has one interval."""
    periods: np.ndarray
    """Each interval's period. A new one starts after each horizon."""
    n_terms: int
    n_plain: int

    @cached_property
    def by_period(self) -> list[tuple[np.ndarray, sparse.csr_array]]:
        """Return each period's intervals, and the matrix from the vector to its coefficients."""
        last = int(self.periods[-1])
        start = sparse.csr_array((self.n_terms, len(self.ends)))
        same, change = sparse.eye_array(self.n_terms), sparse.eye_array(self.n_terms, self.n_plain)
        return [
            (
                np.flatnonzero(self.periods == period),
                sparse.hstack([start, same, *(change * (p < period) for p in range(last))], "csr"),
            )
            for period in range(last + 1)
        ]

    def log_odds(
        self, vector: np.ndarray, dense: np.ndarray, combined: sparse.csr_array
    ) -> np.ndarray:
        """Return (n_people, n_intervals) log-odds of the cause, in those who are still at risk."""
        own = np.column_stack([matrix @ vector for _, matrix in self.by_period])
        scores = dense @ own[: dense.shape[1]] + combined @ own[dense.shape[1] :]
        return scores[:, self.periods] + vector[: len(self.ends)]

    def gradient(self, by_interval: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Turn each person's derivatives by the intervals' log-odds into ones by the vector."""
        gradient = np.sum(
            [
                by_interval[:, own].sum(axis=1, keepdims=True) * design @ matrix
                for own, matrix in self.by_period
            ],
            axis=0,
        )
        gradient[:, : len(self.ends)] = by_interval
        return gradient


@dataclass(frozen=True)
class SmoothRisk:
    """The cumulative incidence of an event over the first intervals of follow-up."""

    terms: SmoothTerms
    layout: Layout
    causes: list[Logistic]
    """The event's hazard in an interval and then, if death competes, death's in those spared."""
    n_intervals: int
    """Up to the horizon."""

    def risk(self, people: People) -> np.ndarray:
        """Return each person's risk. For an unknown sex, it is the mean over the sexes."""
        each, mixing = self._in_each_sex(people)
        return mixing @ self._course(self.terms.dense(each), self.terms.combined(each))[1].sum(1)

    def errors(self, people: People) -> np.ndarray:
        """Return the covariance matrix of a few people's risks, by the delta method."""
        each, mixing = self._in_each_sex(people)
        dense, combined = self.terms.dense(each), self.terms.combined(each)
        hazards, gains = self._course(dense, combined)
        later = gains.sum(axis=1, keepdims=True) - gains.cumsum(axis=1)
        slopes = [-hazard * later for hazard in hazards]
        slopes[0] += gains * (1 - hazards[0])
        design = np.hstack([dense, combined.toarray()])
        gradients = [mixing @ self.layout.gradient(slope, design) for slope in slopes]
        return np.sum(
            [g @ fit.covariance @ g.T for g, fit in zip(gradients, self.causes, strict=True)], 0
        )

    def _course(
        self, dense: np.ndarray, combined: sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each cause's hazards, and the risk that each interval adds."""
        hazards = np.zeros((len(self.causes), len(dense), len(self.layout.ends)))
        for own, cause in zip(hazards, self.causes, strict=True):
            log_odds = self.layout.log_odds(cause.coefficients, dense, combined)
            own[:, : self.n_intervals] = expit(log_odds[:, : self.n_intervals])
        gains = hazards[0].copy()
        gains[:, 1:] *= (1 - hazards).prod(axis=0).cumprod(axis=1)[:, :-1]
        return hazards, gains

    def _in_each_sex(self, people: People) -> tuple[People, sparse.csr_array]:
        """Repeat those of unknown sex in each sex, and return the matrix that averages them."""
        shares = self.terms.sex_shares
        is_mixed = (people.sex == UNKNOWN) & (len(shares) > 0)
        if not is_mixed.any():
            return people, sparse.eye_array(len(people), format="csr")
        rows = np.arange(len(people)).repeat(np.where(is_mixed, len(shares), 1))
        each, weights = people.take(rows), np.ones(len(rows))
        sex = each.sex.copy()
        sex[is_mixed[rows]] = np.tile(np.arange(len(shares)), is_mixed.sum())
        weights[is_mixed[rows]] = np.tile(shares, is_mixed.sum())
        mixing = sparse.csr_array((weights, (rows, np.arange(len(rows)))), (len(people), len(rows)))
        return replace(each, sex=sex), mixing

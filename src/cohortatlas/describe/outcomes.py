"""The tables of outcomes by cluster or leaf: rates, curves, effects, and checks of the effects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.names import find
from cohortatlas.cohort.targets import Target
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.describe import curves
from cohortatlas.describe.effects import (
    HAZARD_RATIO,
    MEAN_DIFFERENCE,
    ODDS_RATIO,
    Observed,
    effect_rows,
    effects_table,
    people_behind_mean,
)
from cohortatlas.describe.findings import Count, Estimate, Table
from cohortatlas.describe.groups import Groups
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.rates import rate_counts, rate_rows
from cohortatlas.errors import InputError
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.intervals import mean_with_interval
from cohortatlas.stats.survival import COMPETING, proportional_hazards_p

MAX_ADJUSTER_CATEGORIES = 50
CERTAIN = 0.8
"""The membership probability from which a patient's cluster counts as certain."""
SMALLEST_P = 0.001
MEAN = ("mean", "mean_low", "mean_high")


def observe(target: Target, cohort: Cohort, name: str | None = None) -> Observed:
    """Return the target's values in a cohort, with follow-up cut off at its horizon."""
    values, time, name = target.values(cohort), target.times(cohort), name or target.name
    if time is None:
        return Observed(name, values)
    competing = np.zeros(len(cohort), bool)
    if target.column:
        competing = cohort.competing_deaths(target.column, target.time, target.unit)
    is_later = time > (target.horizon or np.inf)
    values = np.where(is_later & (values == 1), 0, values)
    return Observed(name, values, np.minimum(time, target.horizon or np.inf), competing & ~is_later)


def marked_name(target: Target, labels: Labels) -> str:
    """Return an outcome's name, with its category marked as text from the data."""
    if target.column is None or target.category is None:
        return target.name
    return f"{target.name}: {labels.category(target.column, target.category)}"


def adjusters_of(cohort: Cohort, names: Sequence[str]) -> np.ndarray | None:
    """Return numbers as they are, and a column for each category but the commonest; NaN if unknown."""
    columns = []
    for name in names:
        if not can_be_feature(column := cohort.column(name)):
            raise InputError(
                f"Cannot adjust for '{name}': it holds dates or free text.", public=True
            )
        if holds_numbers(column):
            columns.append(cohort.numbers(name))
            continue
        codes = cohort.labels(name).codes
        if codes.max() >= MAX_ADJUSTER_CATEGORIES or find(name, cohort.identifiers):
            raise InputError(
                f"Cannot adjust for '{name}': it identifies people, or has more than "
                f"{MAX_ADJUSTER_CATEGORIES} categories. Group them with `recode` or flags.",
                public=True,
            )
        # The commonest's column is all zeros, and only carries who is unknown.
        commonest = np.bincount(codes[codes >= 0], minlength=1).argmax()
        levels = [level for level in range(codes.max() + 1) if level != commonest] or [-2]
        columns += [np.where(codes < 0, np.nan, codes == level) for level in levels]
    return np.column_stack(columns) if columns else None


@dataclass(frozen=True)
class Comparison:
    """Some patients' groups and outcomes. Every row is in a group."""

    groups: Groups
    outcomes: list[Observed]
    targets: list[Target]
    """The definition of each of the `outcomes`."""
    adjusters: np.ndarray | None
    people: np.ndarray

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        groups: Groups,
        targets: dict[str, Target],
        adjust: Sequence[str],
    ) -> "Comparison":
        """Read the outcomes, given by their marked names, of the cohort's rows that are in a group."""
        outcomes = [observe(target, cohort, name) for name, target in targets.items()]
        everyone = cls(
            groups, outcomes, list(targets.values()), adjusters_of(cohort, adjust), cohort.people
        )
        return everyone.take(groups.of_row > 0)

    def take(self, rows: np.ndarray) -> "Comparison":
        """Return the comparison among these rows."""
        outcomes = [outcome.take(rows) for outcome in self.outcomes]
        adjusters = None if self.adjusters is None else self.adjusters[rows]
        return Comparison(
            self.groups.take(rows), outcomes, self.targets, adjusters, self.people[rows]
        )

    def effects(self, *, crude: bool = True) -> pd.DataFrame:
        """Return rows for `effects_table`. Without `crude`, those are left out if any are adjusted."""
        groups, models = self.groups, [self.adjusters]
        if crude and self.adjusters is not None:
            models.insert(0, None)
        is_reference = groups.of_row == groups.reference
        rows = pd.concat(
            effect_rows(outcome, groups.terms, self.people, adjusters, is_reference)
            for outcome in self.outcomes
            for adjusters in models
        )
        rows.insert(2, "reference", str(groups.reference))
        return rows.reset_index(drop=True)

    def levels(self, who: str) -> Iterator[Table]:
        """Tabulate each group's risks, rates and means, with `who` as the patients in words."""
        among = f"by {self.groups.word}, among the n of {who} whose outcome is known"
        if len(risks := self._by_group(HAZARD_RATIO, self._risk_at_end)):
            yield _risk_table(
                "outcome_risks",
                f"Risk by the given time, {among}, with 95% intervals. It allows for those who were "
                "followed for less long, and so is not events over n.",
                risks,
            )
        if len(rates := self._by_group(ODDS_RATIO, _rate)):
            yield Table(
                "outcome_rates", f"Rates {among}, with 95% intervals.", rates, rate_counts()
            )
        if len(means := self._by_group(MEAN_DIFFERENCE, _mean)):
            yield Table(
                "outcome_means",
                f"Means {among}, with 95% intervals.",
                means,
                (Count("n", "_people"),),
                (Estimate(MEAN, "_people_mean", "_spread"),),
            )

    def curves(self) -> Iterator[Table]:
        """Tabulate the numbers behind the published curves, if any outcome has times."""
        at_risk = self._over_time(curves.at_risk_rows)
        if len(at_risk):
            caption = "Numbers still followed and free of the event."
            counts = (Count("at_risk", "_people"),)
            yield Table("numbers_at_risk", caption, at_risk, counts, on_page=False)
        if len(points := self._over_time(curves.curve_rows)):
            caption = "Risk over time, at the times that end a step of enough events."
            yield _risk_table("outcome_curves", caption, points, "_people_step")

    def fine_curves(self) -> pd.DataFrame:
        """Return the curves with every step, which are private."""
        return self._over_time(lambda own, people, grid: curves.fine_curve(own, people, grid[-1]))

    def proportional_hazards(self) -> Iterator[Table]:
        """Test, in each timed outcome's last model, whether the hazard ratios change with time."""
        terms, rows = list(self.groups.terms.values()), []
        adjusters = [] if self.adjusters is None else [self.adjusters]
        design = np.column_stack([*terms, *adjusters]).astype(float)
        for outcome in self.outcomes:
            if outcome.time is not None:
                used = outcome.known & ~np.isnan(design).any(axis=1)
                event, people = outcome.values[used] == 1, self.people[used]
                # A group without events has no ratio to test.
                tested = [event[term[used]].any() for term in terms]
                kept = ~design[used][:, : len(terms)][:, np.logical_not(tested)].any(axis=1)
                own = design[used][kept][:, [*tested, *[True] * (design.shape[1] - len(terms))]]
                p = np.nan
                if any(tested):
                    time = outcome.time[used][kept]
                    p = proportional_hazards_p(time, event[kept], own, people[kept], sum(tested))
                rows.append((outcome.name, np.maximum(p, SMALLEST_P), people_in(event, people)))
        if rows:
            yield Table(
                "proportional_hazards",
                "Whether the hazard ratios change over follow-up (Grambsch and Therneau's test). A "
                f"small p says that they do; {SMALLEST_P} means that or less.",
                pd.DataFrame(rows, columns=["outcome", "p", "_people"]),
                estimates=(Estimate(("p",), "_people"),),
                on_page=False,
            )

    def among_certain(self, is_certain: np.ndarray) -> Table:
        """Tabulate the last model's effects again, among the rows whose membership is certain."""
        caption = (
            f"The effects again, among patients whose {self.groups.word} has a probability of at "
            f"least {CERTAIN}."
        )
        rows = self.take(is_certain).effects(crude=False)
        return effects_table(rows, caption, "effects_if_certain")

    @cached_property
    def _grids(self) -> dict[str, np.ndarray]:
        return {
            outcome.name: curves.time_grid(outcome, target.horizon, curves.unit_of(target.time))
            for outcome, target in zip(self.outcomes, self.targets, strict=True)
            if target.time
        }

    def _risk_at_end(self, outcome: Observed, people: np.ndarray) -> pd.DataFrame:
        return curves.risk_rows(outcome, people, self._grids[outcome.name][-1:])

    def _over_time(
        self, describe: Callable[[Observed, np.ndarray, np.ndarray], pd.DataFrame]
    ) -> pd.DataFrame:
        return self._by_group(
            HAZARD_RATIO, lambda own, people: describe(own, people, self._grids[own.name])
        )

    def _by_group(
        self, measure: str, describe: Callable[[Observed, np.ndarray], pd.DataFrame]
    ) -> pd.DataFrame:
        """Describe each group's known values of each outcome that has this measure."""
        parts = []
        for outcome, target in zip(self.outcomes, self.targets, strict=True):
            if outcome.measure != measure:
                continue
            about = {"_spread": np.std(outcome.values[outcome.known]) if outcome.known.any() else 0}
            for number, inside in zip(self.groups.numbers, self.groups.members, strict=True):
                known = inside & outcome.known
                if len(rows := describe(outcome.take(known), self.people[known])):
                    rows.insert(0, self.groups.column, number)
                    rows.insert(0, "outcome", outcome.name)
                    if target.time:
                        rows.insert(3, "unit", curves.unit_of(target.time) or target.time)
                    parts.append(rows.assign(**about))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def competes(self) -> list[str]:
        """Return the outcomes with which some deaths competed."""
        return [own.name for own in self.outcomes if (own.status == COMPETING).any()]


def _rate(outcome: Observed, people: np.ndarray) -> pd.DataFrame:
    return rate_rows(outcome.values, [outcome.known], people)


def _mean(outcome: Observed, people: np.ndarray) -> pd.DataFrame:
    values = outcome.values
    row = {"n": len(values), **dict(zip(MEAN, mean_with_interval(values, people), strict=True))}
    behind = {"_people": len(np.unique(people)), "_people_mean": people_behind_mean(values, people)}
    return pd.DataFrame([row | behind])


def _risk_table(name: str, caption: str, rows: pd.DataFrame, rest_on: str | None = None) -> Table:
    counts: tuple[Count, ...] = rate_counts(rates=curves.RISK)
    competes = rows.groupby("outcome")["competing_deaths"].transform("sum") > 0
    if competes.any():
        rows = rows.assign(
            competing_deaths=rows["competing_deaths"].astype("Int64").where(competes)
        )
        counts += (Count("competing_deaths", "_people_dead"),)
    else:
        rows = rows.drop(columns="competing_deaths")
    return Table(name, caption, rows, counts, rows_rest_on=rest_on, on_page=rest_on is None)

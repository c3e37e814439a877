"""What a model's training rows were like, against which new patients are checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.spread import Spread
from cohortatlas.cohort.values import as_numbers, number_in
from cohortatlas.errors import InputError
from cohortatlas.settings.expressions import names_in
from cohortatlas.stats.counting import people_in

ANY_CODE, MEASURED = "any system", "measurements"
NOT_CHECKED = "not checked for lack of a column"
OUTSIDE, FAR_OUTSIDE = "outside the training range", "far outside the training range"
NO_ROWS = "a file has no rows below its header"
LACKING_CODES = "none of these patients has some codes that many had in training"
_IMPLAUSIBLE = 1e-3
_COMMON, _MAX_NAMED = 0.05, 3
_MORE_WITHOUT = 0.1
_CUT_SHORT = "far more often than in training: check that the file is whole"
_ENOUGH = 10
"""The patients, values or codes from which a batch is judged."""


@dataclass(frozen=True)
class Variety:
    """How many people had a column's commonest value, and how many had another."""

    commonest: str
    n_with: int
    n_other: int
    n_people: int

    @classmethod
    def of(cls, cohort: Cohort, name: str) -> Self:
        """Describe a column that has values."""
        column = cohort.column(name)
        commonest = column.value_counts(sort=False).idxmax()
        is_it, is_known = (
            (column == commonest).to_numpy(bool, na_value=False),
            column.notna().to_numpy(),
        )
        masks = is_it, is_known & ~is_it, is_known
        counts = (people_in(_for_any_row(cohort, name, own), cohort.people) for own in masks)
        number = number_in(str(commonest))
        return cls(key(str(commonest)) if number is None else str(float(number)), *map(int, counts))


@dataclass(frozen=True)
class TrainingProfile:
    """It holds exact values from the data, and is as private as its model."""

    coverage: dict[str, float]
    """The share of rows with any code in each system or in ANY_CODE, or with any MEASURED."""
    conditions: list[str] = field(default_factory=list)
    codes: dict[str, list[str]] = field(default_factory=dict)
    """By system."""
    mean_codes: dict[str, float] = field(default_factory=dict)
    familiar: dict[str, float] = field(default_factory=dict)
    """By system, the share of a like patient's codes that training can be expected to have seen."""
    known: dict[str, float] = field(default_factory=dict)
    """By column, the share of rows with a value."""
    spreads: dict[str, Spread] = field(default_factory=dict)
    marks_near: bool = False
    """Whether a value just outside its spread is marked too. Earlier models mark only far ones."""
    n_people: int = 0
    common_codes: dict[str, int] = field(default_factory=dict)
    """The people with each code that many had, the commonest first."""
    varieties: dict[str, Variety] = field(default_factory=dict)

    @classmethod
    def of(cls, training: Cohort, columns: Sequence[str]) -> Self:
        """Describe the training rows' codes, and these of their columns."""
        per_patient, counts = _entries(training), training.codes.counts()
        by_system = counts.groupby(training.codes.vocabulary["system"])
        names = [training.spelling(name) for name in columns if training.has(name)]
        names = [name for name in names if key(name) not in training.faults]
        spreads = {}
        for name in names:
            column = training.column(name)
            if pd.api.types.is_numeric_dtype(column) and column.count():
                spreads[name] = Spread.of(as_numbers(column))
        common = counts[counts >= _COMMON * len(training)].sort_values(
            ascending=False, kind="stable"
        )
        n_people = people_in(np.ones(len(training), bool), training.people)
        return cls(
            {kind: float(np.mean(own > 0)) for kind, own in per_patient.items()},
            training.selected_by,
            {str(system): list(own.index) for system, own in by_system},
            {str(system): float(own.sum() / len(training)) for system, own in by_system},
            # Good and Turing: codes seen once show how often a new one turns up.
            {str(system): float(own[own > 1].sum() / own.sum()) for system, own in by_system},
            {name: float(_has_value(training, name).mean()) for name in names},
            spreads,
            marks_near=True,
            n_people=int(n_people),
            common_codes={
                str(code): int(n * n_people / len(training)) for code, n in common.items()
            },
            varieties={n: Variety.of(training, n) for n in names if training.column(n).count()},
        )

    @classmethod
    def assumed(cls, spec: CohortSpec) -> Self:
        """Return the little that can be taken for granted of a model that was saved without one."""
        kinds = [t.system for t in spec.events if not (t.system_column or t.grouper)]
        kinds += [ANY_CODE] * bool(spec.events) + [MEASURED] * bool(spec.measurements)
        return cls(dict.fromkeys(kinds, 0.3))

    def columns(self) -> list[str]:
        """Return the columns that the conditions read."""
        return [name for condition in self.conditions for name in names_in(condition)]

    def checked(self, new: Cohort, as_of: float | None, remedy: str | None, called: str) -> Cohort:
        """Return the cohort with its `doubts`, judged by what is known at `as_of`.

        Files that look like the wrong ones are refused with the `remedy`, unless that is None.
        """
        doubts = new.doubts | self.doubts(known_by(new, as_of))
        if mistakes := self.mistakes(new):
            unlike = f"The files of {called} are unlike training's."
            if remedy:
                message = f"{unlike} {' '.join(mistakes)} If these are the right files, {remedy}."
                raise InputError(message, public=unlike)
            doubts["the files are unlike those of training"] = np.ones(len(new), bool)
        return replace(new, doubts=doubts)

    def mistakes(self, new: Cohort) -> list[str]:
        """Return the signs that these are the wrong files."""
        found = [f"A{doubt[1:]}." for doubt in new.doubts if doubt.startswith(NO_ROWS)]
        per_patient = _entries(new)
        for name, (share, has_none) in self._without_joined(new).items():
            if has_none.all() and _is_implausible(share, len(new)):
                found.append(
                    f"No patient has a value in the joined file that stands for {name}, unlike in "
                    "training. Check that its ids match the patients'."
                )
        counts = new.codes.counts()
        systems = new.codes.vocabulary["system"][counts.index]
        others = sorted(set(systems) - set(self.codes))
        lacking = [system for system in self.codes if system not in set(systems)]
        strange = counts[systems.isin(others)].sum()
        if self.codes and (strange > max(counts.sum() / 2, 1) or (lacking and strange >= _ENOUGH)):
            found.append(
                f"There are codes in {', '.join(others)}, but the model was trained on "
                f"{', '.join(self.codes)}."
            )
        for system, known in self.codes.items():
            own = counts[systems == system]
            share = own[own.index.isin(known)].sum() / max(own.sum(), 1)
            if own.sum() >= _ENOUGH and len(own) > 1 and share < self.familiar[system] / 4:
                found.append(
                    f"Training saw only {share:.0%} of the codes given as {system}. Give the files "
                    "of events in the training config's order."
                )
        of_files = self._kinds_expected(new)
        for kind, share in self.coverage.items():
            is_absent = kind in of_files and not np.any(per_patient.get(kind, 0))
            if is_absent and _is_implausible(share, len(new)):
                what = kind if kind == MEASURED else f"codes in {kind}"
                found.append(
                    f"No patient has {what}, unlike in training. Check that the file has rows, that "
                    "its ids match the patients', and that its dates are not after their index date."
                )
                break
        return found

    def _without_joined(self, new: Cohort) -> dict[str, tuple[float, np.ndarray]]:
        """Return, by joined file, the least share that had a row in training, and who has no value."""
        found = {}
        for table in new.spec.patients.join if new.spec.patients else ():
            if names := list(filter(new.has, matching(table.types, self.known))):
                has_any = np.any([_has_value(new, name) for name in names], axis=0)
                found[table.path.name] = max(self.known[name] for name in names), ~has_any
        return found

    def _kinds_expected(self, new: Cohort) -> set[str]:
        # A site may use only one of the systems that a file's column tells apart.
        kinds = {ANY_CODE, MEASURED, *(table.system for table in new.spec.events)}
        if len(told_apart := self.codes.keys() - kinds) == 1:
            kinds |= told_apart
        if not new.measurements.shape[1]:
            kinds.remove(MEASURED)  # the model reads none of them
        return kinds

    def _without_records(
        self, new: Cohort, per_patient: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Return who has no records of a kind, where far more have none than in training."""
        doubts, is_told = {}, np.zeros(len(new), bool)
        kinds = self._kinds_expected(new) & per_patient.keys()
        for kind in (kind for kind in self.coverage if kind in kinds):
            if _are_too_many(has_none := per_patient[kind] == 0, self.coverage[kind]):
                what = {ANY_CODE: "codes", MEASURED: MEASURED}.get(kind, f"codes in {kind}")
                doubts[f"no {what}, {_CUT_SHORT}"] = has_none & ~is_told
                is_told |= has_none
        for name, (share, has_none) in self._without_joined(new).items():
            if _are_too_many(has_none, share):
                doubts[f"no joined values like those of {name}, {_CUT_SHORT}"] = has_none
        return doubts

    def _without_variety(self, new: Cohort) -> dict[str, np.ndarray]:
        """Return the doubts about constant columns and absent codes that chance cannot explain."""
        doubts, everyone = {}, np.ones(len(new), bool)

        def is_telling(holders: int, n_training: int, n_new: int) -> bool:
            # If both were of one population, this bounds the chance that all holders fall in training.
            chance = (n_training / (n_training + n_new)) ** holders
            return chance * (len(self.varieties) + len(self.common_codes)) < _IMPLAUSIBLE

        for name, before in self.varieties.items():
            values = new.column(name).dropna().to_numpy() if new.has(name) else np.empty(0)
            if len(values) and (values == values[0]).all():
                own = Variety.of(new, name)
                # Any other value was at most as common as the commonest.
                rest = max(before.n_with, before.n_people - before.n_with)
                lacking = before.n_other if own.commonest == before.commonest else rest
                if before.n_other and is_telling(lacking, before.n_people, own.n_people):
                    reason = f"{name} is the same for all these patients, unlike in training"
                    doubts[reason] = _has_value(new, name)
        if self.common_codes:
            counts, n_new = new.codes.counts(), people_in(everyone, new.people)
            absent = [
                code
                for code, holders in self.common_codes.items()
                if not counts.get(code) and is_telling(holders, self.n_people, n_new)
            ]
            if absent:
                more = " and others" * (len(absent) > _MAX_NAMED)
                doubts[f"{LACKING_CODES}: {', '.join(absent[:_MAX_NAMED])}{more}"] = everyone
        return doubts

    def doubts(self, new: Cohort) -> dict[str, np.ndarray]:
        """Return each reason to doubt an answer, with the patients to whom it applies."""
        doubts, everyone = {}, np.ones(len(new), bool)
        for condition in self.conditions:
            if all(map(new.has, names_in(condition))):
                doubts[f"outside the training patients: {condition}"] = (
                    evaluate(condition, new) != 1
                )
            else:
                doubts[f"{NOT_CHECKED}: {condition}"] = everyone
        per_patient = _entries(new)
        for system in per_patient.keys() - {ANY_CODE, MEASURED, *self.codes} if self.codes else ():
            doubts[f"codes in {system}, of which training had none"] = per_patient[system] > 0
        # An assumed profile has no shares to compare with.
        if len(new) >= _ENOUGH and (self.codes or self.known):
            doubts |= self._without_records(new, per_patient) | self._without_variety(new)
        for system, mean in self.mean_codes.items():
            own = per_patient.get(system, np.zeros(len(new)))
            error = max(own.std(), mean**0.5) / len(new) ** 0.5
            is_apart = not mean / 2 < own.mean() < 2 * mean and abs(own.mean() - mean) > 4 * error
            if len(new) >= _ENOUGH and is_apart:
                word = "more" if own.mean() > mean else "fewer"
                doubts[f"these patients have far {word} codes in {system} than in training"] = (
                    everyone
                )
        for name, share in self.known.items():
            is_telling = new.has(name) and share > 0.5 and len(new) >= _ENOUGH
            if is_telling and (has_value := _has_value(new, name)).mean() < share / 5:
                doubts[f"{name} is missing far more often than in training"] = ~has_value
        outside = self.outside(new)
        for name in filter(new.has, self.spreads):
            if _is_shifted(new, name, self.spreads[name]):
                del outside[f"{name} is {OUTSIDE}"], outside[f"{name} is {FAR_OUTSIDE}"]
                reason = f"{name} is mostly outside the training range: check its unit"
                doubts[reason] = _has_value(new, name)
        return doubts | outside

    def outside(self, cohort: Cohort) -> dict[str, np.ndarray]:
        """Return, as a reason to doubt their answers, who has a value beyond each column's range."""
        found = {}
        for name in filter(cohort.has, self.spreads):
            spread, values = self.spreads[name], as_numbers(cohort.column(name))
            is_outside = _for_any_row(cohort, name, spread.is_outside(values))
            floor, ceiling = spread.possible(is_age=key(name) == key(cohort.age_column or ""))
            is_impossible = ((values < floor) | (values > ceiling)) & self.marks_near
            is_far = _for_any_row(cohort, name, spread.is_far_outside(values) | is_impossible)
            found[f"{name} is {FAR_OUTSIDE}"] = is_far
            found[f"{name} is {OUTSIDE}"] = is_outside & ~is_far & self.marks_near
        return found


def _is_implausible(share: float, n_patients: int) -> bool:
    """Return whether chance cannot explain that nobody has what this share had in training."""
    return (1 - min(share, 0.95)) ** n_patients < _IMPLAUSIBLE


def _are_too_many(has_none: np.ndarray, share: float) -> bool:
    """Return whether far more patients lack what this share had in training."""
    error = (max(share * (1 - share), 0.05) / len(has_none)) ** 0.5
    return bool(has_none.mean() - (1 - share) > max(_MORE_WITHOUT, 4 * error))


def _is_shifted(new: Cohort, name: str, spread: Spread) -> bool:
    """Return whether the median of enough values lies outside the middle 95% of training."""
    values = as_numbers(new.column(name))
    is_varied = spread.usual_low < spread.usual_high and key(name) != key(new.age_column or "")
    is_telling = is_varied and np.sum(~np.isnan(values)) >= _ENOUGH
    return bool(is_telling and not spread.usual_low <= np.nanmedian(values) <= spread.usual_high)


def _has_value(cohort: Cohort, name: str) -> np.ndarray:
    return _for_any_row(cohort, name, cohort.column(name).notna().to_numpy())


def _for_any_row(cohort: Cohort, name: str, holds: np.ndarray) -> np.ndarray:
    """Return whether a mask of a column's values holds for each patient, at any time."""
    if cohort.is_measured(name):
        return np.bincount(cohort.measured_rows[holds], minlength=len(cohort)) > 0
    return holds


def _entries(cohort: Cohort) -> dict[str, np.ndarray]:
    """Count each patient's codes, in all and by system, and their rows of measurements."""
    matrix, systems = cohort.codes.matrix, cohort.codes.vocabulary["system"]
    counts = {ANY_CODE: np.diff(cohort.codes.indptr)} if cohort.spec.events else {}
    counts |= {s: matrix @ (systems == s).to_numpy(np.float32) for s in systems.unique()}
    if cohort.spec.measurements and cohort.measurements.shape[1]:
        counts[MEASURED] = np.bincount(cohort.measured_rows, minlength=len(cohort))
    return counts

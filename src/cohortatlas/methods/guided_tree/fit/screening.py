"""Picking a tree's classes and features, and ranking the features by entropy gain."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding, feature_columns
from cohortatlas.cohort.flags import codes_behind
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.values import is_flag
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.methods.guided_tree.features import catalogue, restricted, values_of
from cohortatlas.methods.guided_tree.fit.splits import candidate_cuts, entropy_gain
from cohortatlas.methods.guided_tree.settings import ScreenSettings
from cohortatlas.methods.guided_tree.training import (
    MIN_PEOPLE,
    Training,
    balancing_weights,
    class_positions,
)
from cohortatlas.stats.counting import people_in, people_with

MAX_CLASSES = 40


def screen(study: Study, balanced_rows: np.ndarray, settings: ScreenSettings) -> Training:
    """Pick the training patients, classes and features, and keep those of highest gain as axes."""
    rows = balanced_rows if settings.balance == "undersample" else study.rows("train")
    names = _learnable_classes(
        study.cohort.labels(settings.group)[rows], study.cohort.people[rows], settings
    )
    classes = class_positions(study.cohort, settings.group, names)[rows]
    cohort, classes = study.cohort.take(rows[classes >= 0]), classes[classes >= 0]
    coding = Coding.fit(cohort, _columns(cohort, settings), _codes(cohort, settings))
    coding = coding.with_ranks(cohort)
    features = _with_gains(coding, cohort, classes)
    # The second of two categories only mirrors the first.
    variables = features["variable"]
    mirrors = variables.duplicated() & (variables.map(variables.value_counts()) == 2)
    # The guide cuts an ordered column in two; only a clinician may pick out one of its levels.
    singles = variables.isin(coding.ranked) & (features["kind"] == "category")
    ranked = (
        features.loc[~(mirrors | singles), "gain"]
        .dropna()
        .sort_values(ascending=False, kind="stable")
    )
    if ranked.empty:
        raise InputError(
            f"No feature divides the training patients into two parts of {MIN_PEOPLE} people or more. "
            "A tree needs more patients, or other `features`.",
            public=True,
        )
    axes = ranked.index[: settings.max_features].tolist()
    return Training(cohort, names, classes, coding, features, axes, study.seed)


def _learnable_classes(
    labels: pd.Categorical, people: np.ndarray, settings: ScreenSettings
) -> list[str]:
    """Return the classes with enough people. A handful, weighted up, would be learned by heart."""
    sizes = pd.Series(people).groupby(labels, observed=False).nunique()
    names = sizes.index[sizes >= MIN_PEOPLE].tolist()
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"'{settings.group}' has {len(names)} classes, and a tree takes at most {MAX_CLASSES}. "
            "Pick some with `classes` or, if it is a measurement, group by a flag made from it.",
            public=f"A tree takes at most {MAX_CLASSES} classes, and `group` has more.",
        )
    if len(names) < 2:
        remedy = "Check `group`, `classes` and `where`."
        if settings.balance == "undersample":
            remedy = "Leave the smallest class out with `classes`, or set `balance: weights`."
        raise InputError(
            f"A tree needs two classes of '{settings.group}' with at least {MIN_PEOPLE} "
            f"training patients each. {remedy}",
            public=True,
        )
    listed = filter(None, (find(name, names) for name in settings.classes or []))
    return list(dict.fromkeys([*listed, *names]))


def _columns(cohort: Cohort, settings: ScreenSettings) -> list[str]:
    listed = settings.features
    if listed is None and cohort.spec.events and settings.codes is not False:
        basics = filter(None, [cohort.age_column, cohort.sex_column])
        listed = [name for name in basics if not matching(cohort.never_features, [name])]
    telling = set(codes_behind([settings.group, *settings.outcomes], cohort))
    columns = feature_columns(
        cohort, listed, settings.exclude, [settings.group, *settings.outcomes]
    )
    return [c for c in columns if not telling or telling.isdisjoint(codes_behind([c], cohort))]


def _codes(cohort: Cohort, settings: ScreenSettings) -> list[str]:
    if not (settings.features is None if settings.codes is None else settings.codes):
        return []
    known = cohort.codes.vocabulary.index.tolist()
    barred = set(codes_behind([settings.group, *settings.outcomes], cohort))
    for pattern in settings.exclude_codes:
        if not (matches := matching([pattern], known)):
            raise InputError(
                f"exclude_codes: no code matches '{pattern}'. Write the system, then the category, "
                f"as in icd9cm:250.{did_you_mean(pattern, known)}"
            )
        barred.update(matches)
    return [code for code in cohort.codes.counts().index if code not in barred]


def _with_gains(coding: Coding, cohort: Cohort, classes: np.ndarray) -> pd.DataFrame:
    """Return the catalogue with each feature's gain at its best cut; NaN if it is too rare."""
    sizes = np.bincount(classes)
    weights = balancing_weights(sizes)
    people = cohort.people
    visits = people if people.max() + 1 < len(people) else None
    gains, cuts, is_yes_no = [], [], []
    for column in coding.levels:
        for values in values_of(restricted(coding, [column]), cohort).T:
            *_, yes, no = candidate_cuts(values, classes, len(sizes), MIN_PEOPLE, visits)
            gains.append(entropy_gain(yes, no, weights).max() if len(yes) else np.nan)
            cuts.append(max(len(yes), 1))
            is_yes_no.append(is_flag(values))
    codes = cohort.codes.select(list(coding.codes))
    yes = codes.T @ np.eye(len(sizes))[classes]
    no = sizes - yes
    is_common = people_with(codes, people) >= MIN_PEOPLE
    # A code must also be absent in enough people, which is in doubt only if few rows lack it.
    most_rows_of_few = np.sort(np.bincount(people))[1 - MIN_PEOPLE :].sum()
    for code in np.flatnonzero(no.sum(axis=1) <= most_rows_of_few):
        is_common[code] &= people_in(codes[:, [code]].toarray()[:, 0] == 0, people) >= MIN_PEOPLE
    return catalogue(coding).assign(
        gain=[*gains, *np.where(is_common, entropy_gain(yes, no, weights), np.nan)],
        cuts=cuts + [1] * len(coding.codes),
        is_yes_no=is_yes_no + [True] * len(coding.codes),
    )

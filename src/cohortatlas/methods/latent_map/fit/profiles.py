"""Choosing the features, and reducing each patient to one scaled row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.study import PARTS, Part, Study
from cohortatlas.cohort.values import as_numbers, holds_numbers, is_flag
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.features import Scaling, log_where, worst_status
from cohortatlas.methods.latent_map.settings import ProfileSettings

MIN_ROWS = {"train": 20, "validation": 5, "test": 5}
MAX_FEATURES = 1_000
MIN_COMPLETE = 0.8


@dataclass(frozen=True)
class Profiles:
    """The study's patients who are not excluded, as the networks take them."""

    space: Scaling
    rows: np.ndarray
    """Their positions in the study."""
    split: np.ndarray
    points: np.ndarray

    def rows_of(self, part: Part) -> np.ndarray:
        """Return the positions in the study of one part's patients."""
        return self.rows[self.split == PARTS.index(part)]

    def points_of(self, part: Part) -> np.ndarray:
        """Return the scaled features of one part's patients."""
        return self.points[self.split == PARTS.index(part)]


def reduce_profiles(study: Study, settings: ProfileSettings) -> Profiles:
    """Reduce each patient to a scaled row, excluding outliers and those who lack a feature."""
    space = fit_scaling(study.part("train"), settings)
    values = worst_status(study.cohort, space.rules)
    rows = np.flatnonzero(space.exclusions(values).isna())
    profiles = Profiles(space, rows, study.split[rows], space.points(values[rows]))
    for part in PARTS[1:]:
        if len(points := profiles.points_of(part)) < MIN_ROWS[part] or not np.ptp(points, 0).any():
            raise InputError(
                f"latent_map needs {MIN_ROWS[part]} {part} patients who have every feature and are "
                f"not all alike. Add patients, or raise `split.{part}`.",
                public=True,
            )
    return profiles


def fit_scaling(training: Cohort, settings: ProfileSettings) -> Scaling:
    """Fit the fences and ranges to training patients, dropping features that do not vary."""
    rules = feature_rules(training, settings)
    logged = np.isin(list(rules), _among(settings.log, rules, "log"))
    values = pd.DataFrame(log_where(worst_status(training, rules), logged), columns=list(rules))
    reach = _reach(settings, rules)
    q1, q3 = values.quantile([0.25, 0.75]).to_numpy()
    # On a sign, or where the quartiles coincide, a fence would exclude all who differ at all.
    margin = np.where((q3 > q1) & (values.nunique() > 2), q3 - q1, np.inf) * reach
    fences = np.nan_to_num([q1 - margin, q3 + margin], nan=0)
    known = values.loc[:, values.nunique() > 1]
    inside = ~((values < fences[0]) | (values > fences[1])).any(axis=1)
    kept = values[inside & known.notna().all(axis=1)]
    if len(kept) < MIN_ROWS["train"]:
        raise InputError(
            f"latent_map needs {MIN_ROWS['train']} training patients who have every feature "
            "and lie inside the fence. Add patients, or drop the features most often missing.",
            public=True,
        )
    low, span = kept.min().to_numpy(), (kept.max() - kept.min()).to_numpy()
    if (varies := span > 0).sum() < 2:
        raise InputError(
            "latent_map needs two features that vary among training patients.", public=True
        )
    rules = {name: rules[name] for name in values.columns[varies]}
    return Scaling(rules, logged[varies], fences[:, varies], low[varies], span[varies])


def feature_rules(training: Cohort, settings: ProfileSettings) -> dict[str, Rule]:
    """Return each feature's rule for reducing a patient's measurements to one value."""
    rules: dict[str, Rule] = {}
    if settings.features is None:
        rules = {name: default_rule(training, name) for name in _by_default(training, settings)}
    for pattern, rule in (settings.features or {}).items():
        for name in matching([pattern], training.columns()) or [training.spelling(pattern)]:
            if name not in rules or key(name) == key(pattern):
                rules[name] = rule
    for name in matching(settings.exclude, rules):
        del rules[name]
    if not 2 <= len(rules) <= MAX_FEATURES:
        raise InputError(
            f"latent_map takes from two features to {MAX_FEATURES:,}, and has {len(rules):,}. "
            "Name columns of numbers under `features`.",
            public=f"latent_map takes from two features to {MAX_FEATURES:,}.",
        )
    return rules


def default_rule(cohort: Cohort, name: str) -> Rule:
    """Return `max` for a yes/no sign, which counts if ever present, and `mean` for the rest."""
    return "max" if is_flag(as_numbers(cohort.column(name))) else "mean"


def _by_default(training: Cohort, settings: ProfileSettings) -> list[str]:
    """Return the fullest numeric columns, as many as leave MIN_COMPLETE of patients complete."""
    excluded = [*settings.exclude, *settings.variables]
    known = {}
    for name in feature_columns(training, None, excluded, settings.outcomes()):
        if holds_numbers(training.column(name)):
            numbers = training.numbers(name)
            if np.fmax.reduce(numbers) > np.fmin.reduce(numbers):
                known[name] = ~np.isnan(numbers)
    complete, kept = np.ones(len(training), bool), set[str]()
    for name in sorted(known, key=lambda name: -known[name].sum()):
        if len(kept) < 2 or np.mean(complete & known[name]) >= MIN_COMPLETE:
            complete &= known[name]
            kept.add(name)
    return [name for name in known if name in kept]


def _reach(settings: ProfileSettings, rules: dict[str, Rule]) -> np.ndarray:
    fence = settings.fence or {}
    reach = dict.fromkeys(rules, np.inf if isinstance(fence, dict) else fence)
    for pattern, ranges in fence.items() if isinstance(fence, dict) else ():
        reach |= dict.fromkeys(_among([pattern], rules, "fence"), ranges)
    return np.array(list(reach.values()))


def _among(patterns: list[str], rules: dict[str, Rule], setting: str) -> list[str]:
    for pattern in patterns:
        if not matching([pattern], rules):
            raise InputError(
                f"`{setting}` names '{pattern}', which is not a feature.",
                public=f"`{setting}` names a column that is not a feature.",
            )
    return matching(patterns, rules)

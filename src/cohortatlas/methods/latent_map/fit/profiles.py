"""Choosing the features, and reducing each patient to one scaled row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.study import PARTS, Part, Study
from cohortatlas.cohort.values import as_numbers, holds_numbers, is_flag
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.features import Scaling, log_where, worst_status
from cohortatlas.methods.latent_map.forecast import is_timed
from cohortatlas.methods.latent_map.imputation import Imputer
from cohortatlas.methods.latent_map.settings import ProfileSettings

MIN_ROWS = {"train": 20, "validation": 5, "test": 5}
MAX_FEATURES = 1_000
MIN_KNOWN = 0.5
"""The share of training patients who must have a default feature."""
MIN_COMPLETE = 0.8
"""Without imputation, the share who must have all the default features."""
MIN_SKEWNESS = 1
OVERSHOOT = 0.5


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
    """Reduce each patient who is not excluded to a scaled row."""
    space = fit_scaling(study.part("train"), settings)
    values = space.values(study.cohort)
    rows = np.flatnonzero(space.exclusions(values).isna())
    profiles = Profiles(space, rows, study.split[rows], space.points(values[rows]))
    for part in PARTS[1:]:
        if len(points := profiles.points_of(part)) < MIN_ROWS[part] or not np.ptp(points, 0).any():
            raise InputError(
                f"latent_map needs {MIN_ROWS[part]} {part} patients who are not excluded and are "
                f"not all alike. Add patients, or raise `split.{part}`.",
                public=True,
            )
    return profiles


def fit_scaling(training: Cohort, settings: ProfileSettings) -> Scaling:
    """Fit logarithms, ranges and imputation to training patients, dropping features that do not vary."""
    training = known_by(training, settings.as_of)
    rules = feature_rules(training, settings)
    if settings.as_of is not None:
        _require_times(training, list(rules), settings.as_of)
    raw = worst_status(training, rules)
    if settings.log is None:
        units = np.array([log_unit(column) for column in raw.T])
        logged, units = ~np.isnan(units), np.nan_to_num(units, nan=1)
    else:
        logged, units = (
            np.isin(list(rules), _among(settings.log, rules, "log")),
            np.ones(len(rules)),
        )
    values = pd.DataFrame(log_where(raw, logged, units), columns=list(rules))
    fences = np.nan_to_num(_beyond_quartiles(values, _reach(settings, rules)), nan=0)
    known = values.loc[:, values.nunique() > 1].notna()
    is_kept = known.any(axis=1) if settings.impute else known.all(axis=1)
    is_kept &= ~((values < fences[0]) | (values > fences[1])).any(axis=1)
    if is_kept.sum() < MIN_ROWS["train"]:
        raise InputError(
            f"latent_map needs {MIN_ROWS['train']} training patients who have values of the "
            "features and are not excluded. Add patients, or loosen `fence`, `impute` or `as_of`.",
            public=True,
        )
    low, high = _range(values[is_kept], settings.limit)
    if (varies := high > low).sum() < 2:
        raise InputError(
            "latent_map needs two features that vary among training patients.", public=True
        )
    space = Scaling(
        {name: rules[name] for name in values.columns[varies]},
        logged[varies],
        fences[:, varies],
        low[varies],
        (high - low)[varies],
        log_units=units[varies],
        overshoot=settings.limit and OVERSHOOT,
        as_of=settings.as_of,
        ends=_range(values[is_kept], None)[:, varies],
    )
    if not settings.impute:
        return space
    return replace(space, imputer=Imputer.fit(space.points(raw[is_kept][:, varies])))


def log_unit(values: np.ndarray) -> float:
    """Return the power of ten, u, for which log(1 + value / u) is least skewed.

    It is NaN unless the values are skewed to the right. A fixed u would do nothing for troponin in
    ng/mL, and much in ng/L.
    """
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    # A few wild values are no skew; `limit` deals with them.
    values = values.clip(*np.quantile(values, [0.01, 0.99]))
    if len(np.unique(values)) <= 2 or values.min() < 0 or _skewness(values) < MIN_SKEWNESS:
        return np.nan
    low, middle = np.log10(np.quantile(values[values > 0], [0.01, 0.5]))
    units = 10 ** np.arange(np.floor(low) - 1, np.ceil(middle) + 1)
    return min(units, key=lambda unit: abs(_skewness(np.log1p(values / unit))))


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def _beyond_quartiles(values: pd.DataFrame, reach: np.ndarray | float) -> np.ndarray:
    """Return (2, n_features): the values so many interquartile ranges below and above them."""
    q1, q3 = values.quantile([0.25, 0.75]).to_numpy()
    # On a sign, or where the quartiles coincide, all who differ at all would lie beyond.
    margin = np.where((q3 > q1) & (values.nunique() > 2), q3 - q1, np.inf) * reach
    return np.array([q1 - margin, q3 + margin])


def _range(values: pd.DataFrame, limit: float | None) -> np.ndarray:
    """Return (2, n_features): the training range, but no further out than the limit."""
    ends = values.agg(["min", "max"]).to_numpy()
    if limit is None:
        return ends
    bounds = _beyond_quartiles(values, limit)
    # Where most patients share one value, the others' values set the limit.
    others = values.where(values != values.median())
    wide = _beyond_quartiles(others, limit)
    wide = np.array([np.fmin(wide[0], values.median()), np.fmax(wide[1], values.median())])
    return ends.clip(*np.where(np.isfinite(bounds), bounds, wide))


def _require_times(training: Cohort, features: list[str], as_of: float) -> None:
    """Refuse features that may have been recorded after `as_of`, other than patients' columns."""
    spec = training.spec
    if not any(table.time for table in spec.measurements):
        raise InputError("`as_of` needs a table of measurements with a `time`.", public=True)
    if training.measurements.empty:
        raise InputError(
            "Nothing was measured by `as_of`. Give it in the units of the measurements' `time`, "
            "which are days for dates.",
            public=True,
        )
    for name in with_sources(features, spec):
        flag = find(name, spec.flags)
        is_later_code = flag and spec.flags[flag].codes and (spec.index_date is None or as_of < 0)
        if is_later_code or (training.is_measured(name) and not is_timed(training, name)):
            advice = "may have been recorded after `as_of`, since it has no `time`. Leave it out."
            raise InputError(f"'{name}' {advice}", public=f"A feature {advice}")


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
    """Return the numeric columns that are filled well enough."""
    excluded = [*settings.exclude, *settings.variables]
    names = feature_columns(training, None, excluded, settings.outcomes())
    if settings.as_of is not None:
        # A patients table often holds what is known only later, such as the length of stay.
        age = training.age_column or ""
        names = [name for name in names if is_timed(training, name) or key(name) == key(age)]
    known = {}
    for name in names:
        if holds_numbers(training.column(name)):
            numbers = training.numbers(name)
            if np.fmax.reduce(numbers) > np.fmin.reduce(numbers):
                known[name] = ~np.isnan(numbers)
    complete, kept = np.ones(len(training), bool), set[str]()
    for name in sorted(known, key=lambda name: -known[name].sum()):
        is_filled = np.mean(complete & known[name]) >= MIN_COMPLETE
        if len(kept) < 2 or (known[name].mean() >= MIN_KNOWN if settings.impute else is_filled):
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

"""From a patient's measurements to the scaled row that a network takes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.names import matching
from cohortatlas.errors import InputError
from cohortatlas.methods.answers import is_far_outside
from cohortatlas.methods.latent_map.features import feature_rules
from cohortatlas.methods.latent_map.settings import ProfileSettings

MIN_ROWS = {"train": 20, "validation": 5, "test": 5}


@dataclass(frozen=True)
class Space:
    """Arrays have an entry for each feature; all but `logged` are in units after the logarithm."""

    rules: dict[str, Rule]
    logged: np.ndarray
    fences: np.ndarray
    """(2, n_features): the lowest and the highest value allowed."""
    low: np.ndarray
    span: np.ndarray

    @classmethod
    def fit(cls, training: Cohort, settings: ProfileSettings) -> Self:
        """Features that do not vary among the training patients are dropped."""
        rules = feature_rules(training, settings)
        logged = np.isin(list(rules), _among(settings.log, rules, "log"))
        values = pd.DataFrame(_log(worst_status(training, rules), logged), columns=list(rules))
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
                f"and lie inside the fence. Add patients, or drop the features with most gaps."
            )
        low, span = kept.min().to_numpy(), (kept.max() - kept.min()).to_numpy()
        if (varies := span > 0).sum() < 2:
            raise InputError("latent_map needs two features that vary among training patients.")
        rules = {name: rules[name] for name in values.columns[varies]}
        return cls(rules, logged[varies], fences[:, varies], low[varies], span[varies])

    @property
    def features(self) -> list[str]:
        return list(self.rules)

    def points(self, values: np.ndarray) -> np.ndarray:
        """(n, n_features) in the files' units, to the training range as 0 to 1."""
        return (_log(values, self.logged) - self.low) / self.span

    def exclusions(self, values: np.ndarray) -> pd.Series:
        """The first reason to leave out each patient; missing if there is none."""
        logs = _log(values, self.logged)
        applies = np.hstack([np.isnan(logs), (logs < self.fences[0]) | (logs > self.fences[1])])
        texts = [f"{fault} {name}" for fault in ("no value of", "outlying") for name in self.rules]
        first = np.where(applies.any(axis=1), applies.argmax(axis=1), -1)
        return pd.Series(pd.array([*texts, None], "str")[first])

    def is_far_outside(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(is_far_outside(self.points(values), 0, 1).any(axis=1))


def worst_status(cohort: Cohort, rules: dict[str, Rule]) -> np.ndarray:
    """(n_patients, n_features), each feature reduced by its own rule."""
    return np.column_stack([cohort.numbers(name, rule) for name, rule in rules.items()])


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def _reach(settings: ProfileSettings, rules: dict[str, Rule]) -> np.ndarray:
    fence = settings.fence or {}
    reach = dict.fromkeys(rules, np.inf if isinstance(fence, dict) else fence)
    for pattern, ranges in fence.items() if isinstance(fence, dict) else ():
        reach |= dict.fromkeys(_among([pattern], rules, "fence"), ranges)
    return np.array(list(reach.values()))


def _among(patterns: list[str], rules: dict[str, Rule], setting: str) -> list[str]:
    for pattern in patterns:
        if not matching([pattern], rules):
            raise InputError(f"`{setting}` names '{pattern}', which is not a feature.")
    return matching(patterns, rules)


def _log(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    return np.where(logged, signed_log(values), values)

"""Which columns are features, and by which rule each is reduced."""

import numpy as np

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.values import as_numbers, holds_numbers, is_flag
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.settings import ProfileSettings

MAX_FEATURES = 1_000
MIN_COMPLETE = 0.8


def feature_rules(training: Cohort, settings: ProfileSettings) -> dict[str, Rule]:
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
            "Name columns of numbers under `features`."
        )
    return rules


def default_rule(cohort: Cohort, name: str) -> Rule:
    """Whether a sign was ever present, and the mean of anything else."""
    return "max" if is_flag(as_numbers(cohort.column(name))) else "mean"


def _by_default(training: Cohort, settings: ProfileSettings) -> list[str]:
    """The fullest columns of numbers, as many as leave MIN_COMPLETE of patients without a gap."""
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

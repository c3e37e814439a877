"""Phenotypes and categories as 1, 0 or NaN. What is unknown stays unknown."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.forecast import Forecast, tells_when
from cohortatlas.methods.latent_map.settings import NONE_OF_THE_OTHERS, PhenotypeSettings
from cohortatlas.settings.expressions import names_in

MAX_HIDDEN_SHARE = 0.05
"""Of a forecast's cases, the most that may be expected to have begun before it."""


def patient_status(cohort: Cohort, settings: PhenotypeSettings) -> pd.DataFrame:
    """Return a column for each phenotype and category, which is 1 if it ever held."""
    return _status(cohort, settings, per_measurement=False)


def open_status(
    cohort: Cohort, settings: PhenotypeSettings, forecast: Forecast | None
) -> pd.DataFrame:
    """Return the `patient_status`, but unknown where it was decided before the forecast."""
    status = patient_status(cohort, settings)
    return status.mask(forecast.decided(cohort)) if forecast and settings.labels() else status


def focus_status(
    study: Study, profiles: Profiles, settings: PhenotypeSettings, rows: np.ndarray
) -> np.ndarray:
    """Return some patients' `open_status` for the phenotype in focus; unknown if there is none."""
    if not (focus := settings.focus_label()):
        return np.full(len(rows), np.nan)
    forecast = fit_forecast(study, settings, profiles.space.as_of)
    return open_status(study.cohort.take(rows), settings, forecast)[focus].to_numpy()


def fit_forecast(study: Study, settings: PhenotypeSettings, as_of: float | None) -> Forecast | None:
    """Learn from training patients which columns tell when a phenotype began."""
    if as_of is None:
        return None
    training, conditions = study.part("train"), conditions_of(settings)
    named = [name for condition in conditions.values() for name in names_in(condition)]
    sources = matching(with_sources(named, training.spec), training.columns())
    derived = {name: f"{name}_days" for name in matching(sources, training.spec.outcomes)}
    timed = [name for name in sources if tells_when(training, name)]
    flags = {
        n: flag.where for n, flag in training.spec.flags.items() if flag.where and n in sources
    }
    onsets = derived | settings.onset
    forecast = Forecast(as_of, conditions, flags, [*sources, *onsets.values()], timed, onsets)
    _refuse_hidden_onsets(forecast, training)
    return forecast


def _refuse_hidden_onsets(forecast: Forecast, training: Cohort) -> None:
    """Refuse so many blank onsets that the forecast would learn from outcomes that had begun."""
    for name, undated in forecast.undated_cases(training).items():
        onset = forecast.onsets[name]
        times = training.earliest(onset)[(training.flag(name) == 1) & ~undated]
        is_early = times <= forecast.as_of
        hidden = undated.sum() * (is_early.mean() if len(times) else 1)
        if hidden > max(1, MAX_HIDDEN_SHARE * (undated.sum() + np.sum(~is_early))):
            raise InputError(
                f"Column '{onset}' is blank for many patients with '{name}'. Some will have had it "
                f"by time {forecast.as_of:g}, which would flatter the forecast. Fill in their times, "
                "or take an earlier `as_of`.",
                public="Too many of its cases have a blank `onset`.",
            )


def status_by_time(
    cohort: Cohort, settings: PhenotypeSettings, times: pd.MultiIndex
) -> pd.DataFrame:
    """Return a column for each phenotype and category, by the measurement rows' `times`."""
    for name, flag in cohort.spec.flags.items():
        if flag.where:
            on_the_day = evaluate(flag.where, cohort, per_measurement=True)
            measurements = cohort.measurements.assign(**{name: on_the_day})
            cohort = replace(
                cohort, table=cohort.table.drop(columns=name), measurements=measurements
            )
    status = _status(cohort, settings, per_measurement=True)
    return status.set_axis(times).groupby(level=["row", "time"]).max()


def derived_from(cohort: Cohort, settings: PhenotypeSettings, columns: list[str]) -> list[str]:
    """Return the phenotypes and categories that share a source with any of the columns."""
    sources = with_sources(columns, cohort.spec)
    return [
        name
        for name, condition in conditions_of(settings).items()
        if matching(with_sources(names_in(condition), cohort.spec), sources)
    ]


def conditions_of(settings: PhenotypeSettings) -> dict[str, str]:
    """Return the condition of each phenotype and category, with `none of the others` written out."""
    defined = _conditions(settings)
    others = " or ".join(f"({defined[name]})" for name in settings.categories if name in defined)
    return {name: defined.get(name, f"not ({others})") for name in settings.labels()}


def _conditions(settings: PhenotypeSettings) -> dict[str, str]:
    conditions = {name: f"`{name}`" for name in settings.phenotypes} | settings.categories
    return {name: text for name, text in conditions.items() if text != NONE_OF_THE_OTHERS}


def _status(cohort: Cohort, settings: PhenotypeSettings, *, per_measurement: bool) -> pd.DataFrame:
    status = {
        name: evaluate(condition, cohort, per_measurement=per_measurement)
        for name, condition in _conditions(settings).items()
    }
    others = np.array([status[name] for name in settings.categories if name in status])
    for name in settings.categories.keys() - status.keys():
        status[name] = np.where((others == 1).any(axis=0), 0, 1 - others.max(axis=0))
    n_rows = len(cohort.measurements if per_measurement else cohort)
    return pd.DataFrame({name: status[name] for name in settings.labels()}, range(n_rows))

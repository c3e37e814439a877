"""Phenotypes and categories as 1, 0 or NaN. What is unknown stays unknown."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.methods.latent_map.features import measurement_times
from cohortatlas.methods.latent_map.settings import NONE_OF_THE_OTHERS, PhenotypeSettings
from cohortatlas.settings.expressions import names_in


def patient_status(cohort: Cohort, settings: PhenotypeSettings) -> pd.DataFrame:
    """Return a column for each phenotype and category, which is 1 if it ever held."""
    return _status(cohort, settings, per_measurement=False)


def daily_status(cohort: Cohort, settings: PhenotypeSettings) -> pd.DataFrame:
    """Return a column for each phenotype and category, by patient `row` and `time`."""
    for name, flag in cohort.spec.flags.items():
        if flag.where:
            on_the_day = evaluate(flag.where, cohort, per_measurement=True)
            measurements = cohort.measurements.assign(**{name: on_the_day})
            cohort = replace(
                cohort, table=cohort.table.drop(columns=name), measurements=measurements
            )
    status = _status(cohort, settings, per_measurement=True)
    return status.set_axis(measurement_times(cohort)).groupby(level=["row", "time"]).max()


def defined_by_features(
    cohort: Cohort, settings: PhenotypeSettings, features: list[str]
) -> list[str]:
    """Return the phenotypes and categories that derive from a feature, and so get no AUC."""
    sources = {name: names_in(condition) for name, condition in _conditions(settings).items()}
    of_others = [column for name in settings.categories for column in sources.get(name, [])]
    return [
        name
        for name in settings.labels()
        if matching(
            with_sources(sources.get(name, of_others), cohort.spec),
            with_sources(features, cohort.spec),
        )
    ]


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

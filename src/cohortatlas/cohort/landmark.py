"""A cohort as it was known at a landmark time."""

from dataclasses import replace

import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate


def known_by(cohort: Cohort, time: float | None) -> Cohort:
    """Return the cohort without measurements after the time, and with its flags derived anew."""
    if time is None:
        return cohort
    is_known = cohort.measurements.index.get_level_values("time") <= time
    known = replace(cohort, measurements=cohort.measurements[is_known])
    for name, flag in cohort.spec.flags.items():
        if flag.where and cohort.has(name):
            values = pd.array(evaluate(flag.where, known), "boolean")
            known = replace(known, table=known.table.assign(**{name: values}))
    return known

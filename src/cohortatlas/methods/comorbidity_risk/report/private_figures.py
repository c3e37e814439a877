"""Figures that show individual patients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.plots.dots import draw_dots
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import colour
from cohortatlas.plots.text import shorten
from cohortatlas.stats.seeds import at_most, rng_for

MAX_POINTS = 5_000


def draw(
    findings: Findings, study: Study, model: Model, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Yield the figure of test patients' risks by age."""
    rng = rng_for(study.seed, "risk by age")
    rows = at_most(MAX_POINTS, np.flatnonzero(patients["split"] == "test"), rng)
    shown = patients.iloc[rows][["id", *(f"risk_{name}" for name in model.outcomes)]]
    shown = shown.assign(age=study.cohort.numbers(str(study.cohort.age_column), "first")[rows])
    canvas, axes = panels(len(model.outcomes), columns=2, height=2.8)
    for ax, name in zip(axes, model.outcomes, strict=True):
        draw_dots(ax, shown[["age", f"risk_{name}"]], 4, colour(0), alpha=0.3)
        ax.set(
            title=shorten(name, 34), xlabel="Age (years)", ylabel="Predicted risk", ylim=(0, None)
        )
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    caption = f"The combined risk of up to {MAX_POINTS:,} test patients, by age."
    yield Figure("risk_by_age", caption, canvas, shown)

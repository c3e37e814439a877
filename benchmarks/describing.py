"""Describing a million patients' outcomes by cluster, and Cox's model beside statsmodels' own."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.duration.hazard_regression import PHReg

from benchmarks.harness import Comparison, measure
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.describe.outcome_findings import outcome_findings
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.io.read import read_cohort
from cohortatlas.pipeline.figures import shared_figures
from cohortatlas.plots.figure import save_figures
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.stats.survival import cox_effects

CLUSTERS, HAZARD_RATIO = 6, 2
OUTCOMES = {"death": {"event": "died", "time": "days"}, "admitted": "admitted", "stay": "stay"}


def patients(n: int) -> pd.DataFrame:
    """Draw patients with untied times, whose last cluster has HAZARD_RATIO times the hazard."""
    rng = np.random.default_rng(0)
    cluster, age = rng.integers(1, CLUSTERS + 1, n), rng.normal(60, 12, n).round()
    hazard = np.exp(0.05 * (age - 60)) * np.where(cluster == CLUSTERS, HAZARD_RATIO, 1)
    death, end = rng.exponential(6000 / hazard), rng.uniform(100, 3650, n)
    columns = {
        "cluster": cluster,
        "probability": rng.uniform(0.5, 1, n),
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "died": 1 * (death < end),
        "days": np.minimum(death, end),
        "admitted": 1 * (rng.random(n) < 0.2),
        "stay": rng.lognormal(1, 0.5, n),
    }
    return pd.DataFrame({"id": np.arange(n), **columns})


def describe(n: int) -> tuple[float, str]:
    """Return the CPU seconds from a study and its clusters to the report's figures, and the effect."""
    rows = patients(n)
    with tempfile.TemporaryDirectory() as folder:
        rows.to_parquet(path := Path(folder, "patients.parquet"))
        cohort = read_cohort(CohortSpec(patients={"path": path, "id": "id"}))
        study = select_study(cohort, Selection(), Grouping(), 1)
        started = time.process_time()
        settings = Describing(outcomes=OUTCOMES, adjust=["age", "sex"])
        found = outcome_findings(study, rows[["cluster", "probability"]], settings)
        found = disclose(found, Policy())
        save_figures(shared_figures(found), folder, dpi=300, simulated=True)
    effect = "hazard ratio {estimate:.2f} ({low:.2f} to {high:.2f})"
    return time.process_time() - started, effect.format(**found.summary["main_effect"])


def cox(n: int, visits: int) -> Comparison:
    """Time one adjusted Cox model, with errors clustered by person if there are several visits."""
    rows, people = patients(n), np.arange(n) // visits
    design = np.column_stack([*(rows["cluster"] == c for c in range(2, CLUSTERS + 1)), rows["age"]])
    days, died = rows["days"].to_numpy(), rows["died"].to_numpy() == 1
    started = time.process_time()
    ours = cox_effects(days, died, design, people)
    middle = time.process_time()
    theirs = PHReg(days, design, died, ties="efron").fit(groups=people if visits > 1 else None)
    task = f"one Cox model, {n:,} rows{', clustered errors' * (visits > 1)}"
    quality = f"coefficients within {np.abs(ours.coefficients - theirs.params).max():.0e}"
    return Comparison(task, middle - started, time.process_time() - middle, quality=quality)


def run() -> Iterator[Comparison]:
    timing = measure(describe, 1_000_000)
    seconds, effect = timing.result
    task = f"three outcomes of a million patients in {CLUSTERS} clusters, crude and adjusted"
    quality = f"{effect}, planted {HAZARD_RATIO}"
    yield Comparison(task, seconds, ours_gb=timing.peak_gb, quality=quality)
    yield cox(50_000, visits=1)
    yield cox(10_000, visits=2)

"""Whether comorbidity_risk's risks are right: on simulated cohorts, and on NHANES beside rivals.

NHANES is read from the folder in COHORTATLAS_DATA, and is left out without it.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import yaml
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from benchmarks.harness import Comparison
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.config.parse import parse_config
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.report.evaluation import confirm, evaluate
from cohortatlas.methods.comorbidity_risk.report.names import BOOSTING, EVERYONE, OURS
from cohortatlas.methods.comorbidity_risk.settings import Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping

HORIZON, COHORTS, CHECKED = 5.0, 30, 300
DISEASES = ["a", "b", "c", "d", "e"]
EDGES = np.linspace(0, 8, 81)
"""Hazards are constant within steps of a tenth of a year, so the truth is a finite sum."""


@dataclass(frozen=True)
class Scenario:
    people: int
    shape: float = 1.0
    """Of the event's Weibull hazard."""
    is_bent: bool = False
    """Whether a measure's effect is U-shaped, and two diseases interact."""
    fading: float = 0.0
    """The log hazard ratio that disease `a` has in the first two years only."""
    leaving: float = 0.08
    """The yearly rate of censoring, which disease `b` triples and youth raises."""


SCENARIOS = {
    "constant hazards": Scenario(20_000),
    "constant hazards, small": Scenario(4_000),
    "rising hazard, a U shape and an interaction": Scenario(20_000, shape=1.5, is_bent=True),
    "falling hazard, heavy censoring": Scenario(20_000, shape=0.7, leaving=0.25),
    "an effect that fades": Scenario(20_000, fading=0.7),
}


def run() -> Iterator[Comparison]:
    for name, scenario in SCENARIOS.items():
        yield _against_the_truth(name, scenario)
    if folder := os.environ.get("COHORTATLAS_DATA"):
        yield _nhanes(folder)


def simulate(scenario: Scenario, seed: int) -> pd.DataFrame:
    """Return patients with their follow-up, and their true cumulative incidence at the horizon."""
    rng, n = np.random.default_rng(seed), scenario.people
    age, male = rng.uniform(45, 90, n), rng.random(n) < 0.5
    old, x, z = (age - 65) / 10, rng.normal(size=n), rng.normal(size=n)
    a, b, c, d, e = rng.random((5, n)) < np.outer([0.25, 0.2, 0.15, 0.3, 0.1], np.exp(0.2 * old))
    event = 0.3 * old + 0.2 * male + 0.7 * a + 0.4 * b + 0.2 * c + 0.3 * x
    event += scenario.is_bent * (0.5 * a * b + 0.15 * z**2)
    death = 0.04 * np.exp(0.7 * old + 0.3 * male + 0.3 * a + 0.8 * c + 0.5 * e + 0.2 * z)

    steps = np.diff(0.1 * (EDGES / HORIZON) ** scenario.shape)
    hazard = np.exp(event[:, None] + scenario.fading * np.outer(a, EDGES[:-1] < 2)) * steps
    both = hazard + 0.1 * death[:, None]
    total = both.cumsum(axis=1)
    draw = rng.exponential(size=n)
    step = np.minimum((total < draw[:, None]).sum(axis=1), 79)
    at = np.arange(n), step
    ended = EDGES[step + 1] - 0.1 * (total[at] - draw) / both[at]
    is_event = rng.random(n) < hazard[at] / both[at]
    left = np.minimum(rng.exponential(1 / (scenario.leaving * 3.0**b * np.exp(-0.2 * old))), 8)
    table = pd.DataFrame(dict(zip(DISEASES, np.array([a, b, c, d, e], int), strict=True)))
    return table.assign(
        age=age,
        sex=np.where(male, "M", "F"),
        x=x,
        z=z,
        years=np.minimum(ended, left),
        event=((ended <= left) & is_event).astype(int),
        died=((ended <= left) & ~is_event).astype(int),
        truth=_incidence(hazard, both - hazard),
    )


def correct_model_risks(
    scenario: Scenario, training: pd.DataFrame, new: pd.DataFrame, *, every_input: bool
) -> np.ndarray:
    """Return risks from the simulator's own model, with its coefficients by maximum likelihood.

    It is told which terms matter, how each acts, and both baselines' shapes, so it shows the least
    error that these training rows allow. With `every_input`, it is not told which diseases and
    measures have no effect.
    """

    def designs(rows: pd.DataFrame, *, is_early: bool) -> list[np.ndarray]:
        shared = [
            np.ones(len(rows)),
            (rows["age"] - 65) / 10,
            rows["sex"] == "M",
            rows["a"],
            rows["c"],
        ]
        event = [rows["b"], rows["x"], *[rows["a"] * rows["b"], rows["z"] ** 2] * scenario.is_bent]
        event += [rows["a"] * is_early] * bool(scenario.fading)
        event += [rows[name] for name in "dez" * every_input]
        death = [rows[name] for name in "ez" + "bdx" * every_input]
        return [np.array([*shared, *own], float).T for own in (event, death)]

    # With its shape known, a hazard is a Poisson regression on two periods of each patient.
    periods = np.minimum(training["years"], 2), training["years"]
    early, late = (designs(training, is_early=is_early) for is_early in (True, False))
    hazards = []
    for cause, (column, shape) in enumerate([("event", scenario.shape), ("died", 1)]):
        baseline = (EDGES / HORIZON) ** shape
        exposure = np.diff([np.interp(end, EDGES, baseline) for end in periods], axis=0, prepend=0)
        had_it = np.r_[
            training.eval(f"{column} * (years <= 2)"), training.eval(f"{column} * (years > 2)")
        ]
        design, at_risk = np.r_[early[cause], late[cause]], exposure.ravel() > 0
        model = sm.GLM(
            had_it[at_risk],
            design[at_risk],
            sm.families.Poisson(),
            exposure=exposure.ravel()[at_risk],
        )
        fitted = model.fit().params
        ratios = (
            np.exp(designs(new, is_early=own)[cause] @ fitted)[:, None] for own in (True, False)
        )
        hazards.append(np.where(EDGES[:-1] < 2, *ratios) * np.diff(baseline))
    return _incidence(*hazards)


def _incidence(event: np.ndarray, death: np.ndarray) -> np.ndarray:
    """Return the risk at the horizon, from each cause's (n_people, n_steps) cumulative hazards."""
    both = event + death
    gains = np.exp(both - both.cumsum(axis=1)) * -np.expm1(-both) * event / both
    return gains[:, EDGES[1:] <= HORIZON + 1e-9].sum(axis=1)


def _against_the_truth(name: str, scenario: Scenario) -> Comparison:
    settings = Settings(
        method="comorbidity_risk",
        cohort="simulated",
        diseases=DISEASES,
        outcomes={"event": {"event": "event", "time": "years", "horizon": HORIZON}},
        measures={"x": [1], "z": [-1, 1]},
        folds=2,
        compared_groups=0,
    )
    start, scores, groups = time.process_time(), [], []
    for seed in range(COHORTS):
        table = simulate(scenario, seed)
        with tempfile.TemporaryDirectory() as folder:
            table.to_parquet(path := Path(folder, "people.parquet"))
            patients = {"path": path, "age": "age", "sex": "sex"}
            cohort = read_cohort(CohortSpec(patients=patients, death="died"))
        made = run_steps(select_study(cohort, settings, Grouping(), seed), settings, until="model")
        sample, model = made["sample"], made["model"].outcomes["event"]
        truth = table["truth"].to_numpy()[sample.study_rows]
        rows = np.flatnonzero(sample.in_parts("test"))[:CHECKED]
        risk, low, high = model.intervals(sample.people.take(rows))[0].T
        true = truth[rows]
        covered = (low <= true) & (true <= high)
        analysed = table.iloc[sample.study_rows]
        data = scenario, analysed[sample.in_parts("train")], analysed.iloc[rows]
        best = [correct_model_risks(*data, every_input=every) for every in (False, True)]
        errors = [np.mean(abs(own - true)) for own in (risk, *best)]
        scores.append([np.mean(risk - true), *errors, covered.mean()])
        forest, people = model.forest, sample.people
        true = [
            truth[(people.diseases & diseases == diseases) & (people.stratum == stratum)].mean()
            for stratum, diseases in zip(forest.stratum, forest.diseases, strict=True)
        ]
        sources = forest.nodes, confirm(sample, "event", forest).nodes, forest.quoted
        groups.append([np.array(nodes.risks(forest.roots)) - true for nodes in sources])
    bias, error, least, untold, coverage = np.mean(scores, axis=0)
    quality = (
        f"patients: bias {bias:+.4f}, mean absolute error {error:.4f} vs {least:.4f} for the correct "
        f"model and {untold:.4f} for it with every input, coverage {coverage:.1%}"
    )
    names = "training", "held-out", "validation"
    for name_of_rows, errors in zip(names, np.concatenate(groups, axis=2), strict=True):
        error, low, high = errors[:, ~np.isnan(errors[0])]
        quality += (
            f"; {len(error)} kept groups in {name_of_rows} patients: bias {error.mean():+.4f}, "
            f"coverage {np.mean((low <= 0) & (high >= 0)):.1%}"
        )
    task = f"{COHORTS} cohorts of {scenario.people:,}: {name}"
    return Comparison(task, time.process_time() - start, quality=quality)


def _nhanes(folder: str) -> Comparison:
    example = Path(__file__).parents[1] / "config/examples/nhanes_mortality.yaml"
    config = parse_config(yaml.safe_load(example.read_text()) | {"data_folder": folder})
    settings, cohort = config.analyses["mortality"], read_cohort(config.cohorts["nhanes"])
    start, scores = time.process_time(), []
    for seed in range(1, 6):
        study = select_study(cohort, settings, Grouping(), seed)
        made = run_steps(study, settings, until="model")
        rows = evaluate(seed, made["sample"], made["model"], settings.pooled_rows).performance
        rows = rows[rows["by"] == EVERYONE].set_index("model")
        ours = rows.loc[OURS, ["auc", "slope"]]
        scores.append([*ours, rows.at[BOOSTING, "auc"], _spline_auc(made["sample"])])
    auc, slope, boosting, splines = np.mean(scores, axis=0)
    quality = (
        f"test AUC {auc:.4f} vs gradient boosting {boosting:.4f} and logistic regression with "
        f"splines {splines:.4f}; slope {slope:.2f}"
    )
    return Comparison("NHANES, five splits", time.process_time() - start, quality=quality)


def _spline_auc(sample: Sample) -> float:
    """Score scikit-learn's ridge logistic regression with quadratic splines."""
    people, follow_up = sample.people, sample.outcomes["death"]
    diseases = people.diseases[:, None] >> np.arange(len(sample.coding.diseases)) & 1
    inputs = np.column_stack([people.age, people.values[:, 1:], people.values[:, 0] == 1])
    numbers = list(range(inputs.shape[1] - 1))
    inputs = np.column_stack([inputs, people.sex, diseases])
    splines = SplineTransformer(degree=2, knots="quantile", handle_missing="zeros")
    columns = make_column_transformer(
        (splines, numbers), (MissingIndicator(), numbers), remainder="passthrough"
    )
    ridge = LogisticRegressionCV(
        Cs=[0.03, 0.1, 0.3, 1, 3],
        l1_ratios=[0],
        scoring="neg_log_loss",
        solver="newton-cholesky",
        use_legacy_attributes=False,
    )
    train, test = (sample.rows("death", part) for part in ("train", "test"))
    model = make_pipeline(columns, ridge).fit(inputs[train], follow_up.event[train])
    scores = model.decision_function(inputs[test])
    return roc_auc_score(follow_up.event[test], scores, sample_weight=follow_up.weight[test])

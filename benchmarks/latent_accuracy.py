"""latent_map beside PCA, UMAP, t-SNE and logistic regression, on test patients of five splits.

Real cohorts are read from the folder in COHORTATLAS_DATA. The autoencoders are a small grid; all
other settings are the defaults. Scores are SciPy's and scikit-learn's.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.spatial.distance import pdist
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Comparison
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import PARTS, select_study
from cohortatlas.config.parse import parse_config
from cohortatlas.io.frames import scratch_folder
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.latent_map.fit.choice import PAPERS
from cohortatlas.methods.latent_map.fit.held_out import scored_points, scored_rows
from cohortatlas.methods.latent_map.fit.phenotypes import focus_status
from cohortatlas.methods.latent_map.settings import Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

SEEDS = range(1, 6)
GRID = {
    "layers": [[], [3], [5]],
    "learning_rate": [5e-3, 1e-3],
    "epochs": [10, 30],
    "batch_size": 32,
}
FEVER = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
COURSE = {"features": {"Age": "first", "PLT": "min", "vir": "max"}, "phenotypes": "Leakage"}
MEASURES = ["age", "sbp", "dbp", "glucose", "hba1c", "creatinine", "ldl", "hdl"]
LOG_ODDS = {
    "linear": lambda z: z[0] - 0.7 * z[1] + 0.5 * z[4] - 2,
    "U-shaped": lambda z: 0.8 * z[0] ** 2 + 0.4 * z[3] - 3,
    "interaction": lambda z: 1.5 * z[1] * z[4] + 0.3 * z[2] - 2,
}
MAX_PAIRED = 1_500


def run():
    yield from real_cohorts()
    yield from simulated_cohorts()


def real_cohorts():
    if not (folder := os.environ.get("COHORTATLAS_DATA")):
        return
    fever = {name.capitalize(): rule for name, rule in FEVER.items()}
    yield compared(
        "dengue_tuan2015", example("dengue_tuan2015", folder), features=fever, phenotypes="dengue"
    )
    yield compared(
        "nhanes_mortality",
        example("nhanes_mortality", folder),
        features=MEASURES,
        phenotypes="died",
    )
    course = example("dengue_vuong2024", folder)
    yield compared("dengue_vuong2024", course, **COURSE)
    forecast = {"as_of": 3, "onset": {"Leakage": "doi_leakage"}, "baselines": []}
    yield compared("dengue_vuong2024 as of day 3", course, **COURSE, **forecast)


def simulated_cohorts():
    for shape in LOG_ODDS:
        settings = {"features": ["lab*"], "phenotypes": "ill", "baselines": []}
        yield compared(f"simulated, {shape} risk", planted(shape), **settings)
    with scratch_folder() as folder:
        write_simulated(simulation := SimulationSpec(kind="febrile"), 1, folder)
        febrile = read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder))
    yield compared("simulated fever", febrile, features=FEVER, phenotypes="shock", baselines=[])


def example(name, folder):
    raw = yaml.safe_load(
        Path(__file__).parents[1].joinpath(f"config/examples/{name}.yaml").read_text()
    )
    [spec] = parse_config(raw | {"data_folder": folder}).cohorts.values()
    return read_cohort(spec)


def planted(shape, rows=5_000):
    """Six correlated tests, two of them log-normal, with a twentieth of the values missing."""
    rng = np.random.default_rng(0)
    scores = (rng.normal(size=(6, rows)) + 0.6 * rng.normal(size=rows)) / np.hypot(1, 0.6)
    labs = np.vstack([scores[:4], np.exp(scores[4:])]).T
    table = pd.DataFrame(labs).mask(rng.random(labs.shape) < 0.05).add_prefix("lab")
    table["true_risk"] = expit(LOG_ODDS[shape](scores))
    table["ill"] = rng.binomial(1, table["true_risk"])
    with scratch_folder() as folder:
        table.to_csv(path := folder / "patients.csv", index=False)
        return read_cohort(CohortSpec(patients={"path": path}))


def compared(name, cohort, **given):
    settings = Settings(method="latent_map", cohort="cohort", **GRID | given)
    start = time.process_time()
    splits = pd.DataFrame(
        [scores(select_study(cohort, settings, Grouping(), s), settings) for s in SEEDS]
    )
    ahead = (splits["chosen Spearman"] > splits["PCA Spearman"]).sum()
    quality = ", ".join(f"{score} {mean:.3f}" for score, mean in splits.mean().items())
    quality += f"; Spearman above PCA's in {ahead} of {len(splits)} splits"
    return Comparison(name, (time.process_time() - start) / len(splits), quality=quality)


def scores(study, settings):
    made = run_steps(study, settings, until="model")
    profiles, model = made["profiles"], made["model"]
    rows = [scored_rows(profiles, part, study.seed) for part in PARTS[::2]]
    points = [scored_points(profiles, part, study.seed) for part in PARTS[::2]]
    past, status = (focus_status(study, profiles, settings, part) for part in rows)
    trained, tested = ~np.isnan(past), ~np.isnan(status)

    networks = {"chosen": model.network, "paper's rule": made["choice"].networks[PAPERS]}
    maps = {name: [network.encode(part) for part in points] for name, network in networks.items()}
    maps |= {baseline.name: [baseline.train, baseline.test] for baseline in made["baselines"]}
    found, distances = {}, pdist(points[1][:MAX_PAIRED])
    for name, (train, test) in maps.items():
        near = KNeighborsRegressor(model.neighbours).fit(train[trained], past[trained])
        found[f"{name} Spearman"] = spearmanr(distances, pdist(test[:MAX_PAIRED])).statistic
        found[f"{name} AUC"] = roc_auc_score(status[tested], near.predict(test[tested]))

    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    logistic.fit(points[0][trained], past[trained])
    found["logistic AUC"] = roc_auc_score(
        status[tested], logistic.decision_function(points[1][tested])
    )
    patients = study.cohort.take(rows[1][tested])
    answers, column = model.predict(patients), f"risk_{settings.focus_label()}"
    found["shown risk AUC"] = roc_auc_score(status[tested], answers[column])
    if patients.has("true_risk"):
        truth = pd.Series(patients.numbers("true_risk"))
        covered = truth.between(answers[f"{column}_low"], answers[f"{column}_high"])
        found["coverage of complete patients"] = covered[answers["imputed"].isna()].mean()
        found["of the others"] = covered[answers["imputed"].notna()].mean()
    return found

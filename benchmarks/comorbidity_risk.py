"""comorbidity_risk on a region of the paper's size, beside fitting each group the stock way."""

import tempfile
import time
import timeit
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, measure
from cohortatlas.cohort.spec import CohortSpec, PatientsSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.fit.group_models import fit_age_band
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.settings import Settings, TreeSettings
from cohortatlas.models import save_model, score_patients
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping
from cohortatlas.simulate import population
from cohortatlas.storage import load, save

PEOPLE = 3_800_000
STOCK_GROUPS = 24
OUTCOMES = {
    "death": {"event": "died", "time": "followup_months", "horizon": 60},
    "admission": "admitted",
}
MEASURES = {
    "smoker": [1],
    "sbp": [100, 140],
    "dbp": [80, 90],
    "glucose": [126],
    "hba1c": [7.1],
    "creatinine": [1.51],
    "ldl": [101],
    "hdl": [45],
}


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _whole_analysis(folder, 100_000, 40)
        tenth = _whole_analysis(folder, PEOPLE // 10, 19)
        yield tenth
        yield _whole_analysis(folder, PEOPLE, 19, tenth.ours)
        yield _group_models(folder)
        yield measure(_one_patient, folder).result


def _whole_analysis(
    folder: Path, people: int, n_diseases: int, tenth_seconds: float | None = None
) -> Comparison:
    diseases = measure(_simulate, folder, people, n_diseases).result
    timing = measure(_analyse, folder, diseases)
    growth = f"; {timing.cpu_seconds / tenth_seconds:.1f}x a tenth's time" if tenth_seconds else ""
    task = f"whole analysis, {people:,} people, {n_diseases} diseases, 2 outcomes"
    return Comparison(
        task, timing.cpu_seconds, ours_gb=timing.peak_gb, quality=timing.result + growth
    )


def _simulate(folder: Path, people: int, n_diseases: int) -> list[str]:
    """Diseases beyond the simulator's are shuffled copies of its own."""
    (table,) = population.simulate(people, seed=1).values()
    diseases, rng = list(population.DISEASES), np.random.default_rng(1)
    for number in range(n_diseases - len(diseases)):
        diseases.append(f"other_{number}")
        table[diseases[-1]] = rng.permutation(table[diseases[number]])
    table.to_parquet(folder / "people.parquet")
    return diseases


def _analyse(folder: Path, diseases: list[str]) -> str:
    """From the file to every patient's risk and the disclosed tables, in one process."""
    settings = Settings(
        method="comorbidity_risk",
        cohort="region",
        diseases=diseases,
        outcomes=OUTCOMES,
        measures=MEASURES,
    )
    patients = PatientsSpec(path=folder / "people.parquet", id="id", age="age", sex="sex")
    study = select_study(read_cohort(CohortSpec(patients=patients)), settings, Grouping(), seed=1)
    made = run_steps(study, settings)
    model, summary = made["model"], disclose(made["findings"], Policy()).summary
    score_patients(model, study)
    save(made["sample"], folder / "sample")
    save_model(model, study.cohort, folder / "model")
    death = summary["outcomes"]["death"]
    return (
        f"{summary['n_groups']:,} groups; test AUC for death {death['auc']} vs logistic "
        f"{death['logistic_auc']}, slope {death['slope']:.2f}"
    )


def _group_models(folder: Path) -> Comparison:
    ours, stock = measure(_our_models, folder), measure(_stock_models, folder)
    n_groups, stock_seconds, quality = stock.result
    task = f"models of {n_groups:,} groups, with 100-fold validation"
    peaks = {"ours_gb": ours.peak_gb, "stock_gb": stock.peak_gb}
    return Comparison(task, ours.result, stock_seconds, extrapolated=True, **peaks, quality=quality)


def _our_models(folder: Path) -> float:
    sample, model = load(Sample, folder / "sample"), load(Model, folder / "model")
    start = time.process_time()
    for band in range(len(sample.coding.age_bands)):
        fit_age_band(sample, model.searched, band, TreeSettings(compared_groups=0))
    return time.process_time() - start


def _stock_models(folder: Path) -> tuple[int, float, str]:
    """The time is scaled up from groups spread evenly over the range of sizes."""
    sample, model = load(Sample, folder / "sample"), load(Model, folder / "model")
    groups = pd.concat(
        fitted.groups.assign(
            outcome=name, stratum=fitted.forest.stratum, set=fitted.forest.diseases
        )
        for name, fitted in model.outcomes.items()
    )
    middles = ((np.arange(STOCK_GROUPS) + 0.5) * len(groups) / STOCK_GROUPS).astype(int)
    timed, seconds, accuracy = groups.sort_values("n").iloc[middles], [], []
    for group in timed.itertuples():
        rows = sample.rows(group.outcome, "train")
        people = sample.people.take(rows)
        members = (people.stratum == group.stratum) & (people.diseases & group.set == group.set)
        levels = np.where(people.levels[members] < 0, np.nan, people.levels[members])
        result = _stock_model(levels, sample.outcomes[group.outcome].event[rows][members])
        seconds.append(result[0])
        accuracy.append(result[1])
    quality = f"mean accuracy {timed['accuracy'].mean():.3f} vs {np.mean(accuracy):.3f}"
    return len(groups), np.mean(seconds) * len(groups), quality


def _stock_model(levels: np.ndarray, event: np.ndarray) -> tuple[float, float]:
    """Seconds and accuracy. It imputes and screens once, where ours does both in every fold."""
    import statsmodels.api as sm
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
    from sklearn.model_selection import KFold
    from sklearn.tree import DecisionTreeClassifier

    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        filled = IterativeImputer(random_state=0).fit_transform(levels).round()
        screened = [
            np.ptp(x) > 0 and sm.Logit(event, sm.add_constant(x)).fit(disp=False).llr_pvalue < 0.05
            for x in filled.T
        ]
    features = filled[:, screened] if any(screened) else np.zeros((len(event), 1))
    tree = DecisionTreeClassifier(min_samples_leaf=50, random_state=0)
    correct = sum(
        np.sum(tree.fit(features[train], event[train]).predict(features[test]) == event[test])
        for train, test in KFold(min(100, len(event) // 4)).split(features)
    )
    tree.fit(features, event)
    return time.process_time() - start, correct / len(event)


def _one_patient(folder: Path) -> Comparison:
    model = load(Model, folder / "model")
    diseases = ["anaemia", "copd", "diabetes", "heart_failure", "kidney_disease", "stroke"]
    patient = ("M", 78, diseases, {"smoker": 1, "sbp": 150, "hba1c": 8.2, "creatinine": 1.9})
    groups = sum(len(outcome.groups) for outcome in explain(model, *patient).values())
    seconds = timeit.timeit(lambda: explain(model, *patient), timer=time.process_time, number=100)
    task = "one patient's risks, paths and contrasts for 2 outcomes"
    return Comparison(task, seconds / 100, quality=f"in {groups} groups")

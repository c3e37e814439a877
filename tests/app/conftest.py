from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT, cohort_of, study_of

from app import building
from app.visiting import AWKWARD, DESKTOP, PHONE, chromium, new_visit
from cohortatlas.api import load
from cohortatlas.app.pages import Pages
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.io.read import read_cohort
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

LABELS = {
    "sugar": {"label": "Glucose <b>", "unit": "mmol/L"},
    "sex": {"label": "Sex", "values": {"F": "Female", "M": "Male"}},
    "diabetes": "Diabetes mellitus",
    "smoker": {"values": {0: "Never", 1: "Ever"}},
}
QUICK_CODES = {"noise": "salt_and_pepper", "noise_level": 10, "latent_size": 5, "repeats": 1}


def clinic():
    """Classes, wards, a disease and a measurement all bear awkward names."""
    rng, n = np.random.default_rng(0), 4000
    age, sugar = rng.integers(40, 90, n), rng.normal(6, 1, n).round(1)
    ill = {name: rng.random(n) < 0.4 for name in ("diabetes", "stroke", "<script>")}
    odds = -3 + 1.2 * sum(ill.values()) + 1.5 * (sugar >= 6)
    ill["gout"] = rng.random(n) < 0.4
    patients = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(n)],
            "age": age,
            "sex": rng.choice(["F", "M"], n),
            "sugar": sugar,
            "visit": np.arange(n) // 500,
            "smoker": rng.integers(2, size=n),
            "ward": rng.choice(AWKWARD, n),
            "status": np.array(AWKWARD)[(age >= 65) + 2 * (sugar + rng.normal(0, 0.3, n) >= 6)],
            "died": (rng.logistic(size=n) < odds) * 1,
        }
        | {name: has * 1 for name, has in ill.items()}
    )
    # A few exceptions give the report small counts to withhold.
    patients.loc[:79, "status"] = rng.choice(AWKWARD, 80)
    days = pd.DataFrame({"id": patients["id"].repeat(3), "time": np.tile([1, 2, 3], n)})
    return patients, days.assign(**{"$x$": rng.normal(20 + 4 * days["time"], 2).round(1)})


def served(results, **more):
    private = results / "private"
    with building.serving_here(results) as url:
        yield SimpleNamespace(
            url=url,
            folder=results.parent,
            pages=Pages(results, "secret"),
            saved=lambda name: load(private / name / "model"),
            model=lambda name: load(private / name / "model").fitted,
            table=lambda name, table: pd.read_csv(private / name / f"tables/{table}.csv"),
            answers=lambda name: pd.read_parquet(private / name / "patients.parquet").set_index(
                "id"
            ),
            **more,
        )


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """Every method on made-up patients, being served."""
    folder, (patients, days) = tmp_path_factory.mktemp("a served run"), clinic()
    results = folder / "results"
    people = {"data": patients, "id": "id", "age": "age", "sex": "sex"}
    cohort, ill = {"patients": people, "labels": LABELS}, ["diabetes", "stroke", "<script>"]
    tree = {
        "group": "status",
        "exclude": ["died"],
        "max_leaves": 4,
        "test_draws": 2,
        "resamples": 2,
    }
    building.publish(results, "status", "guided_tree", cohort, **tree)
    risk = {
        "diseases": [*ill, "gout"],
        "outcomes": {"death": "died"},
        "age_bands": [40],
        "folds": 2,
    }
    risk |= {"measures": {"smoker": [1], "sugar": [6]}, "compared_groups": 0, "where": "age < 89"}
    building.publish(results, "mortality", "comorbidity_risk", cohort, **risk)
    # With three yes/no features, all the patients lie at eight positions.
    strata = {"features": ill, "n_neighbors": [], "k": 2, "folds": 2, "names": {1: "Frail"}}
    building.publish(results, "visits", "stable_clusters", cohort, outcomes=["died"], **strata)

    study = study_of(cohort_of(patients, measurements=days))
    features = {"age": "first", "sugar": "mean", "$x$": "max"}
    model = building.latent_map(study, features=features, phenotypes=["died"], epochs=3)
    building.keep(results, "fever", study, model)

    write_simulated(simulation := SimulationSpec(kind="chronic", rows=1500), 1, folder)
    spec = with_simulated_tables(CohortSpec(simulate=simulation), folder)
    study = study_of(read_cohort(spec.model_copy(update={"simulate": None})))
    model = building.model_of(
        "code_clusters", study, **QUICK_CODES, max_codes=60, max_epochs=3, map_sample=100, k=4
    )
    building.keep(results, "codes", study, model)
    yield from served(results, patients=patients.set_index("id"), chronic=study.cohort.spec)


@pytest.fixture(scope="package")
def real(tmp_path_factory, data_folder):
    """NHANES's mortality, and a tree and a map of its prescriptions, being served."""
    results = tmp_path_factory.mktemp("real") / "results"

    def example(name):
        config = yaml.safe_load((ROOT / f"config/examples/{name}.yaml").read_text())
        (cohort,), (analysis,) = config["cohorts"].values(), config["analyses"].values()
        for table in (cohort["patients"], *cohort.get("events", [])):
            table["path"] = data_folder / table["path"]
        return cohort, {key: value for key, value in analysis.items() if key != "cohort"}

    cohort, analysis = example("nhanes_mortality")
    cohort["labels"] = {"creatinine": {"label": "Creatinine", "unit": "mg/dL"}}
    building.publish(results, "mortality", cohort=cohort, **analysis, folds=2, compared_groups=0)

    everyone = read_cohort(CohortSpec(**example("nhanes_codes_status")[0]))
    study = study_of(everyone.take(np.arange(0, len(everyone), 9)), group="status")
    model = building.model_of(
        "code_clusters", study, **QUICK_CODES, max_codes=40, max_epochs=3, map_sample=100, k=6
    )
    building.keep(results, "codes", study, model)
    made = building.products("guided_tree", study, group="status", max_leaves=2, detours=0)
    building.keep(results, "status", study, made["model"], training=made["training"])
    yield from served(results, cohort=everyone, study=study)


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def shared_tab(browser):
    with new_visit(browser, DESKTOP) as visit:
        yield visit


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def width(request):
    return request.param


@pytest.fixture
def visit(shared_tab, site, width):
    """The made-up patients' pages, at each width unless the test chooses one."""
    with shared_tab.again(width, site.url) as visit:
        yield visit


@pytest.fixture
def real_visit(shared_tab, real, width):
    with shared_tab.again(width, real.url) as visit:
        yield visit

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from app import building
from app.visiting import AWKWARD
from planted_codes import planted
from support import cohort_of, study_of

from cohortatlas.api import fit
from cohortatlas.models import load_model


def clinic():
    """Classes, wards, a disease and a measurement all bear awkward names."""
    rng, n = np.random.default_rng(0), 4000
    age, sugar = rng.integers(40, 90, n), rng.normal(6, 1, n).round(1)
    ill = {name: rng.random(n) < 0.4 for name in ("diabetes", "stroke", "<script>")}
    odds = -3 + 1.2 * sum(ill.values()) + 1.5 * (sugar >= 6)
    patients = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(n)],
            "age": age,
            "sex": rng.choice(["F", "M"], n),
            "sugar": sugar,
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


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A tree with its report, and the other methods' models beside it, being served."""
    folder, (patients, days) = tmp_path_factory.mktemp("a served run"), clinic()
    patients.to_csv(folder / "patients.csv", index=False)
    tree = {"method": "guided_tree", "cohort": "clinic", "group": "status", "exclude": ["died"]}
    config = {
        "figures": {"dpi": 50},
        "cohorts": {"clinic": {"patients": {"path": "patients.csv", "id": "id"}}},
        "analyses": {"status": tree | {"max_leaves": 4, "test_draws": 2, "resamples": 2}},
    }
    tables = {"patients": {"path": folder / "patients.csv", "id": "id"}}
    settings = {k: v for k, v in config["analyses"]["status"].items() if k != "cohort"}
    fit(cohort=tables, name="status", figures={"dpi": 50}, **settings).save(folder / "results")

    study, coded = (
        study_of(cohort_of(patients, measurements=days)),
        study_of(planted(2000, 100, 3, 1)),
    )
    models = {
        "fever": building.latent_map(
            study, features={"age": "first", "sugar": "mean", "$x$": "max"}, phenotypes=["died"]
        ),
        "mortality": building.comorbidity_risk(
            study,
            diseases=["diabetes", "stroke", "<script>"],
            outcomes={"death": "died"},
            measures={"smoker": [1], "sugar": [6]},
            age_bands=[40],
        ),
        "visits": building.stable_clusters(study),
        "codes": building.code_clusters(coded, latent_size=5, map_sample=100, k={"max": 4}),
    }
    for name, model in models.items():
        building.keep(folder / "results", name, coded if name == "codes" else study, model)
    private = folder / "results/private"
    with building.serving(folder) as (url, _):
        yield SimpleNamespace(
            url=url,
            folder=folder,
            config=config,
            patients=patients.set_index("id"),
            model=lambda name: load_model(private / name / "model"),
            answers=lambda name: pd.read_parquet(private / name / "patients.parquet").set_index(
                "id"
            ),
        )


@pytest.fixture
def visit(tab, site):
    """A tab on the app, which may ask no other host."""
    tab.url = site.url
    tab.allowed += (site.url.partition("?")[0],)
    return tab

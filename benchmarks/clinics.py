"""One made-up clinic that all five methods can analyse, in shapes that none was tuned to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

SIGNATURE_CODES, EVERYDAY_CODES = 6, 5


@dataclass(frozen=True)
class Shape:
    patients: int = 20_000
    labs: int = 10
    codes: int = 500
    diseases: int = 8
    classes: int = 4
    copied: float = 0
    """The share of patients who are exact copies of one of the first fifty."""


SHAPES = {
    "small": Shape(patients=2_000),
    "usual": Shape(),
    "tall": Shape(patients=200_000),
    "wide": Shape(labs=100, codes=5_000, diseases=40),
    "duplicates": Shape(patients=200_000, copied=0.95),
    "classes": Shape(classes=20),
}


def write_clinic(shape: Shape, folder: Path) -> None:
    rng, n = np.random.default_rng(0), shape.patients
    kind, age = rng.integers(shape.classes, size=n), rng.integers(25, 95, n)
    labs = rng.normal(100, 10, (n, shape.labs))
    labs += rng.normal(0, 30, (shape.classes, shape.labs))[kind]
    ill = rng.random((n, shape.diseases)) < age[:, None] / 500
    died = rng.random(n) < expit(age / 20 - 6 + ill[:, :8].sum(axis=1) / 2)
    patients = pd.DataFrame(
        {"age": age, "sex": rng.choice(["F", "M"], n), "status": kind, "died": died.astype(int)}
        | {f"lab_{number}": values.round(1) for number, values in enumerate(labs.T)}
        | {f"disease_{number}": has.astype(int) for number, has in enumerate(ill.T)}
    )
    patients["status"] = "kind_" + patients["status"].astype(str)

    signature = kind[:, None] * SIGNATURE_CODES + np.arange(SIGNATURE_CODES)
    everyday = (shape.codes * rng.random((n, EVERYDAY_CODES)) ** 2).astype(int)
    codes = np.hstack([signature, shape.codes - 1 - everyday])
    is_recorded = rng.random(codes.shape) < 0.7

    original = np.where(rng.random(n) < shape.copied, rng.integers(50, size=n), np.arange(n))
    patients.iloc[original].assign(id=np.arange(n)).to_csv(folder / "patients.csv", index=False)
    ids, places = np.nonzero(is_recorded[original])
    events = pd.DataFrame(
        {"id": ids, "code": np.char.add("C", codes[original[ids], places].astype(str))}
    )
    events.to_csv(folder / "events.csv", index=False)


def clinic_config(shape: Shape) -> dict[str, Any]:
    """An analysis for each method, named after it, with grids like the demo's."""
    k = {"min": 2, "max": max(10, shape.classes)}
    analyses = {
        "code_clusters": {"noise_level": [10, 100], "latent_size": [10, 20], "k": k},
        "comorbidity_risk": {
            "diseases": [f"disease_{number}" for number in range(shape.diseases)],
            "outcomes": {"death": {"event": "died"}},
            "measures": {f"lab_{number}": [80, 120] for number in range(5)},
        },
        "guided_tree": {"group": "status", "max_leaves": max(16, shape.classes)},
        "latent_map": {
            "features": ["lab_*"],
            "phenotypes": ["died"],
            "learning_rate": [0.005, 0.001],
            "epochs": [10, 30],
            "batch_size": 32,
        },
        "stable_clusters": {"features": ["lab_*"], "n_neighbors": [15], "k": k},
    }
    for method in ("code_clusters", "stable_clusters"):
        analyses[method]["truth"] = "status"
    clinic = {
        "patients": {"path": "patients.csv", "id": "id", "age": "age", "sex": "sex"},
        "events": [{"path": "events.csv", "id": "id", "code": "code", "system": "local"}],
    }
    return {
        "cohorts": {"clinic": clinic},
        "analyses": {
            name: {"method": name, "cohort": "clinic"} | s for name, s in analyses.items()
        },
    }

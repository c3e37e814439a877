"""Simulated sites at which models are developed and validated."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

RISK = {"diseases": ["diabetes", "copd"], "age_bands": [18], "folds": 2, "compared_groups": 0}
TREE = {"group": "status", "features": ["sugar", "weight"], "max_leaves": 2, "resamples": 1}


@cache
def site(seed, n=3000, older=0, sicker=0.0, apart=8):
    rng = np.random.default_rng(seed)
    age, kind = rng.normal(60 + older, 10, n).round(), rng.random(n) < 0.35
    diabetes, copd = rng.random((2, n)) < 0.3
    risk = expit(-2 + sicker + 0.05 * (age - 60) + diabetes + 0.5 * copd + 0.7 * kind)
    columns = {
        "year": rng.choice([2018, 2019, 2022], n),
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "diabetes": 1 * diabetes,
        "copd": 1 * copd,
        "sugar": rng.normal(5 + 2.0 * kind).round(1),
        "weight": rng.normal(70, 10, n).round(),
        **{f"x{i}": rng.normal(apart * kind * i / 2, 1).round(2) for i in range(3)},
        "status": np.where(kind, "ill", "well"),
        "died": 1 * (rng.random(n) < risk),
    }
    return pd.DataFrame({"id": [f"{seed}-{row}" for row in range(n)], **columns})


def entry(rows):
    return {"patients": {"data": rows, "id": "id", "age": "age", "sex": "sex"}}


def score(tables, measure, cohort="north"):
    return tables["validation"].query(f"cohort == '{cohort}' and measure == '{measure}'").iloc[0]


NORTH = site(2, older=8, sicker=0.7)

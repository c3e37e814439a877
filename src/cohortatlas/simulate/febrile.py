"""Febrile children's daily profiles, after Table 6 of Hernandez et al.

A third have dengue. After a febrile phase, some of those enter a critical phase, in which the
fever falls, platelets drop and plasma leaks; shock follows in the worst. Outpatients are seen
once and admitted children daily. The known answer is each day's `true_phase`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.spec import CohortSpec, MeasurementsSpec, PatientsSpec
from cohortatlas.simulate.draws import coin, logistic, simulated_ids, with_missing
from cohortatlas.stats.seeds import rng_for

PAPER_ROWS = 12_884

# Log-odds on a mild day, their rise at the height of a severe illness, and the share unrecorded.
SIGNS = {
    "vomiting": (-0.6, 2.5, 0.17),
    "abdominal_pain": (-1.7, 2.5, 0.16),
    "mucosal_bleeding": (-3.8, 2.5, 0.25),
    "skin_bleeding": (-2.0, 2.0, 0.2),
    "ascites": (-7.0, 4.5, 0.0),
    "pleural_effusion": (-7.0, 4.2, 0.0),
    "significant_bleeding": (-7.0, 3.0, 0.0),
}


def layout(folder: Path) -> CohortSpec:
    """Return the spec that reads the simulated files in a folder."""
    return CohortSpec(
        patients=PatientsSpec(
            path=folder / "patients.csv",
            id="id",
            age="age",
            sex="sex",
            never_features=["true_phase"],
        ),
        measurements=[MeasurementsSpec(path=folder / "daily.csv", id="id", time="day")],
    )


def simulate(rows: int, seed: int) -> dict[str, pd.DataFrame]:
    """Simulate the cohort, and return its tables by file name."""
    rng = rng_for(seed, "febrile")
    dengue = coin(rng, 0.337, rows)
    age = rng.gamma(np.where(dengue, 8, 3), np.where(dengue, 1.3, 2.4)).clip(1, 17).astype(int)
    weight = (7 + 2.4 * age) * rng.lognormal(0, 0.2, rows)
    severity = np.where(dengue, rng.beta(2, 1.6, rows), rng.beta(1, 14, rows))
    admitted = coin(rng, logistic(12 * (severity - 0.45)), rows)
    first_day = np.where(admitted, rng.integers(3, 6, rows), rng.integers(1, 4, rows))
    n_days = np.where(admitted, 1 + rng.poisson(2.1, rows), 1)
    patients = pd.DataFrame(
        {
            "id": simulated_ids(rows),
            "age": age,
            "sex": np.where(coin(rng, 0.559, rows), "M", "F"),
            "dengue": dengue.astype(np.int8),
        }
    )

    child = np.repeat(np.arange(rows), n_days)
    profiles = len(child)
    day = np.arange(profiles) - np.repeat(n_days.cumsum() - n_days, n_days) + 1
    since_nadir = first_day[child] + day - 1 - rng.normal(5.2, 0.7, rows)[child]
    crisis = severity[child] * np.exp(-0.5 * (since_nadir / 1.8) ** 2)
    fever = logistic(-1.5 * (since_nadir + 1)) * rng.gamma(2, 0.45, rows)[child]
    platelets = rng.lognormal(5.46, 0.3, rows)[child] * np.exp(-2.3 * crisis - 0.25 * dengue[child])
    haematocrit = rng.normal(35.3 + 0.3 * age, 2.7)[child] * (1 + 0.27 * crisis)
    daily = {
        "id": patients["id"].iloc[child].to_numpy(),
        "day": day,
        "weight": (weight[child] + rng.normal(0, 0.2, profiles)).round(1),
        "temp": (36.9 + fever + rng.normal(0, 0.2, profiles)).clip(35, 41.5).round(1),
        "plt": with_missing(rng, (platelets * rng.lognormal(0, 0.12, profiles)).round(), 0.02),
        "hct": with_missing(rng, (haematocrit + rng.normal(0, 1.2, profiles)).round(1), 0.02),
        "alt": with_missing(rng, rng.lognormal(2.9 + 2.6 * crisis, 0.7).round(), 0.5),
        "pulse": with_missing(
            rng, rng.normal(112 - 2 * age[child] + 9 * fever + 20 * crisis, 9).round(), 0.3
        ),
        "shock": coin(rng, logistic(11 * (crisis - 0.62)), profiles).astype(np.int8),
    }
    for name, (mild, rise, unrecorded) in SIGNS.items():
        daily[name] = with_missing(
            rng, coin(rng, logistic(mild + rise * crisis), profiles), unrecorded
        )
    daily["true_phase"] = np.select(
        [crisis > 0.3, since_nadir < 0], ["critical", "febrile"], "recovery"
    )
    return {"patients.csv": patients, "daily.csv": pd.DataFrame(daily)}

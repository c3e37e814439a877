"""Emergency visits of mixed types with missing values, after Table 1 of Hurley et al.

Each complaint mixes a known set of phenotypes, given as `true_phenotype`. Back pain has only one,
so its right answer is that there are no clusters.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.spec import CohortSpec, PatientsSpec
from cohortatlas.simulate.draws import (
    by_group,
    coin,
    logistic,
    logit,
    pick,
    pick_within,
    simulated_ids,
    with_missing,
)
from cohortatlas.stats.seeds import rng_for

PAPER_ROWS = 560_486

# Share of visits, mean age, share admitted, share arriving by ambulance.
COMPLAINTS = {
    "abdominalpain": (0.097, 45.7, 0.359, 0.231),
    "chestpain": (0.064, 53.4, 0.449, 0.380),
    "shortnessofbreath": (0.044, 61.2, 0.641, 0.465),
    "backpain": (0.037, 47.3, 0.148, 0.202),
    "fall": (0.034, 61.1, 0.297, 0.562),
    "other": (0.724, 48.0, 0.260, 0.330),
}
MIXES = {
    "abdominalpain": {"first_visit": 0.3, "returning": 0.7},
    "chestpain": {"first_visit": 0.35, "returning": 0.3, "cardiac": 0.25, "psychiatric": 0.1},
    "shortnessofbreath": {"first_visit": 0.28, "cardiac": 0.72},
    "backpain": {"returning": 1.0},
    "fall": {"first_visit": 0.48, "frail": 0.52},
    "other": {
        "first_visit": 0.35,
        "returning": 0.4,
        "cardiac": 0.1,
        "psychiatric": 0.08,
        "frail": 0.07,
    },
}
# Years added to the age, log-odds added to admission, mean earlier visits.
PHENOTYPES = {
    "first_visit": (-7, -0.4, 0),
    "returning": (-1, 0.0, 2),
    "cardiac": (7, 0.4, 4),
    "psychiatric": (-6, 0.0, 7),
    "frail": (12, 0.4, 3),
}
HISTORY = {
    "cardiac": [
        "hypertension", "coronary_disease", "heart_failure", "hyperlipidaemia", "diabetes",
        "meds_cardiac", "meds_diuretics", "meds_antiplatelet",
    ],
    "psychiatric": [
        "mood_disorder", "anxiety", "alcohol_disorder", "substance_disorder", "self_harm",
        "meds_psychiatric", "meds_sedatives",
    ],
    "frail": [
        "dementia", "osteoporosis", "earlier_fracture", "cataract", "urinary_infection", "stroke",
        "meds_anticoagulant",
    ],
    "returning": [
        "earlier_xray", "earlier_blood_count", "earlier_urinalysis", "earlier_ecg",
        "has_family_doctor", "meds_analgesics",
    ],
}  # fmt: skip
PREVIOUS_DISPOSITIONS = {
    "first_visit": {"None": 1.0},
    "returning": {"Discharge": 0.8, "Admit": 0.15, "Left": 0.05},
    "cardiac": {"Discharge": 0.3, "Admit": 0.68, "Left": 0.02},
    "psychiatric": {"Discharge": 0.6, "Admit": 0.25, "Left": 0.15},
    "frail": {"Discharge": 0.35, "Admit": 0.64, "Left": 0.01},
}
# Mean and standard deviation at triage.
VITALS = {
    "heart_rate": (85, 16),
    "sbp": (134, 22),
    "dbp": (81, 14),
    "breaths": (17.7, 1.9),
    "spo2": (97, 1.8),
    "temperature": (98.1, 0.8),
}


def layout(folder: Path) -> CohortSpec:
    """Return the spec that reads the simulated files in a folder."""
    visits = PatientsSpec(
        path=folder / "visits.csv", id="id", age="age", sex="sex", never_features=["true_phenotype"]
    )
    return CohortSpec(patients=visits)


def simulate(rows: int, seed: int, columns: int) -> dict[str, pd.DataFrame]:
    """Simulate the cohort, and return its tables by file name."""
    rng = rng_for(seed, "emergency")
    complaint = pick(rng, {name: figures[0] for name, figures in COMPLAINTS.items()}, rows)
    phenotype = pick_within(rng, complaint, MIXES)
    _, mean_age, admitted, ambulance = by_group(complaint, COMPLAINTS).T
    older, sicker, earlier_visits = by_group(phenotype, PHENOTYPES).T
    age = rng.normal(mean_age + older, 16).clip(18, 107).astype(int)
    acuity = rng.normal(size=rows)
    arrival = pick(rng, {"Car": 0.6, "Walk-in": 0.35, "Other": 0.05}, rows)
    insurance = pick(rng, {"Commercial": 0.5, "Medicaid": 0.42, "Self pay": 0.08}, rows)
    is_admitted = coin(rng, logistic(logit(admitted) + sicker + 0.6 * acuity), rows)
    table = {
        "id": simulated_ids(rows),
        "age": age,
        "sex": np.where(coin(rng, 0.41, rows), "M", "F"),
        "language": pick(rng, {"English": 0.91, "Other": 0.09}, rows),
        "insurance": np.where(coin(rng, logistic((age - 67) / 6), rows), "Medicare", insurance),
        "arrival": np.where(
            coin(rng, logistic(logit(ambulance) + 0.5 * acuity), rows), "Ambulance", arrival
        ),
        "previous_disposition": pick_within(rng, phenotype, PREVIOUS_DISPOSITIONS),
        "earlier_visits": rng.poisson(earlier_visits * rng.gamma(2, 0.5, rows))
        + (earlier_visits > 0),
        "esi": np.round(3 - 0.7 * acuity).clip(1, 5).astype(np.int8),
        "disposition": np.where(is_admitted, "Admit", "Discharge"),
        "true_phenotype": phenotype,
    }
    for name in COMPLAINTS:
        table[f"cc_{name}"] = (complaint == name).astype(np.int8)
    vitals_missing = np.where(coin(rng, 0.15, rows), 0.95, 0.03)
    for name, (mean, spread) in VITALS.items():
        table[name] = with_missing(rng, rng.normal(mean, spread, rows).round(1), vitals_missing)

    known_here = phenotype != "first_visit"
    for owner, names in HISTORY.items():
        typical = known_here if owner == "returning" else phenotype == owner
        for name in names:
            chance = np.where(typical, rng.uniform(0.55, 0.85), np.where(known_here, 0.07, 0.02))
            table[name] = coin(rng, chance, rows).astype(np.int8)

    # The rest is rare history and, in every twentieth column, an earlier laboratory result.
    for number in range(1, columns - len(table) + 1):
        if number % 20:
            chance = np.where(known_here, 1, 0.2) * 1.5 / (number + 10)
            table[f"history_{number}"] = coin(rng, chance, rows).astype(np.int8)
        else:
            results = rng.lognormal(3, 0.4, rows).round(1)
            table[f"lab_{number}"] = with_missing(rng, results, np.where(known_here, 0.6, 1))
    return {"visits.csv": pd.DataFrame(table, copy=False)}

"""A region's adults over five years, after Table 1 of Navarro-Cerdán et al.

The known answers are `true_risk`, each person's chance of death; the INTERACTIONS, pairs of
diseases that are worse together than a logistic model expects; and the UNRELATED disease, which
has nothing to do with any outcome or any other disease.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.spec import CohortSpec, PatientsSpec
from cohortatlas.simulate.draws import coin, logistic, simulated_ids, with_missing
from cohortatlas.stats.seeds import rng_for

PAPER_ROWS = 3_799_885
HORIZON_MONTHS = 60

AGE_EDGES = np.array([18, 25, 40, 55, 70, 85, 100])
PEOPLE_BY_AGE = np.array([282_657, 433_394, 1_125_338, 896_373, 640_417, 421_706])

# People in the paper, log-odds of the disease for 20 years of age, and log-odds of death.
DISEASES = {
    "anaemia": (632_229, 0.3, 0.35),
    "anxiety": (1_119_416, 0.0, 0.0),
    "asthma": (155_172, 0.0, 0.05),
    "atrial_fibrillation": (180_232, 1.3, 0.3),
    "cardiomyopathy": (29_673, 0.8, 0.4),
    "cirrhosis": (112_602, 0.2, 0.55),
    "copd": (332_735, 0.7, 0.4),
    "kidney_disease": (144_444, 1.2, 0.35),
    "dementia": (187_546, 1.7, 0.6),
    "diabetes": (489_547, 0.8, 0.25),
    "dyslipidaemia": (1_330_191, 0.6, -0.15),
    "hypertension": (1_134_860, 1.2, 0.1),
    "heart_failure": (135_323, 1.4, 0.6),
    "hypothyroidism": (256_199, 0.0, 0.0),
    "fatty_liver": (65_189, 0.1, 0.05),
    "osteoarthritis": (270_860, 0.8, -0.05),
    "stroke": (182_743, 1.1, 0.45),
    "vascular_dementia": (31_404, 1.6, 0.5),
    "thromboembolism": (49_752, 0.6, 0.4),
}
UNRELATED = "hypothyroidism"
INTERACTIONS = {
    ("diabetes", "kidney_disease"): 0.8,
    ("copd", "heart_failure"): 0.8,
    ("anaemia", "cirrhosis"): 1.0,
}

# Typical value, spread on the log scale, people measured in the paper, and the disease raising it.
MEASURES = {
    "sbp": (124, 0.11, 2_140_114, "hypertension", 0.1),
    "dbp": (74, 0.12, 2_143_090, "hypertension", 0.07),
    "glucose": (94, 0.14, 2_404_397, "diabetes", 0.4),
    "hba1c": (5.6, 0.1, 1_031_080, "diabetes", 0.24),
    "creatinine": (0.85, 0.22, 2_401_173, "kidney_disease", 0.6),
    "ldl": (108, 0.27, 2_221_718, "dyslipidaemia", 0.15),
    "hdl": (54, 0.25, 2_235_509, "diabetes", -0.12),
}


def layout(folder: Path) -> CohortSpec:
    """Return the spec that reads the simulated files in a folder."""
    people = PatientsSpec(
        path=folder / "people.csv", id="id", age="age", sex="sex", never_features=["true_risk"]
    )
    return CohortSpec(patients=people)


def simulate(rows: int, seed: int) -> dict[str, pd.DataFrame]:
    """Simulate the cohort, and return its tables by file name."""
    rng = rng_for(seed, "population")
    band = rng.choice(len(PEOPLE_BY_AGE), rows, p=PEOPLE_BY_AGE / PEOPLE_BY_AGE.sum())
    age = rng.integers(AGE_EDGES[band], AGE_EDGES[band + 1])
    male = coin(rng, 0.48, rows)
    ageing, frailty = (age - 55) / 20, rng.normal(size=rows)
    table = {"id": simulated_ids(rows), "age": age, "sex": np.where(male, "M", "F")}

    has = {}
    for name, (people, with_age, _) in DISEASES.items():
        liability = (
            with_age * ageing + (name != UNRELATED) * 0.6 * frailty + rng.logistic(size=rows)
        )
        has[name] = liability > np.quantile(liability, 1 - people / PAPER_ROWS)
        table[name] = has[name].astype(np.int8)

    values = {"smoker": coin(rng, logistic(-1.3 - 0.5 * ageing + 0.9 * has["copd"]), rows)}
    table["smoker"] = with_missing(rng, values["smoker"], 0.1)
    for name, (typical, spread, measured, disease, shift) in MEASURES.items():
        values[name] = rng.lognormal(np.log(typical) + shift * has[disease], spread)
        # Those with the disease are measured more often.
        unmeasured = (1 - measured / PAPER_ROWS) * np.where(has[disease], 0.5, 1.1)
        table[name] = with_missing(rng, values[name].round(2 if typical < 10 else 0), unmeasured)

    burden = np.zeros(rows)
    burden += sum(effect * has[name] for name, (*_, effect) in DISEASES.items())
    burden += sum(effect * (has[a] & has[b]) for (a, b), effect in INTERACTIONS.items())
    burden += 0.45 * values["smoker"] + 0.5 * (values["creatinine"] > 1.5)
    burden += (
        0.35 * (values["hba1c"] > 7) + 0.4 * (values["sbp"] < 100) + 0.2 * (values["hdl"] < 45)
    )
    true_risk = logistic(-4.05 + 1.35 * ageing + 0.35 * male + burden)
    table |= _follow_up(rng, true_risk)

    admitted = coin(rng, logistic(-0.45 + 0.35 * ageing + 0.5 * burden), rows)
    for name, (*_, effect) in DISEASES.items():
        for_disease = admitted & has[name] & coin(rng, max(effect, 0) / 2, rows)
        table[f"admitted_{name}"] = for_disease.astype(np.int8)
    table |= {"admitted": admitted.astype(np.int8), "true_risk": true_risk.round(5)}
    return {"people.csv": pd.DataFrame(table, copy=False)}


def _follow_up(rng: np.random.Generator, risk: np.ndarray) -> dict[str, np.ndarray]:
    """Hazards are constant, and 5% of people move away before the horizon."""
    death = rng.exponential(-HORIZON_MONTHS / np.log1p(-risk))
    end = np.minimum(rng.exponential(20 * HORIZON_MONTHS, len(risk)), HORIZON_MONTHS)
    return {
        "died": (death <= end).astype(np.int8),
        "followup_months": np.minimum(death, end).round(2),
    }

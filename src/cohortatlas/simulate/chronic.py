"""A coded chronic-disease cohort, after Chushig-Muzo et al. and Soguero-Ruiz et al.

The five health statuses have the papers' proportions and ages. Coding is as incomplete as they
report: a quarter of hypertensive patients lack 401, and 15% of diabetic patients lack 250. The
known answer is `true_subtype`, which cuts across `status`.
"""

from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd

from cohortatlas.cohort.spec import CohortSpec, EventsSpec, PatientsSpec
from cohortatlas.simulate.draws import by_group, coin, pick, pick_within, simulated_ids
from cohortatlas.stats.seeds import rng_for

STATUSES = {
    "healthy": 46835,
    "hypertension": 12447,
    "diabetes": 2166,
    "both": 3179,
    "both_plus": 547,
}
PAPER_ROWS = sum(STATUSES.values())
N_DIAGNOSES, N_DRUGS = 1517, 746

SUBTYPES = {
    "healthy": {"healthy": 0.98, "pregnancy": 0.02},
    "hypertension": {"hypertensive": 0.90, "pregnancy": 0.10},
    "diabetes": {"oral_drugs": 0.76, "insulin": 0.23, "pregnancy": 0.01},
    "both": {"multimorbid": 1.0},
    "both_plus": {"multimorbid": 1.0},
}
AGES = {
    "healthy": (26, 15),
    "hypertension": (56, 13),
    "diabetes": (54, 12),
    "both": (62, 11),
    "both_plus": (66, 12),
}
SUBTYPE_AGES = {"pregnancy": (32, 5), "insulin": (33, 13)}

# The chance of each characteristic code, within a subtype, a status or a further disease.
PROFILES = {
    "healthy": {
        "401": 0.004, "250": 0.002, "272": 0.03, "C10AA": 0.01, "496": 0.001, "N05AL": 0.002,
    },
    "hypertensive": {
        "401": 0.76, "272": 0.28, "C09AA": 0.55, "C09BA": 0.2, "C09CA": 0.22, "C03AA": 0.2,
        "C07AB": 0.14, "C08CA": 0.15, "C10AA": 0.33, "B01AC": 0.07, "A02BC": 0.15, "496": 0.004,
    },
    "oral_drugs": {
        "250": 0.85, "272": 0.35, "A10BA": 0.85, "A10BB": 0.25, "A10BD": 0.18, "A10AE": 0.08,
        "C10AA": 0.55, "B01AC": 0.18, "A02BC": 0.15, "401": 0.02, "496": 0.004,
    },
    "insulin": {
        "250": 0.88, "A10AB": 0.9, "A10AE": 0.88, "H04AA": 0.35, "A10BA": 0.05, "C10AA": 0.15,
        "272": 0.1,
    },
    "multimorbid": {
        "250": 0.88, "401": 0.8, "272": 0.4, "A10BA": 0.75, "A10BB": 0.25, "A10BD": 0.2,
        "A10AE": 0.17, "C09AA": 0.52, "C09BA": 0.22, "C09CA": 0.25, "C03AA": 0.2, "C07AB": 0.18,
        "C08CA": 0.24, "C10AA": 0.72, "B01AC": 0.45, "A02BC": 0.4, "496": 0.01, "N05AL": 0.005,
    },
    "pregnancy": {
        "V27": 0.88, "648": 0.65, "650": 0.5, "664": 0.45, "V22": 0.5, "B03AA": 0.7, "H03CA": 0.65,
        "N02BB": 0.6,
    },
    "pregnancy with hypertension": {"401": 0.75},
    "pregnancy with diabetes": {"250": 0.8},
    "airways": {"496": 0.8, "R03BB": 0.6, "R05CB": 0.35},
    "psychosis": {"N05AL": 0.8, "N05CD": 0.3, "N06AB": 0.35},
    "heart": {"428": 0.45, "C03CA": 0.5, "B01AB": 0.15},
}  # fmt: skip
FURTHER_DISEASES = {"airways": 0.4, "psychosis": 0.3, "heart": 0.3}

# Everyday codes lead the long tail that everyone draws from.
COMMON_DIAGNOSES = ["465", "526", "780", "724", "719", "790", "463", "558", "599"]
COMMON_DRUGS = ["N02BE", "M01AE", "J01CA", "N05BA", "R06AX", "J01CR"]

# Short descriptions for the simulation only; they are not the official titles.
TITLES = {
    "250": "Diabetes", "272": "Lipid disorder", "401": "Hypertension", "428": "Heart failure",
    "463": "Tonsillitis", "465": "Upper airway infection", "496": "Chronic airway obstruction",
    "526": "Jaw disease", "558": "Gastroenteritis", "599": "Urinary tract disorder",
    "648": "Condition in pregnancy", "650": "Normal delivery", "664": "Perineal trauma in delivery",
    "719": "Joint disorder", "724": "Back disorder", "780": "General symptoms",
    "790": "Abnormal blood test", "V22": "Normal pregnancy", "V27": "Outcome of delivery",
    "A02BC": "Stomach acid blocker", "A10AB": "Fast insulin", "A10AE": "Long-acting insulin",
    "A10BA": "Metformin", "A10BB": "Sulfonylurea", "A10BD": "Combined oral antidiabetic",
    "B01AB": "Heparin", "B01AC": "Antiplatelet", "B03AA": "Oral iron", "C03AA": "Thiazide",
    "C03CA": "Loop diuretic", "C07AB": "Beta blocker", "C08CA": "Calcium channel blocker",
    "C09AA": "ACE inhibitor", "C09BA": "ACE inhibitor with diuretic", "C09CA": "Angiotensin blocker",
    "C10AA": "Statin", "H03CA": "Iodine", "H04AA": "Glucagon", "J01CA": "Amoxicillin",
    "J01CR": "Co-amoxiclav", "M01AE": "Ibuprofen", "N02BB": "Metamizole", "N02BE": "Paracetamol",
    "N05AL": "Antipsychotic", "N05BA": "Anxiolytic", "N05CD": "Hypnotic", "N06AB": "Antidepressant",
    "R03BB": "Inhaled bronchodilator", "R05CB": "Mucolytic", "R06AX": "Antihistamine",
}  # fmt: skip


def layout(folder: Path) -> CohortSpec:
    """Return the spec that reads the simulated files in a folder."""
    titles = folder / "titles.csv"
    return CohortSpec(
        patients=PatientsSpec(
            path=folder / "patients.csv",
            id="id",
            age="age",
            sex="sex",
            never_features=["true_subtype"],
        ),
        events=[
            EventsSpec(path=folder / name, id="id", code="code", system=system, titles=titles)
            for name, system in (("diagnoses.csv", "icd9cm"), ("drugs.csv", "atc"))
        ],
    )


def simulate(rows: int, seed: int) -> dict[str, pd.DataFrame]:
    """Simulate the cohort, and return its tables by file name."""
    rng = rng_for(seed, "chronic")
    status = pick(rng, STATUSES, rows)
    subtype = pick_within(rng, status, SUBTYPES)
    ages = by_group(status, AGES)
    for name, mean_and_spread in SUBTYPE_AGES.items():
        ages[subtype == name] = mean_and_spread
    patients = pd.DataFrame(
        {
            "id": simulated_ids(rows),
            "age": np.abs(rng.normal(*ages.T)).clip(0, 104).astype(int),
            "sex": np.where((subtype == "pregnancy") | coin(rng, 0.49, rows), "F", "M"),
            "status": status,
            "true_subtype": subtype,
        }
    )

    further = np.where(status == "both_plus", pick(rng, FURTHER_DISEASES, rows), "")
    traits = [subtype, further, subtype + " with " + status]
    characteristic = _characteristic_codes(rng, traits)
    is_drug = characteristic["code"].str.len() == 5
    # Some people see a doctor far more often than others, and the chronically ill more still.
    visits = rng.gamma(2, 0.5, rows) * np.where(status == "healthy", 1, 1.4)
    diagnoses = [characteristic[~is_drug], _tail(rng, 3 * visits, _diagnosis_tail())]
    drugs = [characteristic[is_drug], _tail(rng, 2 * visits, _drug_tail())]
    return {
        "patients.csv": patients,
        "diagnoses.csv": _as_recorded(
            rng, pd.concat(diagnoses), patients["id"], [".0", ".1", ".9"]
        ),
        "drugs.csv": _as_recorded(rng, pd.concat(drugs), patients["id"], ["01", "02", "03"]),
        "titles.csv": pd.DataFrame(TITLES.items(), columns=["code", "title"]),
    }


def _characteristic_codes(rng: np.random.Generator, traits: list[np.ndarray]) -> pd.DataFrame:
    events = []
    for trait, chances in PROFILES.items():
        members = np.flatnonzero(np.any([column == trait for column in traits], axis=0))
        for code, chance in chances.items():
            coded = members[coin(rng, chance, len(members))]
            events.append(
                pd.DataFrame({"row": coded, "code": pd.array([code] * len(coded), "str")})
            )
    return pd.concat(events, ignore_index=True)


def _tail(rng: np.random.Generator, expected: np.ndarray, codes: list[str]) -> pd.DataFrame:
    """Codes unrelated to the subtypes, with Zipf's frequencies."""
    rows = np.repeat(np.arange(len(expected)), rng.poisson(expected))
    weights = {code: 1 / (rank + 2) for rank, code in enumerate(codes)}
    return pd.DataFrame({"row": rows, "code": pd.array(pick(rng, weights, len(rows)), "str")})


def _diagnosis_tail() -> list[str]:
    numeric = [f"{n:03}" for n in range(1, 1000)]
    # ICD-9-CM has fewer categories than the papers count, so unassigned E codes make up the number.
    lettered = [f"V{n:02}" for n in range(1, 92)] + [f"E{n:03}" for n in range(999, 0, -1)]
    order = rng_for(0, "diagnoses").permutation
    others = [code for codes in (order(numeric), lettered) for code in codes if code not in TITLES]
    named = sum(len(code) == 3 for code in TITLES)
    return COMMON_DIAGNOSES + others[: N_DIAGNOSES - named]


def _drug_tail() -> list[str]:
    parts = product("XYZ", "ABC", range(1, 10), "ABCDGHJLMNPRSV")
    invented = (f"{organ}{number:02}{fourth}{fifth}" for fifth, fourth, number, organ in parts)
    named = sum(len(code) == 5 for code in TITLES)
    return COMMON_DRUGS + list(islice(invented, N_DRUGS - named))


def _as_recorded(
    rng: np.random.Generator, events: pd.DataFrame, ids: pd.Series, details: list[str]
) -> pd.DataFrame:
    """Records hold full codes, which the reader cuts back to their categories."""
    events = events.sort_values("row", kind="stable")
    codes = events["code"].to_numpy(object) + rng.choice(np.array(details, object), len(events))
    return pd.DataFrame({"id": ids.iloc[events["row"]].to_numpy(), "code": codes})

"""A cohort with much to give away, and small analyses of it by every method."""

from functools import cache

import numpy as np
import pandas as pd

PEOPLE, LONERS, VISITS = 1_200, 10, 40
OLDEST, HEAVIEST = 117.25, 431.77
WARDS = ["=1+1", "<script>$x$", "../a"]
SECRETS = "Zq|MRN-|9434765|1987-|117\\.25|431\\.77"
"""Matches every name, id, date, extreme value and one-person label of the cohort."""
SMALL = "Uncommon"
"""In the labels that 25 people have."""

QUICK = {
    "stable_clusters": {"n_neighbors": 15, "min_dist": 0.1, "folds": 2, "k": 2, "scale": "none"}
    | {"outcomes": ["died", "status", "ward"], "truth": "kind", "exclude": ["weight", "age"]},
    "guided_tree": {"group": "status", "resamples": 2, "max_leaves": 8, "detours": 0},
    "comorbidity_risk": {"diseases": ["disease", "subtype", "sign"], "outcomes": {"death": "died"}}
    | {"measures": {"weight": [70, 200], "marker": [1]}, "age_bands": [18], "folds": 2},
    "code_clusters": {"group": "kind", "noise": "salt_and_pepper", "noise_level": 1, "k": 2}
    | {"latent_size": 3, "repeats": 1, "map_sample": 100},
    "latent_map": {"variables": ["ward", "marker", "*test*"], "fence": None, "baselines": []}
    | {"phenotypes": ["disease", "subtype", "sign"], "exclude": ["died"], "layers": [[]]}
    | {"learning_rate": 0.03, "epochs": 2, "batch_size": 32, "steps": 30},
}


@cache
def tables():
    """Two kinds of patient lie far apart. Ten loners have 40 visits each, and a class, sex, ward,
    code and test that nobody else has; 25 other people share one of each."""
    rng = np.random.default_rng(0)
    person = np.r_[np.arange(LONERS).repeat(VISITS), np.arange(LONERS, PEOPLE)]
    n, kind = len(person), rng.integers(2, size=PEOPLE)[person]
    is_loner, is_uncommon = person < LONERS, person >= PEOPLE - 25
    ids = np.array([f"MRN-{row:07d}" for row in range(n)])

    def labelled(role, usual):
        own = [f"Zq {role} {number}" for number in person]
        return np.select([is_loner, is_uncommon], [own, f"{SMALL} {role}"], usual)

    disease = rng.random(n) < 0.4
    patients = {
        "id": ids,
        "person": [f"MRN-P{number}" for number in person],
        "patient_name": [f"Zq Name{number}" for number in person],
        "nhs_number": 9_434_765_000
        + rng.permutation(PEOPLE)[person] % 1000
        + 10_000 * (person > 999),
        "seen": (pd.Timestamp("1987-01-01") + pd.to_timedelta(person % 365, "D")).strftime("%F"),
        "age": np.where(person == 20, OLDEST, rng.integers(40, 70, n)),
        # comorbidity_risk refuses a column with a dozen sexes.
        "sex": np.where(is_loner & (person > 3), "F", labelled("sex", rng.choice(["F", "M"], n))),
        "ward": labelled("ward", rng.choice(WARDS, n)),
        "status": labelled("class", np.where(kind, WARDS[0], "well")),
        "kind": np.where(kind, WARDS[0], "well"),
        "weight": np.where(person == 21, HEAVIEST, rng.normal(70, 9, n).round(1)),
        "marker": np.where(person % 250 == 40, np.nan, rng.normal(2.5 * kind).round(2)),
        **{f"x{number}": rng.normal(12 * kind).round(2) for number in range(3)},
        "sign": 1 * (rng.random(n) < np.where(kind, 0.5, 0.03)),
        "disease": 1 * disease,
        "subtype": 1 * (disease & (person % 90 > 0)),
        "died": 1 * (is_loner | (rng.random(n) < 0.1 + 0.4 * disease)),
    }
    has_code = rng.random((n, 16)) < np.where(kind[:, None] == np.arange(16) % 2, 0.6, 0.012)
    who, code = np.nonzero(has_code)
    has_own = is_loner | is_uncommon
    events = {
        "id": np.r_[ids[who], ids[has_own]],
        "code": np.r_[[f"drug {number}" for number in code], labelled("drug", "")[has_own]],
    }
    tests = {
        "id": ids,
        "test": labelled("test", "usual test"),
        "value": rng.normal(5, 1, n).round(1),
    }
    return pd.DataFrame(patients), pd.DataFrame(events), pd.DataFrame(tests)


def cohort_entry(change=lambda patients: patients):
    """The cohort as `fit` takes it."""
    patients, events, tests = tables()
    roles = {"id": "id", "person": "person", "age": "age", "sex": "sex"}
    return {
        "patients": {"data": change(patients), **roles},
        "events": {"data": events, "id": "id", "code": "code", "system": "drug_name"},
        "measurements": {"data": tests, "id": "id", "name": "test", "value": "value"},
    }
